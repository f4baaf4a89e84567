package spec

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/suggest"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// decoder fills the spec's types from YAML. Unlike the library's, it keeps every
// key's line, goes on after a mistake, and reads scalars as they were typed, so
// that 1.10 stays "1.10" and "2" is a number where a number is wanted.
type decoder struct {
	lines    map[string]int
	problems Problems
}

func (d *decoder) fail(n *yaml.Node, path, hint, format string, args ...any) {
	d.problems.add(Problem{Severity: Error, File: FileName, Line: n.Line, Path: path, Hint: hint, Message: fmt.Sprintf(format, args...)})
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, path string) {
	n = yamltext.Resolve(n)
	switch {
	case n.Tag == "!!null":
	case v.Type() == reflect.TypeFor[Patch]():
		v.Set(reflect.ValueOf(patchOf(n)))
	case v.Type() == reflect.TypeFor[Taints]() && n.Kind == yaml.MappingNode:
		d.decode(taintList(n), v, path)
	case isBlock(v.Type()):
		d.block(n, v, path)
	case v.Kind() == reflect.Slice:
		d.list(n, v, path)
	case v.Kind() == reflect.Map:
		d.dictionary(n, v, path)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, v.Elem(), path)
	case n.Kind != yaml.ScalarNode:
		d.fail(n, path, "write it on the key's own line, with no list or keys below", "%s must be a single value", lastKey(path))
	case strings.TrimSpace(n.Value) == "":
	default:
		if err := setScalar(v, strings.TrimSpace(n.Value)); err != nil {
			cause, hint, _ := strings.Cut(err.Error(), "; ")
			d.fail(n, path, hint, "%s: %s", lastKey(path), cause)
		}
	}
}

func lastKey(path string) string {
	key, _, _ := strings.Cut(path[strings.LastIndex(path, ".")+1:], "[")
	return cmp.Or(key, "the file")
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func (d *decoder) block(n *yaml.Node, v reflect.Value, path string) {
	fields := fieldsOf(v.Type())
	if n.Kind != yaml.MappingNode {
		d.fail(n, path, "write keys such as  "+fields[0].key+": …", "%s must hold keys and values", lastKey(path))
		return
	}
	// A key is recognised in any case and with hyphens or underscores.
	plain := strings.NewReplacer("-", "", "_", "")
	seen := map[string]bool{}
pairs:
	for key, value := range yamltext.Pairs(n) {
		names := make([]string, len(fields))
		for i, f := range fields {
			names[i] = f.key
			if !strings.EqualFold(plain.Replace(key.Value), f.key) {
				continue
			}
			if seen[f.key] {
				d.fail(key, join(path, f.key), "keep one of them", "%s is set twice", f.key)
			}
			seen[f.key] = true
			d.lines[join(path, f.key)] = key.Line
			d.decode(value, v.FieldByIndex(f.index), join(path, f.key))
			continue pairs
		}
		if !strings.HasPrefix(key.Value, "x-") { // a place for anchors, as in Compose files
			d.fail(key, join(path, cmp.Or(suggest.Nearest(key.Value, names), key.Value)), suggest.Fix(key.Value, names), "unknown key %q", key.Value)
		}
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, path string) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n} // one item needs no list around it
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, len(items)))
	for _, item := range items {
		if yamltext.Resolve(item).Tag == "!!null" {
			continue
		}
		itemPath := fmt.Sprintf("%s[%d]", path, v.Len())
		d.lines[itemPath] = item.Line
		value := reflect.New(v.Type().Elem()).Elem()
		d.decode(item, value, itemPath)
		v.Set(reflect.Append(v, value))
	}
}

func (d *decoder) dictionary(n *yaml.Node, v reflect.Value, path string) {
	if n.Kind != yaml.MappingNode {
		d.fail(n, path, "write each as  key: value", "%s must hold keys and values", lastKey(path))
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for key, item := range yamltext.Pairs(n) {
		value := reflect.New(v.Type().Elem()).Elem()
		d.decode(item, value, path)
		v.SetMapIndex(reflect.ValueOf(key.Value), value)
	}
}

// setScalar's errors have the form "cause; fix".
func setScalar(v reflect.Value, s string) error {
	switch dst := v.Addr().Interface().(type) {
	case *netip.Addr:
		ip, err := netip.ParseAddr(s)
		if p, perr := netip.ParsePrefix(s); perr == nil {
			ip, err = p.Addr(), nil
		}
		if err != nil || ip.Zone() != "" {
			return fmt.Errorf("%q is not an IP address; write it like 192.168.1.1", s)
		}
		*dst = ip
	case *netip.Prefix:
		p, err := netip.ParsePrefix(s)
		if err != nil {
			return fmt.Errorf("%q is not a subnet; write it like 192.168.1.0/24", s)
		}
		*dst = p.Masked()
	case encoding.TextUnmarshaler:
		return dst.UnmarshalText([]byte(s))
	case *int:
		n, err := strconv.Atoi(strings.TrimSuffix(s, ".0"))
		if err != nil {
			return fmt.Errorf("%q is not a whole number; write digits only", s)
		}
		*dst = n
	case *bool:
		on, known := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(s)]
		if !known {
			return fmt.Errorf("%q is neither true nor false; write one of those", s)
		}
		*dst = on
	case *string:
		*dst = s
	default:
		return errors.New("this key cannot be set; remove it")
	}
	return nil
}

// patchOf tells a file name from inline YAML, which may also be written as a string.
func patchOf(n *yaml.Node) Patch {
	switch {
	case n.Kind != yaml.ScalarNode:
		return Patch{Inline: string(yamltext.Encode(yamltext.Expand(n))), Line: n.Line}
	case strings.Contains(n.Value, "\n") || strings.Contains(n.Value, ": "):
		return Patch{Inline: n.Value, Line: n.Line}
	}
	return Patch{File: strings.TrimPrefix(strings.TrimSpace(n.Value), "@"), Line: n.Line}
}

// taintList turns Talos's map form into the list form.
func taintList(n *yaml.Node) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line}
	for key, value := range yamltext.Pairs(n) {
		text := key.Value + "=" + value.Value
		if !strings.Contains(value.Value, ":") {
			text = key.Value + ":" + value.Value
		}
		list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: key.Line})
	}
	return list
}
