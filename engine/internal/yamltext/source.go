package yamltext

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// source finds where nodes lie in a text, since the library tells only where
// they start. Positions count characters; lines count from 0.
type source struct {
	text   []rune
	starts []int // of each line, and then the end of the text
}

const (
	// unknown is a position that could not be found, as in a scalar of several lines.
	unknown = -1
	breaks  = "\r\n\u0085\u2028\u2029"
	blanks  = " \t" + noBreakSpace
)

func newSource(text string) source {
	s := source{text: []rune(text), starts: []int{0}}
	for i, r := range s.text {
		if strings.ContainsRune(breaks, r) && (r != '\r' || s.at(i+1) != '\n') || i == len(s.text)-1 {
			s.starts = append(s.starts, i+1)
		}
	}
	return s
}

func (s source) at(i int) rune {
	if i < 0 || i >= len(s.text) {
		return 0
	}
	return s.text[i]
}

// skip passes over the characters of a set.
func (s source) skip(i int, set string) int {
	for s.at(i) != 0 && strings.ContainsRune(set, s.at(i)) {
		i++
	}
	return i
}

// until passes over the characters outside a set.
func (s source) until(i int, set string) int {
	for s.at(i) != 0 && !strings.ContainsRune(set, s.at(i)) {
		i++
	}
	return i
}

func (s source) lineStart(line int) int { return s.starts[min(line, len(s.starts)-1)] }

func (s source) lineOf(i int) int {
	line, _ := slices.BinarySearch(s.starts[:len(s.starts)-1], i+1)
	return max(line-1, 0)
}

// indent returns a line's depth and first character, which is 0 if it is blank.
func (s source) indent(line int) (int, rune) {
	i := s.skip(s.lineStart(line), blanks)
	if strings.ContainsRune(breaks, s.at(i)) {
		return 0, 0
	}
	return i - s.lineStart(line), s.at(i)
}

// endsLine reports whether only blanks and a comment follow a position.
func (s source) endsLine(i int) bool {
	next := s.at(s.skip(i, blanks))
	return next == 0 || strings.ContainsRune("#"+breaks, next)
}

func (s source) startsLine(i int) bool { return s.skip(s.lineStart(s.lineOf(i)), blanks) == i }

func (s source) start(n *yaml.Node) int { return s.lineStart(n.Line-1) + n.Column - 1 }

// body is where a node starts, past its anchor and tag.
func (s source) body(n *yaml.Node) int {
	i := s.start(n)
	for s.at(i) == '&' || s.at(i) == '!' {
		i = s.skip(s.until(i, blanks+breaks), blanks)
	}
	return i
}

// isOmitted reports whether a value was left out, as in "key:".
func isOmitted(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null" && n.Value == ""
}

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

// end is the position after a scalar, an alias or a flow collection.
func (s source) end(n *yaml.Node) int {
	i := s.body(n)
	switch first := s.at(i); {
	case n.Kind == yaml.AliasNode:
		return i + 1 + len([]rune(n.Value))
	case isFlow(n) && (first == '[' || first == '{'):
		for i = s.lastEnd(n); i != unknown; i = s.until(i, breaks) {
			if i = s.skip(i, ","+blanks+breaks); s.at(i) == ']' || s.at(i) == '}' {
				return i + 1
			} else if s.at(i) != '#' {
				break
			}
		}
	case n.Kind != yaml.ScalarNode:
	case first == '"' || first == '\'':
		for i++; i < len(s.text); i++ {
			if first == '"' && s.at(i) == '\\' || first == '\'' && s.at(i) == first && s.at(i+1) == first {
				i++
			} else if s.at(i) == first {
				return i + 1
			}
		}
	default:
		if value := []rune(n.Value); i+len(value) <= len(s.text) && slices.Equal(s.text[i:i+len(value)], value) {
			return i + len(value)
		}
	}
	return unknown
}

// lastEnd is the position after a flow collection's last entry, or else after its opening bracket.
func (s source) lastEnd(n *yaml.Node) int {
	switch count := len(n.Content); {
	case count == 0:
		return s.body(n) + 1
	case n.Kind == yaml.MappingNode && isOmitted(n.Content[count-1]):
		return s.colonEnd(n.Content[count-2])
	default:
		return s.end(n.Content[count-1])
	}
}

// colonEnd is the position after a key's colon.
func (s source) colonEnd(key *yaml.Node) int {
	if i := s.skip(s.end(key), blanks); s.at(i) == ':' {
		return i + 1
	}
	return unknown
}

// dashLine is the line on which an item of a block list starts.
func (s source) dashLine(item *yaml.Node) int {
	line := item.Line - 1
	for ; line > 0; line-- {
		if _, first := s.indent(line); first == '-' {
			break
		}
	}
	return line
}

// blockEnd finds the line after those that are indented under one. A key also
// owns list items at its own indent. Blank lines and outer comments after it
// are not its own.
func (s source) blockEnd(start, column int, isKey bool) int {
	end := start + 1
	for line := end; line < len(s.starts)-1; line++ {
		depth, first := s.indent(line)
		switch isItem := first == '-' && s.at(s.lineStart(line)+depth+1) != '-'; {
		case first == 0:
		case depth > column || isKey && depth == column && isItem:
			end = line + 1
		case first != '#':
			return end
		}
	}
	return end
}
