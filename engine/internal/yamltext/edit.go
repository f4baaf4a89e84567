package yamltext

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// Editor makes one change to a document, in two ways: as a splice of the text,
// which leaves every other line alone, and on the node tree, which keeps
// comments and order but not blank lines. The second serves for layouts that
// the first does not know.
type Editor struct {
	Root *yaml.Node

	original []byte
	lines    []string
	spliced  []string
}

// Edit opens the first document of a text.
func Edit(text []byte) (*Editor, error) {
	docs, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if len(docs) == 0 {
		return nil, errors.New("the file is empty")
	}
	lines := strings.Split(strings.TrimSuffix(string(Clean(text)), "\n"), "\n")
	return &Editor{Root: docs[0], original: text, lines: lines}, nil
}

// Results returns the edited text, best first, in the encoding and line ends of the original.
func (e *Editor) Results() [][]byte {
	results := [][]byte{e.asSaved(Encode(e.Root))}
	if e.spliced != nil {
		results = slices.Insert(results, 0, e.asSaved([]byte(strings.Join(e.spliced, "\n")+"\n")))
	}
	return results
}

func (e *Editor) asSaved(text []byte) []byte {
	if bytes.Contains(e.original, []byte("\r")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	encoding := unicode.UTF8
	switch {
	case bytes.HasPrefix(e.original, []byte("\xef\xbb\xbf")):
		encoding = unicode.UTF8BOM
	case bytes.HasPrefix(e.original, []byte("\xff\xfe")):
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(e.original, []byte("\xfe\xff")):
		encoding = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	saved, _ := encoding.NewEncoder().Bytes(text) // the text is valid UTF-8
	return saved
}

// Append adds an item to the list under a key, in the style of the last one.
func (e *Editor) Append(parent *yaml.Node, key string, item *yaml.Node) {
	keyNode, list := own(parent, key)
	switch {
	case list == nil:
		e.Set(parent, []string{key}, &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}})
		return
	case len(list.Content) == 0:
		if parent.Style != yaml.FlowStyle {
			header := strings.Replace(e.lines[keyNode.Line-1], " []", "", 1)
			e.splice(keyNode.Line-1, keyNode.Line, append([]string{header}, itemLines(item, keyNode.Column+1)...))
		}
		*list = yaml.Node{Kind: yaml.SequenceNode}
	case list.Kind == yaml.MappingNode:
		only := *list
		*list = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{&only}}
	case list.Style != yaml.FlowStyle:
		last := list.Content[len(list.Content)-1]
		if last.Style != yaml.FlowStyle {
			item.Style = 0
		}
		_, end := e.itemSpan(list, last)
		e.splice(end, end, itemLines(item, e.dashColumn(list)))
	}
	list.Content = append(list.Content, item)
}

// Remove takes an item out of the list under a key.
func (e *Editor) Remove(parent *yaml.Node, key string, item *yaml.Node) {
	keyNode, list := own(parent, key)
	if list == item {
		*list = yaml.Node{Kind: yaml.SequenceNode}
	}
	if list == nil || !slices.Contains(list.Content, item) {
		return
	}
	if list.Style != yaml.FlowStyle {
		start, end := e.itemSpan(list, item)
		e.splice(start, end, nil)
		if len(list.Content) == 1 {
			e.spliced[keyNode.Line-1] = strings.Replace(e.lines[keyNode.Line-1], keyNode.Value+":", keyNode.Value+": []", 1)
		}
	}
	list.Content = slices.DeleteFunc(list.Content, func(n *yaml.Node) bool { return n == item })
}

// Set gives the key at a path a value, adding the blocks that are missing.
func (e *Editor) Set(parent *yaml.Node, path []string, value *yaml.Node) {
	key, old := own(parent, path[0])
	if len(path) > 1 && old != nil && old.Kind == yaml.MappingNode {
		e.Set(old, path[1:], value)
		return
	}
	for _, name := range slices.Backward(path[1:]) {
		value = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{String(name), value}}
	}
	text := strings.TrimSpace(string(Encode(value)))
	if old != nil {
		if line := []rune(e.lines[key.Line-1]); old.Line == key.Line && old.Column <= len(line) && old.Value != "" {
			rest := strings.Replace(string(line[old.Column-1:]), old.Value, text, 1)
			e.splice(key.Line-1, key.Line, []string{string(line[:old.Column-1]) + rest})
		}
		value.LineComment = old.LineComment
		*old = *value
		return
	}
	pair := []*yaml.Node{String(path[0]), value}
	switch {
	case len(parent.Content) == 0:
	case parent.Style == yaml.FlowStyle:
		line := e.lines[parent.Line-1]
		code, _, _ := strings.Cut(line, " #")
		if at := strings.LastIndex(code, "}"); at >= 0 {
			at = len(strings.TrimRight(line[:at], " "))
			flow := strings.TrimSpace(string(Encode(&yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: pair})))
			e.splice(parent.Line-1, parent.Line, []string{line[:at] + ", " + flow[1:len(flow)-1] + line[at:]})
		}
	default:
		last := parent.Content[len(parent.Content)-2]
		end := e.blockEnd(last.Line-1, last.Column-1, true)
		e.splice(end, end, indent(Encode(&yaml.Node{Kind: yaml.MappingNode, Content: pair}), last.Column-1))
	}
	parent.Content = append(parent.Content, pair...)
}

// own finds a key that the mapping sets itself, not through a merge.
func own(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if strings.EqualFold(mapping.Content[i].Value, name) {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

func (e *Editor) splice(start, end int, with []string) {
	e.spliced = slices.Concat(e.lines[:start], with, e.lines[end:])
}

func (e *Editor) dashColumn(list *yaml.Node) int {
	start := e.dashLine(list.Content[0])
	return len(e.lines[start]) - len(strings.TrimLeft(e.lines[start], " "))
}

func (e *Editor) dashLine(item *yaml.Node) int {
	line := item.Line - 1
	for line > 0 && !strings.HasPrefix(strings.TrimSpace(e.lines[line]), "-") {
		line--
	}
	return line
}

// itemSpan gives the lines of a block list's item, counted from 0, end excluded.
func (e *Editor) itemSpan(list, item *yaml.Node) (start, end int) {
	start = e.dashLine(item)
	return start, e.blockEnd(start, e.dashColumn(list), false)
}

// blockEnd finds the end of the lines indented under one. A key also owns list
// items at its own indent. Blank lines and outer comments after it are not its own.
func (e *Editor) blockEnd(start, column int, isKey bool) int {
	end := start + 1
	for i := end; i < len(e.lines); i++ {
		text := strings.TrimLeft(e.lines[i], " ")
		depth := len(e.lines[i]) - len(text)
		switch {
		case text == "":
		case depth > column || (isKey && depth == column && strings.HasPrefix(text, "- ")):
			end = i + 1
		case !strings.HasPrefix(text, "#"):
			return end
		}
	}
	return end
}

func itemLines(item *yaml.Node, column int) []string {
	return indent(Encode(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}}), column)
}

func indent(text []byte, column int) []string {
	var lines []string
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.Repeat(" ", column)+strings.TrimSuffix(line, "\n"))
	}
	return lines
}
