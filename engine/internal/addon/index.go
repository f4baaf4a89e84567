package addon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

// index is a Helm repository's charts, by name. Only the charts that were asked for are sure to have their versions.
type index map[string][]indexEntry

// indexEntry is one version of a chart.
type indexEntry struct {
	Version, Digest string
	URLs            []string
}

// maxParsed is the most YAML that is parsed in one piece, which takes about twenty times its size in memory.
const maxParsed = 16 << 20

var (
	errNoIndex   = errors.New("is not a Helm repository")
	errIndexSize = fmt.Errorf("has an index of more than %d MiB that is not laid out as Helm writes it", maxParsed>>20)
)

// parsing keeps two indexes from being parsed whole at once.
var parsing sync.Mutex

// readIndex reads the versions of some charts, and the names of all.
func readIndex(text []byte, charts []string) (index, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var file struct{ Entries index }
	if json.Unmarshal(text, &file) != nil { // helm repo index --json
		file.Entries = skim(text, charts)
	}
	if len(file.Entries) > 0 {
		return file.Entries, nil
	}
	if len(text) > maxParsed {
		return nil, hint.Errorf("make it again with helm repo index, or use the chart's oci:// address", "%w", errIndexSize)
	}
	parsing.Lock()
	defer parsing.Unlock()
	if err := yaml.Unmarshal(text, &file); err != nil || len(file.Entries) == 0 {
		return nil, hint.Errorf("give the URL that helm repo add takes; it must need no login", "%w", errNoIndex)
	}
	return file.Entries, nil
}

func (x index) names() []string { return slices.Sorted(maps.Keys(x)) }

// skim finds the wanted charts by indentation, and parses their versions one at a time: the YAML
// library cannot stream. It returns nil for what it cannot cut up, such as flow style or aliases.
func skim(text []byte, charts []string) index {
	for block := range blocks(text, false) {
		if key, body, ok := splitKey(block); ok && key == "entries" {
			return skimEntries(body, charts)
		}
	}
	return nil
}

func skimEntries(text []byte, charts []string) index {
	found := index{}
	for block := range blocks(text, false) {
		name, body, ok := splitKey(block)
		if !ok {
			return nil
		}
		found[name] = nil
		if !slices.Contains(charts, name) {
			continue
		}
		for item := range blocks(body, true) {
			var entries []indexEntry
			if len(item) > maxParsed/16 || yaml.Unmarshal(item, &entries) != nil {
				return nil
			}
			found[name] = append(found[name], entries...)
		}
	}
	return found
}

// blocks cuts a map in block style into its keys, or a list into its items, each with the lines below it.
func blocks(text []byte, list bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start, at, level := -1, 0, 0
		for line := range bytes.Lines(text) {
			content := bytes.TrimLeft(line, " ")
			indent := len(line) - len(content)
			content = bytes.TrimSpace(content)
			isItem := bytes.Equal(content, []byte("-")) || bytes.HasPrefix(content, []byte("- "))
			switch {
			case len(content) == 0 || content[0] == '#':
			case start < 0:
				start, level = at, indent
			case indent <= level && isItem == list: // a key's list may stand at the key's own indent
				if !yield(text[start:at]) {
					return
				}
				start = at
			}
			at += len(line)
		}
		if start >= 0 {
			yield(text[start:])
		}
	}
}

// splitKey takes the key from a block whose first line holds nothing else, or an empty list.
func splitKey(block []byte) (key string, body []byte, ok bool) {
	const maxLine = 1 << 10
	line, body, _ := bytes.Cut(block, []byte("\n"))
	var pair map[string][]indexEntry
	if len(line) > maxLine || yaml.Unmarshal(line, &pair) != nil || len(pair) != 1 {
		return "", nil, false
	}
	key = index(pair).names()[0]
	return key, body, len(pair[key]) == 0
}
