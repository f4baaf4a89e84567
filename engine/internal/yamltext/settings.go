package yamltext

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// MaxEntries bounds each list and map of settings. The libraries that decode them compare every key with every other.
const MaxEntries = 1000

// CheckEntries refuses a list or map, or a file's documents, past MaxEntries. Its error is an *Error.
func CheckEntries(docs []*yaml.Node) error {
	return checkEntries(&yaml.Node{Kind: yaml.SequenceNode, Content: docs, Line: 1}, "the file")
}

func checkEntries(n *yaml.Node, name string) error {
	n = Resolve(n)
	tooMany := func() error {
		message := fmt.Sprintf("%.80s has more than the %d entries that talwiz handles", name, MaxEntries)
		return &Error{Line: n.Line, Message: message, Hint: "shorten it"}
	}
	count := 0
	for key, value := range Pairs(n) {
		count++
		if count > MaxEntries {
			return tooMany()
		}
		if err := checkEntries(value, key.Value); err != nil {
			return err
		}
	}
	if n.Kind != yaml.SequenceNode {
		return nil
	}
	if len(n.Content) > MaxEntries {
		return tooMany()
	}
	for _, item := range n.Content {
		if err := checkEntries(item, "an item"); err != nil {
			return err
		}
	}
	return nil
}

const typographic = "“”„‘’‚"

func smartQuotes(line int) *Error {
	return &Error{
		Line: line, Message: "the line has typographic quotes, which YAML takes as part of the text",
		Hint: `type them again as " or '; if they are meant, put the whole text in plain quotes`,
	}
}

// CheckQuotes refuses a key or value in the quotes that a word processor or a web page makes of
// plain ones. Taking them away could change a password that is in use. Its error is an *Error.
func CheckQuotes(docs []*yaml.Node) error {
	for _, n := range docs {
		if InSmartQuotes(n) {
			return smartQuotes(n.Line)
		}
		if err := CheckQuotes(n.Content); err != nil {
			return err
		}
	}
	return nil
}

// InSmartQuotes tells “10”, and the “a of [“a, b”], from a sentence that starts with a quotation.
func InSmartQuotes(n *yaml.Node) bool {
	first, size := utf8.DecodeRuneInString(n.Value)
	if n.Kind != yaml.ScalarNode || n.Style != 0 || !strings.ContainsRune(typographic, first) {
		return false
	}
	last, _ := utf8.DecodeLastRuneInString(n.Value)
	return strings.ContainsRune(typographic+`"'`, last) || !strings.ContainsAny(n.Value[size:], typographic)
}

// ParseSettings is Parse for a patch or Helm values, with CheckEntries and CheckQuotes.
func ParseSettings(text []byte) ([]*yaml.Node, error) {
	docs, err := Parse(text)
	if err == nil {
		err = CheckEntries(docs)
	}
	if err == nil {
		err = CheckQuotes(docs)
	}
	if err != nil {
		return nil, err
	}
	return docs, nil
}
