package render

import (
	"fmt"
	"reflect"

	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// The bounds beyond those on one file. docs/spec.md lists them.
const (
	// maxTotal is for all patches together, and for all manifests, with aliases and secrets filled in.
	maxTotal = 8 << 20
	// maxMerged is for a list or map that several patches add to.
	maxMerged = 2 * yamltext.MaxEntries
	// These are for the JSON6902 operations of one node.
	maxOperations = 1000
	maxCopies     = 100
	maxCopied     = 1 << 20
	// maxFaults is more than anyone fixes in one go.
	maxFaults = 50
)

// checkSize refuses a draft that Talos's decoder would take long over.
func (d *draft) checkSize() *fault {
	if !tooWide(reflect.ValueOf(d.documents)) {
		return nil
	}
	message := fmt.Sprintf("with this patch, a list or map of the config has more than the %d entries that talwiz handles", maxMerged)
	return &fault{message: message, fix: "shorten it"}
}

func tooWide(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return !v.IsNil() && tooWide(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() && tooWide(field) {
				return true
			}
		}
	case reflect.Map, reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return false
		}
		for _, item := range v.Seq2() {
			if v.Len() > maxMerged || tooWide(item) {
				return true
			}
		}
	default:
	}
	return false
}
