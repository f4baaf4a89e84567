package yamltext

import (
	"bytes"
	"math"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// encodingOf tells an encoding as YAML does: by the byte-order mark, or else by
// the zero bytes around a first character that is ASCII.
func encodingOf(text []byte) encoding.Encoding {
	has := func(mark string) bool { return bytes.HasPrefix(text, []byte(mark)) }
	switch {
	case has("\xef\xbb\xbf"):
		return unicode.UTF8BOM
	case has("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case has("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case has("\xff\xfe"):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case has("\xfe\xff"):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case len(text) > 1 && text[0] != 0 && text[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(text) > 1 && text[0] == 0 && text[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// decode returns the text as UTF-8 with no byte-order mark. What should have
// been UTF-8 and is not stays as it is, to be refused by line.
func decode(text []byte) []byte {
	enc := encodingOf(text)
	if enc == unicode.UTF8BOM {
		return bytes.TrimPrefix(text, []byte("\xef\xbb\xbf"))
	}
	if decoded, err := enc.NewDecoder().Bytes(text); err == nil {
		return decoded
	}
	return text
}

// Clean returns the text as UTF-8 with LF line ends and no byte-order mark.
func Clean(text []byte) []byte {
	return bytes.ReplaceAll(bytes.ReplaceAll(decode(text), []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

const noBreakSpace = "\u00a0"

// webSpacing finds a no-break space where only layout can be meant.
var webSpacing = regexp.MustCompile(`^(?:[ -]*[\w./-]+:)?` + noBreakSpace)

// respace repairs text that was copied from a web page. Like untab it keeps
// every character in its line and column.
func respace(text []byte) []byte {
	for line := range bytes.Lines(text) {
		if bytes.Contains(line, []byte(noBreakSpace)) && webSpacing.Match(line) {
			return bytes.ReplaceAll(text, []byte(noBreakSpace), []byte(" "))
		}
	}
	return text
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
	const none = math.MaxInt
	// header is the indent of a line that has just opened a block scalar, and block that of its content.
	header, block := none, none
	text = bytes.Clone(text)
	for line := range bytes.Lines(text) {
		rest := bytes.TrimLeft(line, " \t")
		blank, indent := len(rest) == 0 || rest[0] == '\n', len(line)-len(bytes.TrimLeft(line, " "))
		if !blank && indent < block {
			if block = none; indent > header {
				block = indent
			}
			header = none
		}
		switch {
		case indent >= block:
		case blank || rest[0] == '#':
			for i := range len(line) - len(rest) {
				line[i] = ' '
			}
		case opensBlock(line):
			header = indent
			if value, _, _ := bytes.Cut(line, []byte(" #")); bytes.ContainsAny(value[bytes.LastIndexAny(value, "|>")+1:], "123456789") {
				header, block = none, indent+1 // an indent is given, so the first line may lie deeper than the others
			}
		}
	}
	return text
}

// opensBlock reports whether a line ends in the | or > of a block scalar.
func opensBlock(line []byte) bool {
	value, _, _ := bytes.Cut(line, []byte(" #"))
	value = bytes.TrimRight(bytes.TrimSpace(value), "+-123456789")
	return bytes.HasSuffix(value, []byte("|")) || bytes.HasSuffix(value, []byte(">"))
}
