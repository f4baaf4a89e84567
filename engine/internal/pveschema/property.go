package pveschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// property describes one parameter, or one key of a property string.
type property struct {
	Ref        string          `json:"$ref"`
	Type       string          `json:"type"`
	Optional   int             `json:"optional"`
	Requires   string          `json:"requires"`
	Enum       []string        `json:"enum"`
	Pattern    string          `json:"pattern"`
	Minimum    json.Number     `json:"minimum"`
	Maximum    json.Number     `json:"maximum"`
	MaxLength  int             `json:"maxLength"`
	Format     json.RawMessage `json:"format"`
	Alias      string          `json:"alias"`
	KeyAlias   string          `json:"keyAlias"`
	DefaultKey int             `json:"default_key"`

	pattern *regexp.Regexp
	format  func(string) error
}

type properties map[string]*property

// prepare resolves references and compiles patterns and formats.
func (props properties) prepare(defs properties) error {
	for name, p := range props {
		if p.Ref != "" {
			def := defs[strings.TrimPrefix(p.Ref, "#/defs/")]
			if def == nil {
				return fmt.Errorf("%s: unknown reference %s", name, p.Ref)
			}
			p, props[name] = def, def
		}
		if err := p.prepare(defs); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (p *property) prepare(defs properties) (err error) {
	if p.Pattern != "" && p.pattern == nil {
		fromPerl := strings.NewReplacer("(?^:", "(?:", "{,", "{0,")
		if p.pattern, err = regexp.Compile("^(?:" + fromPerl.Replace(p.Pattern) + ")$"); err != nil {
			return err
		}
	}
	if p.Format == nil || p.format != nil {
		return nil
	}
	var name string
	if json.Unmarshal(p.Format, &name) == nil {
		p.format = func(value string) error { return checkFormat(name, value) }
		return nil
	}
	var keys properties
	if err := json.Unmarshal(p.Format, &keys); err != nil {
		return err
	}
	p.format = keys.checkString
	return keys.prepare(defs)
}

func (props properties) check(values map[string]string) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(props)) {
		if _, given := values[name]; !given && props[name].Optional == 0 && props[name].Alias == "" {
			errs = append(errs, fmt.Errorf("%s: required", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		p := props[name]
		if p == nil {
			errs = append(errs, fmt.Errorf("%s: unknown", name))
			continue
		}
		if _, given := values[p.Requires]; p.Requires != "" && !given {
			errs = append(errs, fmt.Errorf("%s: needs %s", name, p.Requires))
		}
		if err := p.check(values[name]); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

var (
	integer = regexp.MustCompile(`^[+-]?\d+$`)
	number  = regexp.MustCompile(`^[+-]?(\d+\.\d+|\d+\.|\.\d+|\d+)([eE][+-]?\d+)?$`)
)

func (p *property) check(value string) error {
	switch {
	case p.Type == "boolean" && value != "0" && value != "1",
		p.Type == "integer" && !integer.MatchString(value),
		p.Type == "number" && !number.MatchString(value):
		return fmt.Errorf("%q is not of type %s", value, p.Type)
	case p.Enum != nil && !slices.Contains(p.Enum, value):
		return fmt.Errorf("%q is not one of %s", value, strings.Join(p.Enum, ", "))
	case p.pattern != nil && !p.pattern.MatchString(value):
		return fmt.Errorf("%q does not match %s", value, p.Pattern)
	case p.MaxLength > 0 && utf8.RuneCountInString(value) > p.MaxLength:
		return fmt.Errorf("longer than %d characters", p.MaxLength)
	}
	n, _ := strconv.ParseFloat(value, 64) // only numeric types have limits
	if least, err := p.Minimum.Float64(); err == nil && n < least {
		return fmt.Errorf("%s is below the minimum of %s", value, p.Minimum)
	}
	if most, err := p.Maximum.Float64(); err == nil && n > most {
		return fmt.Errorf("%s is above the maximum of %s", value, p.Maximum)
	}
	if p.format != nil {
		return p.format(value)
	}
	return nil
}

// checkString checks a property string: [value,]key=value,...
func (props properties) checkString(text string) error {
	values := map[string]string{}
	set := func(key, value string) error {
		if _, twice := values[key]; twice {
			return fmt.Errorf("%s: given twice", key)
		}
		values[key] = value
		return nil
	}
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		key, value, keyed := strings.Cut(part, "=")
		if !keyed {
			key, value = props.defaultKey(), part
		}
		if key == "" || value == "" {
			return fmt.Errorf("%q is not key=value", part)
		}
		if p := props[key]; p != nil && p.Alias != "" {
			if p.KeyAlias != "" {
				if err := set(p.KeyAlias, key); err != nil {
					return err
				}
			}
			key = p.Alias
		}
		if p := props[key]; p != nil && p.Type == "boolean" {
			switch strings.ToLower(value) {
			case "on", "yes", "true":
				value = "1"
			case "off", "no", "false":
				value = "0"
			}
		}
		if err := set(key, value); err != nil {
			return err
		}
	}
	return props.check(values)
}

func (props properties) defaultKey() string {
	for name, p := range props {
		if p.DefaultKey == 1 {
			return name
		}
	}
	return ""
}
