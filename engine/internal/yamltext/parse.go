// Package yamltext reads YAML as people save it, within limits that keep a
// hostile file cheap, and walks the resulting nodes.
package yamltext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on one file.
const (
	MaxBytes = 4 << 20
	maxDepth = 100
	maxNodes = 500_000 // after aliases are expanded
)

// Error is a file that is not well-formed. It never quotes a value.
type Error struct {
	Line          int
	Message, Hint string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Clean returns the text as UTF-8 with LF line ends and no byte-order mark.
func Clean(text []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		text = decoded
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// Parse returns the root of each document that is not empty. Its error is an *Error.
func Parse(text []byte) ([]*yaml.Node, error) {
	if len(text) > MaxBytes {
		return nil, &Error{Message: "the file is larger than 4 MiB", Hint: "split it up"}
	}
	text = Clean(text)
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, &Error{Line: i + 1, Message: "the text is not UTF-8", Hint: "save the file as UTF-8"}
		}
	}
	var docs []*yaml.Node
	budget := maxNodes
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		if len(doc.Content) == 0 || doc.Content[0].Tag == "!!null" {
			continue
		}
		if err := check(doc.Content[0], 1, &budget); err != nil {
			return nil, err
		}
		docs = append(docs, doc.Content[0])
	}
}

// check walks a document as if its aliases were expanded.
func check(n *yaml.Node, depth int, budget *int) error {
	if *budget--; *budget < 0 {
		return &Error{Line: n.Line, Message: "the file holds too many values once its aliases are expanded", Hint: "use fewer aliases of aliases"}
	}
	if depth > maxDepth {
		return &Error{Line: n.Line, Message: "values are nested more than 100 deep", Hint: "look for an alias that refers to itself"}
	}
	n = Resolve(n)
	var keys map[string]int
	if n.Kind == yaml.MappingNode {
		keys = map[string]int{}
	}
	for i, child := range n.Content {
		if keys != nil && i%2 == 0 && child.Tag != "!!merge" {
			if first, twice := keys[child.Value]; twice {
				return &Error{Line: child.Line, Message: fmt.Sprintf("the key %q is set twice, first on line %d", child.Value, first), Hint: "keep one, or merge the two blocks"}
			}
			keys[child.Value] = child.Line
		}
		if err := check(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

var (
	errorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	tabIndent = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)
)

func syntaxError(err error, text []byte) *Error {
	e := &Error{Message: err.Error(), Hint: "check the indentation, colons, brackets and quotes on this line and the ones after it"}
	if m := errorLine.FindStringSubmatch(e.Message); m != nil {
		e.Line, _ = strconv.Atoi(m[1])
		e.Message = strings.TrimPrefix(e.Message, m[0])
	}
	e.Line, e.Message = max(e.Line, 1), "not valid YAML: "+e.Message
	if at := tabIndent.FindIndex(text); at != nil {
		return &Error{Line: bytes.Count(text[:at[0]], []byte("\n")) + 1, Message: "the line is indented with a tab", Hint: "YAML allows only spaces there"}
	}
	return e
}
