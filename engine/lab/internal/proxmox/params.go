package proxmox

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// values are a request's parameters, a VM's options or the keys of a property
// string. Proxmox keeps all of them as text.
type values map[string]string

func (v values) has(name string) bool { _, ok := v[name]; return ok }

func (v values) on(name string) bool { return v[name] == "1" }

func (v values) names() []string { return slices.Sorted(maps.Keys(v)) }

func (v values) number(name string, unset int) int {
	n, err := strconv.Atoi(v[name])
	if err != nil {
		return unset
	}
	return n
}

// A check verifies one value. Its error is the text that Proxmox sends.
type check func(value string) error

// table lists the parameters that a call or a property string takes.
type table map[string]check

func (t table) with(more table) table {
	out := table{}
	maps.Copy(out, t)
	maps.Copy(out, more)
	return out
}

// verify returns what is wrong, by parameter.
func (t table) verify(given values, required ...string) map[string]string {
	problems := map[string]string{}
	for _, name := range required {
		if !given.has(name) {
			problems[name] = "property is missing and it is not optional"
		}
	}
	for name, value := range given {
		if c := t[name]; c == nil {
			problems[name] = "property is not defined in schema and the schema does not allow additional properties"
		} else if err := c(value); err != nil {
			problems[name] = err.Error()
		}
	}
	return problems
}

func anyText(string) error { return nil }

func boolean(value string) error {
	if value != "0" && value != "1" {
		return fmt.Errorf("type check ('boolean') failed - got '%s'", value)
	}
	return nil
}

const unlimited = 1 << 53

func integer(least, most int64) check { return numeric("integer", `[+-]?\d+`, least, most) }

func decimal(least, most int64) check {
	return numeric("number", `[+-]?(\d+\.?\d*|\.\d+)`, least, most)
}

func numeric(kind, syntax string, least, most int64) check {
	re := whole(syntax)
	return func(value string) error {
		n, err := strconv.ParseFloat(value, 64)
		switch {
		case err != nil || !re.MatchString(value):
			return fmt.Errorf("type check ('%s') failed - got '%s'", kind, value)
		case n < float64(least):
			return fmt.Errorf("value must have a minimum value of %d", least)
		case n > float64(most):
			return fmt.Errorf("value must have a maximum value of %d", most)
		}
		return nil
	}
}

// oneOf takes its choices separated by spaces.
func oneOf(choices string) check {
	list := strings.Fields(choices)
	return func(value string) error {
		if !slices.Contains(list, value) {
			return fmt.Errorf("value '%s' does not have a value in the enumeration '%s'", value, strings.Join(list, ", "))
		}
		return nil
	}
}

func upTo(length int, then check) check {
	return func(value string) error {
		if utf8.RuneCountInString(value) > length {
			return fmt.Errorf("value may only be %d characters long", length)
		}
		return then(value)
	}
}

func whole(syntax string) *regexp.Regexp { return regexp.MustCompile("^(?:" + syntax + ")$") }

func pattern(syntax string) check {
	re := whole(syntax)
	return func(value string) error {
		if !re.MatchString(value) {
			return errors.New("value does not match the regex pattern")
		}
		return nil
	}
}

// format is a named validator; $value in its complaint stands for the value.
func format(valid func(string) bool, complaint string) check {
	return func(value string) error {
		if !valid(value) {
			return fmt.Errorf("invalid format - %s\n", strings.ReplaceAll(complaint, "$value", value)) //nolint:staticcheck // Proxmox's text ends in a newline
		}
		return nil
	}
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; \t\n\x00", r) })
}

func listOf(item check) check {
	return func(value string) error {
		for _, v := range splitList(value) {
			if err := item(v); err != nil {
				return err
			}
		}
		return nil
	}
}

func (v values) copy() values { return maps.Clone(v) }
