package hetzner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// object is what every kind of resource has.
type object struct {
	kind      string
	id        int64
	name      string
	labels    map[string]string
	created   time.Time
	protected bool
	foreign   bool // it is someone else's
}

func (o *object) base() *object { return o }

func (o *object) String() string { return o.kind + " " + cmp.Or(o.name, fmt.Sprint(o.id)) }

func (o *object) key() string { return fmt.Sprint("hetzner/", o.id) }

type resource interface {
	comparable
	base() *object
}

func idOf[T resource](item T) int64 { return item.base().id }

// table holds the resources of one kind, oldest first.
type table[T resource] struct {
	kind  string
	show  func(T) any
	sorts string                    // the keys that a list can be sorted by
	facts func(T) map[string]string // what a list can be filtered by, beside name and labels
	edit  func(T, update)           // applies the fields of an update that this kind alone has
	items []T
}

// update is the body of any PUT.
type update struct {
	Name        *string            `json:"name"`
	Labels      *map[string]string `json:"labels"`
	Description *string            `json:"description"`
	AutoDelete  *bool              `json:"auto_delete"`
}

func (t *table[T]) plural() string { return t.kind + "s" }

func (t *table[T]) find(ref schema.IDOrName) (found T) {
	for _, item := range t.items {
		if o := item.base(); o.id == ref.ID || ref.Name != "" && o.name == ref.Name {
			return item
		}
	}
	return found
}

func (t *table[T]) named(name string) T { return t.find(schema.IDOrName{Name: name}) }

func (t *table[T]) get(id int64) (item T, err error) {
	if found := t.find(schema.IDOrName{ID: id}); found != item {
		return found, nil
	}
	return item, refuse("not_found", "%s with ID '%d' not found", t.kind, id)
}

// all finds each of several resources.
func (t *table[T]) all(ids []int64) (items []T, err error) {
	for _, id := range ids {
		item, err := t.get(id)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items, nil
}

func (t *table[T]) checkName(name string, self int64) error {
	if err := checkName(t.kind, name); err != nil {
		return err
	}
	if slices.ContainsFunc(t.items, func(o T) bool { return o.base().name == name && idOf(o) != self }) {
		return taken("name", t.kind+" name is already used")
	}
	return nil
}

// room checks that the account may have n more. Other people's resources do not count.
func (t *table[T]) room(c *Cloud, n int) error {
	ours := where(t.items, func(item T) bool { return !item.base().foreign })
	if limit, ok := c.quotas[t.plural()]; ok && n > 0 && len(ours)+n > limit {
		return overLimit(strings.NewReplacer("primary_ip", "Primary IP", "_", " ").Replace(t.kind), t.kind+"_limit")
	}
	return nil
}

// admit checks the name and labels of a new resource, and the quota.
func (t *table[T]) admit(c *Cloud, name string, labels *map[string]string) (object, error) {
	return t.object(c, name, valueOr(labels, nil)), cmp.Or(checkLabels(labels), t.checkName(name, 0), t.room(c, 1))
}

func (t *table[T]) object(c *Cloud, name string, labels map[string]string) object {
	o := object{kind: t.kind, id: c.nextID(), name: name, labels: map[string]string{}, created: now()}
	maps.Copy(o.labels, labels)
	return o
}

func (t *table[T]) add(c *Cloud, item T) {
	if t.items = append(t.items, item); !item.base().foreign {
		c.world.Ledger.AddResource(item.base().key())
	}
}

func (t *table[T]) remove(c *Cloud, item T) {
	t.items = without(t.items, item)
	c.world.Ledger.RemoveResource(item.base().key())
}

func without[T comparable](items []T, item T) []T {
	return where(items, func(other T) bool { return other != item })
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// serveReads routes the list of a kind, and each of its items.
func (t *table[T]) serveReads(c *Cloud) {
	c.routes["GET /"+t.plural()] = t.list
	c.routes["GET /"+t.plural()+"/{id}"] = func(r *request) (reply, error) {
		item, err := t.get(r.id)
		if err != nil {
			return nil, err
		}
		return reply{t.kind: t.show(item)}, nil
	}
}

// serve routes the reads, updates and deletes of a kind.
func (t *table[T]) serve(c *Cloud, remove func(*request, T) (reply, error)) {
	t.serveReads(c)
	c.routes["PUT /"+t.plural()+"/{id}"] = func(r *request) (reply, error) {
		item, err := t.get(r.id)
		if err != nil {
			return nil, err
		}
		o := item.base()
		c.auditTarget(r, o)
		in, err := decode[update](r)
		if err == nil && in.Name != nil {
			err = t.checkName(*in.Name, o.id)
		}
		if err = cmp.Or(err, checkLabels(in.Labels)); err != nil {
			return nil, err
		}
		if o.name, o.labels = valueOr(in.Name, o.name), valueOr(in.Labels, o.labels); t.edit != nil {
			t.edit(item, in)
		}
		return reply{t.kind: t.show(item)}, nil
	}
	c.routes["DELETE /"+t.plural()+"/{id}"] = t.writing(c, func(r *request, item T) (reply, error) {
		if item.base().protected {
			return nil, refuse("protected", "%s deletion is protected", t.kind)
		}
		return remove(r, item)
	})
}

// writing finds the resource that a write names, unless an action holds it.
func (t *table[T]) writing(c *Cloud, handle func(*request, T) (reply, error)) handler {
	return func(r *request) (reply, error) {
		item, err := t.claim(c, r, r.id)
		if err != nil {
			return nil, err
		}
		return handle(r, item)
	}
}

// claim finds a resource that a request is about to change.
func (t *table[T]) claim(c *Cloud, r *request, id int64) (T, error) {
	item, err := t.get(id)
	if err != nil {
		return item, err
	}
	c.auditTarget(r, item.base())
	return item, c.idle(item.base())
}

// none is the body of an action that takes nothing.
type none struct{}

// onAction routes one of a kind's actions. required names the fields that its body must have.
func onAction[T resource, B any](c *Cloud, t *table[T], name, required string, handle func(*request, T, B) (reply, error)) {
	c.routes["POST /"+t.plural()+"/{id}/actions/"+name] = t.writing(c, func(r *request, item T) (reply, error) {
		in, err := decode[B](r, strings.Fields(required)...)
		if err != nil {
			return nil, err
		}
		return handle(r, item, in)
	})
}

// onCreate routes the creation of a kind.
func onCreate[T resource, B any](c *Cloud, t *table[T], required string, handle func(*request, B) (reply, error)) {
	c.routes["POST /"+t.plural()] = func(r *request) (reply, error) {
		in, err := decode[B](r, strings.Fields(required)...)
		if err != nil {
			return nil, err
		}
		return handle(r, in)
	}
}

func (t *table[T]) serveProtection(c *Cloud) {
	onAction(c, t, "change_protection", "", func(r *request, item T, in schema.ServerActionChangeProtectionRequest) (reply, error) {
		o := item.base()
		protect := valueOr(in.Delete, o.protected)
		if t.kind == "server" && protect != valueOr(in.Rebuild, o.protected) {
			return nil, invalid("rebuild", "'delete' and 'rebuild' must have the same value.")
		}
		return c.do(r, o, time.Second, func() { o.protected = protect })
	})
}
