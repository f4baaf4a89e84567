package wizard

import (
	"encoding"
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/tui/internal/form"
)

// value reads and writes one setting of the spec as text.
type value struct {
	get func() string
	set func(string) error
}

// typed is an answer as the user left it, which the spec may not be able to hold.
type typed struct {
	text string
	// held is what the spec held just after the text was last stored.
	held string
}

// bind makes a question edit the setting at a path of the spec. The answer is
// checked by the spec's own rules for that path, after the question's Check.
func (f *Flow) bind(path string, v value, q form.Question) form.Question {
	t := f.typed[path]
	if t == nil {
		t = &typed{}
		f.typed[path] = t
	}
	if now := v.get(); now != t.held {
		*t = typed{text: now, held: now}
	}
	changed, check := q.Changed, q.Check
	q.Value = &t.text
	q.Changed = func() {
		if v.set(t.text) == nil && changed != nil {
			changed()
		}
		t.held = v.get()
	}
	q.Check = func(answer string) error {
		if err := v.set(answer); err != nil {
			cause, fix, _ := strings.Cut(err.Error(), "; ")
			return form.Refusal{Message: cause, Fix: fix}
		}
		if check != nil {
			if err := check(answer); err != nil {
				return err
			}
		}
		return f.firstError(func(at string) bool { return at == path })
	}
	if q.Note == "" {
		for _, p := range f.cluster.Validate() {
			if p.Path == path && p.Severity == spec.Warning {
				q.Note = "! " + p.Message
			}
		}
	}
	return q
}

// firstError returns the first thing that the spec's rules refuse at a wanted path.
func (f *Flow) firstError(wanted func(path string) bool) error {
	for _, p := range f.cluster.Validate() {
		if p.Severity == spec.Error && wanted(p.Path) {
			return form.Refusal{Message: p.Message, Fix: p.Hint}
		}
	}
	return nil
}

// required refuses an empty answer. The spec's rules would too, in words meant for a file.
func required(example string) func(string) error {
	return func(answer string) error {
		if answer == "" {
			return form.Refusal{Message: "this needs an answer", Fix: "write it like " + example}
		}
		return nil
	}
}

func verbatim[T ~string](p *T) value {
	return value{
		get: func() string { return string(*p) },
		set: func(s string) error { *p = T(s); return nil },
	}
}

// parsed edits a setting with a text form of its own. Empty means left out.
func parsed[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](p P) value {
	return value{
		get: func() string {
			if reflect.ValueOf(*p).IsZero() {
				return ""
			}
			return fmt.Sprint(*p)
		},
		set: func(s string) error {
			var v T
			if s != "" {
				if err := P(&v).UnmarshalText([]byte(s)); err != nil {
					return err
				}
			}
			*p = v
			return nil
		},
	}
}

// number edits a whole number. Empty means left out.
func number(p *int) value {
	return value{
		get: func() string { return strings.TrimPrefix(strconv.Itoa(*p), "0") },
		set: func(s string) error {
			n, err := strconv.Atoi("0" + s)
			if err != nil {
				return fmt.Errorf("%q is not a whole number", s)
			}
			*p = n
			return nil
		},
	}
}

// size edits a size. A bare number is in GiB, which the question says.
func size(p *spec.Size) value {
	v := parsed(p)
	set := v.set
	v.set = func(s string) error {
		if _, err := strconv.ParseFloat(s, 64); err == nil {
			s += "GiB"
		}
		return set(s)
	}
	return v
}

func parseIP(s string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(s)
	if err != nil || !ip.Is4() {
		return netip.Addr{}, fmt.Errorf("%q is not an IPv4 address; write it like 192.168.1.10", s)
	}
	return ip, nil
}

// address edits one IPv4 address. Empty means left out.
func address(p *netip.Addr) value {
	v := parsed(p)
	set := v.set
	v.set = func(s string) error {
		if _, err := parseIP(s); err != nil && s != "" {
			return err
		}
		return set(s)
	}
	return v
}

// list edits items that are typed with commas or spaces between them.
func list[T any](p *[]T, show func(T) string, parse func(string) (T, error)) value {
	return value{
		get: func() string {
			var words []string
			for _, item := range *p {
				words = append(words, show(item))
			}
			return strings.Join(words, ", ")
		},
		set: func(s string) error {
			var items []T
			for word := range strings.FieldsSeq(strings.ReplaceAll(s, ",", " ")) {
				item, err := parse(word)
				if err != nil {
					return err
				}
				items = append(items, item)
			}
			*p = items
			return nil
		},
	}
}
