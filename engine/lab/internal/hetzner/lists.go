package hetzner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type pagination struct {
	Page         int  `json:"page"`
	PerPage      int  `json:"per_page"`
	PreviousPage *int `json:"previous_page"`
	NextPage     *int `json:"next_page"`
	LastPage     int  `json:"last_page"`
	TotalEntries int  `json:"total_entries"`
}

func (t *table[T]) list(r *request) (reply, error) {
	selects, err := parseSelector(r.query.Get("label_selector"))
	if err != nil {
		return nil, err
	}
	facts := func(item T) map[string]string {
		o := item.base()
		all := map[string]string{"name": o.name}
		if t.facts != nil {
			maps.Copy(all, t.facts(item))
		}
		return all
	}
	items := where(t.items, func(item T) bool { return selects(item.base()) && r.wants(facts(item)) })
	if err := sortBy(r, t.sorts, items, idOf[T], facts); err != nil {
		return nil, err
	}
	return page(r, t.plural(), items, t.show)
}

// wants reports whether the query's filters let these facts through.
func (r *request) wants(facts map[string]string) bool {
	for name, value := range facts {
		if r.query.Has(name) && !slices.Contains(r.query[name], value) {
			return false
		}
	}
	return true
}

// sortBy follows the query's sort keys. One that is no fact is a time, and IDs rise with time.
func sortBy[T any](r *request, known string, items []T, id func(T) int64, facts func(T) map[string]string) error {
	for _, text := range slices.Backward(r.query["sort"]) {
		key, order, _ := strings.Cut(text, ":")
		if !slices.Contains(strings.Fields(known), key) || !slices.Contains([]string{"", "asc", "desc"}, order) {
			return invalid("sort", "Must be one of: %s.", known)
		}
		slices.SortStableFunc(items, func(a, b T) int {
			if order == "desc" {
				a, b = b, a
			}
			if value, ok := facts(a)[key]; ok {
				return cmp.Compare(value, facts(b)[key])
			}
			return cmp.Compare(id(a), id(b))
		})
	}
	return nil
}

// page cuts out the page that the query asks for.
func page[T, V any](r *request, key string, items []T, show func(T) V) (reply, error) {
	p := pagination{Page: 1, PerPage: 25, TotalEntries: len(items)}
	for name, field := range map[string]*int{"page": &p.Page, "per_page": &p.PerPage} {
		if r.query.Has(name) {
			n, err := strconv.ParseInt(r.query.Get(name), 10, 24)
			if *field = int(n); err != nil || n < 1 {
				return nil, invalid(name, "Must be a positive integer.")
			}
		}
	}
	p.PerPage = min(p.PerPage, 50)
	p.LastPage = max(1, (len(items)+p.PerPage-1)/p.PerPage)
	var links []string
	link := func(rel string, n int) *int {
		query := maps.Clone(r.query)
		query["page"] = []string{strconv.Itoa(n)}
		links = append(links, fmt.Sprintf("<https://%s%s?%s>; rel=%q", Host, r.path, query.Encode(), rel))
		return &n
	}
	if p.Page > 1 {
		p.PreviousPage = link("prev", p.Page-1)
	}
	if p.Page < p.LastPage {
		p.NextPage = link("next", p.Page+1)
	}
	link("last", p.LastPage)
	r.header.Set("Link", strings.Join(links, ", "))
	items = items[min((p.Page-1)*p.PerPage, len(items)):min(p.Page*p.PerPage, len(items))]
	return reply{key: list(items, show), "meta": reply{"pagination": p}}, nil
}
