// Package pveschema checks Proxmox VE API requests against the schema that
// Proxmox publishes. It is for tests only: the schema is under the AGPL, so it
// is read from a file and never compiled in.
package pveschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Schema is the API of one major version of Proxmox VE. It is safe for
// concurrent use.
type Schema struct {
	operations []operation
	indexMax   map[string]int
}

type operation struct {
	method     string
	segments   []string
	AllowToken int `json:"allowtoken"`
	Parameters struct {
		Properties properties `json:"properties"`
	} `json:"parameters"`
}

// Load reads the schema of Proxmox VE 8 or 9 from a proxmox-api.json file.
func Load(path string, major int) (*Schema, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the Proxmox schema: %w", err)
	}
	var file struct {
		Meta struct {
			IndexMax map[string]int `json:"index_max"`
		} `json:"_meta"`
		Defs properties           `json:"defs"`
		PVE8 map[string]operation `json:"pve8"`
		PVE9 map[string]operation `json:"pve9"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	operations := map[int]map[string]operation{8: file.PVE8, 9: file.PVE9}[major]
	if len(operations) == 0 {
		return nil, fmt.Errorf("%s has no schema for Proxmox VE %d", path, major)
	}
	s := &Schema{indexMax: file.Meta.IndexMax}
	for _, name := range slices.Sorted(maps.Keys(operations)) {
		op := operations[name]
		method, route, _ := strings.Cut(name, " ")
		op.method, op.segments = method, strings.Split(route, "/")
		if err := op.Parameters.Properties.prepare(file.Defs); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", path, name, err)
		}
		s.operations = append(s.operations, op)
	}
	return s, nil
}

// Check reports every way in which a request made with an API token breaks
// the schema. The path is unescaped and may start with /api2/json; params
// holds the decoded query and body, with booleans as 1 and 0.
func (s *Schema) Check(method, path string, params map[string]string) error {
	if err := s.check(method, strings.TrimPrefix(path, "/api2/json"), params); err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
}

func (s *Schema) check(method, path string, params map[string]string) error {
	for _, op := range s.operations {
		values, ok := op.match(method, path)
		if !ok {
			continue
		}
		if op.AllowToken == 0 {
			return errors.New("not available with an API token")
		}
		for name, value := range params {
			if inPath, ok := values[name]; ok && inPath != value {
				return fmt.Errorf("%s: %q differs from %q in the path", name, value, inPath)
			}
			values[name] = value
		}
		return s.expand(op.Parameters.Properties, values).check(values)
	}
	return errors.New("no such operation")
}

// match returns the parameters that the path carries.
func (op operation) match(method, path string) (map[string]string, bool) {
	// A volume's name may hold slashes, and always comes last.
	limit := -1
	if op.segments[len(op.segments)-1] == "{volume}" {
		limit = len(op.segments)
	}
	got := strings.SplitN(strings.TrimSuffix(path, "/"), "/", limit)
	if method != op.method || len(got) != len(op.segments) {
		return nil, false
	}
	values := map[string]string{}
	for i, want := range op.segments {
		switch {
		case strings.HasPrefix(want, "{") && got[i] != "":
			values[strings.Trim(want, "{}")] = got[i]
		case want != got[i]:
			return nil, false
		}
	}
	return values, true
}

var indexed = regexp.MustCompile(`^([a-z]+)(0|[1-9]\d*)$`)

// expand replaces families such as scsi[n] by the members that values names.
func (s *Schema) expand(props properties, values map[string]string) properties {
	out := maps.Clone(props)
	maps.DeleteFunc(out, func(name string, _ *property) bool { return strings.HasSuffix(name, "[n]") })
	for name := range values {
		m := indexed.FindStringSubmatch(name)
		if m == nil || props[m[1]+"[n]"] == nil {
			continue
		}
		n, err := strconv.Atoi(m[2])
		if last, limited := s.indexMax[m[1]]; err == nil && (!limited || n <= last) {
			out[name] = props[m[1]+"[n]"]
		}
	}
	return out
}
