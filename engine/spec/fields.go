package spec

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is one key of a block.
type field struct {
	key, doc string
	index    []int
}

// isBlock tells the structs written as YAML mappings from those written as one word.
func isBlock(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[Patch]() &&
		!reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// fieldsOf lists a block's keys in order, those of embedded structs included.
func fieldsOf(t reflect.Type) []field {
	if known, ok := fieldCache.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if !f.Anonymous {
			fields = append(fields, field{key: f.Tag.Get("yaml"), doc: f.Tag.Get("doc"), index: f.Index})
		}
	}
	fields = slices.Clip(fields)
	fieldCache.Store(t, fields)
	return fields
}

// fieldCache spares a thousand nodes the same reflection. Its lists are read-only.
var fieldCache sync.Map

// lookup follows a path such as "pools[0].cpu". The result is invalid if the path leads nowhere.
func lookup(v reflect.Value, path string) reflect.Value {
	for step := range strings.SplitSeq(path, ".") {
		key, index, indexed := strings.Cut(strings.TrimSuffix(step, "]"), "[")
		if !isBlock(v.Type()) {
			return reflect.Value{}
		}
		var next reflect.Value
		for _, f := range fieldsOf(v.Type()) {
			if f.key == key {
				next = v.FieldByIndex(f.index)
			}
		}
		if !next.IsValid() || indexed && (next.Kind() != reflect.Slice || atoi(index) < 0 || atoi(index) >= next.Len()) {
			return reflect.Value{}
		}
		if v = next; indexed {
			v = v.Index(atoi(index))
		}
	}
	return v
}
