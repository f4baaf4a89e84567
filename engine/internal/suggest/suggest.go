// Package suggest finds what a mistyped name was meant to be.
package suggest

import (
	"fmt"
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice closest to word, or "" if none is close.
func Nearest(word string, choices []string) string {
	if len(word) > 100 {
		return ""
	}
	best, least := "", math.MaxInt
	for _, choice := range choices {
		a, b := strings.ToLower(word), strings.ToLower(choice)
		// A shared owner, as in siderolabs/zfs, says nothing about the name.
		if owner := a[:strings.LastIndex(a, "/")+1]; strings.HasPrefix(b, owner) {
			a, b = a[len(owner):], b[len(owner):]
		}
		d := levenshtein.ComputeDistance(a, b)
		if len(a) >= 3 && strings.Contains(b, a) {
			d = min(d, 2) // a part of the name, as in iscsi for iscsi-tools
		}
		if d < least && d < len(a)/3+2 && d < len(a) {
			best, least = choice, d
		}
	}
	return best
}

// Fix words a hint: the nearest choice, or else the choices there are.
func Fix(word string, choices []string) string {
	const most = 16
	switch near := Nearest(word, choices); {
	case near != "":
		return fmt.Sprintf("did you mean %s?", near)
	case len(choices) == 0:
		return "there is nothing to choose from"
	case len(choices) > most:
		return "choose from " + strings.Join(choices[:most], ", ") + " and others"
	}
	return "choose from " + strings.Join(choices, ", ")
}
