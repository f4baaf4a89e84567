package yamltext

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text as UTF-8 with no byte-order mark. Bytes that should have
// been UTF-8 and are not stay as they are, for the caller to refuse.
func Decode(text []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text) // neither decoder has an error to give
	return decoded
}

// Clean is Decode with LF line ends.
func Clean(text []byte) []byte {
	text = bytes.ReplaceAll(Decode(text), []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}
