package yamltext

import (
	"bytes"
	"math"
	"regexp"
)

// These repair the layout of pasted text. Each keeps every character in its line and column.

const noBreakSpace = "\u00a0"

var (
	// webSpacing finds a no-break space where only layout can be meant.
	webSpacing = regexp.MustCompile(`(?m)^(?:[ -]*[\w./-]+:)?` + noBreakSpace)
	// layout finds the spaces beside YAML's punctuation, anchors and tags. It passes over quoted values by matching them.
	layout = regexp.MustCompile(`\B"(?:[^"\\]|\\.)*"|\B'[^']*'|(?:^|[-:,?\[{]|\B[&!][\w!-]+)[ \xa0]+|[ \xa0]+(?:[#,:\]}\n]|$)`)
)

func spaced(text []byte) []byte { return bytes.ReplaceAll(text, []byte(noBreakSpace), []byte(" ")) }

func indentOf(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

// respace repairs text that was copied from a web page. No-break spaces within values stay.
func respace(text []byte) []byte {
	if !bytes.Contains(text, []byte(noBreakSpace)) || !webSpacing.Match(text) {
		return text
	}
	out, block := make([]byte, 0, len(text)), newBlockScalar()
	for line := range bytes.Lines(text) {
		switch {
		case !block.holds(spaced(line)):
			line = layout.ReplaceAllFunc(line, func(found []byte) []byte {
				if found[0] == '"' || found[0] == '\'' {
					return found
				}
				return spaced(found)
			})
		case indentOf(line) < block.indent:
			rest := bytes.TrimLeft(line, " "+noBreakSpace)
			line = append(spaced(line[:len(line)-len(rest)]), rest...)
		}
		out = append(out, line...)
	}
	return out
}

// unfence turns the Markdown fences around a pasted text into comments.
func unfence(text []byte) []byte {
	const fence = "```"
	if body := bytes.TrimSpace(text); !bytes.HasPrefix(body, []byte(fence)) || !bytes.HasSuffix(body, []byte("\n"+fence)) {
		return text
	}
	text = bytes.Clone(text)
	text[bytes.Index(text, []byte(fence))] = '#'
	text[bytes.LastIndex(text, []byte(fence))] = '#'
	return text
}

// untab turns the tabs that indent a blank line or a comment into spaces, as the
// library takes no others. Within a block scalar they are content, and stay.
func untab(text []byte) []byte {
	if !bytes.Contains(text, []byte("\t")) {
		return text
	}
	text = bytes.Clone(text)
	block := newBlockScalar()
	for line := range bytes.Lines(text) {
		if rest := bytes.TrimLeft(line, " \t"); !block.holds(line) && (isBlank(line) || rest[0] == '#') {
			for i := range len(line) - len(rest) {
				line[i] = ' '
			}
		}
	}
	return text
}

func isBlank(line []byte) bool { return len(bytes.TrimLeft(line, " \t\n")) == 0 }

// blockScalar follows a text line by line, to tell which lines are the content of a | or >.
type blockScalar struct {
	// header is the indent of a line that has just opened one, and indent that of its content.
	header, indent int
}

const noIndent = math.MaxInt

func newBlockScalar() blockScalar { return blockScalar{noIndent, noIndent} }

// holds takes the next line, and reports whether it is content.
func (b *blockScalar) holds(line []byte) bool {
	indent := indentOf(line)
	if !isBlank(line) && indent < b.indent {
		b.indent = noIndent
		if indent > b.header {
			b.indent = indent
		}
		b.header = noIndent
	}
	if indent >= b.indent {
		return true
	}
	value, _, _ := bytes.Cut(line, []byte(" #"))
	value = bytes.TrimSpace(value)
	bare := bytes.TrimRight(value, "+-123456789")
	switch {
	case bytes.HasPrefix(value, []byte("#")), !bytes.HasSuffix(bare, []byte("|")) && !bytes.HasSuffix(bare, []byte(">")):
	case bytes.ContainsAny(value[len(bare):], "123456789"):
		b.indent = indent + 1 // an indent is given, so the first line may lie deeper than the others
	default:
		b.header = indent
	}
	return false
}
