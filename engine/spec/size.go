package spec

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Size is a number of bytes. Every unit is binary, as in Proxmox: 4G, 4GB, 4Gi
// and 4GiB are the same.
type Size int64

// Units of Size.
const (
	MiB Size = 1 << 20
	GiB Size = 1 << 30
	TiB Size = 1 << 40
)

var sizeForm = regexp.MustCompile(`^(\d*\.?\d+)[\s\x{a0}]*(?:([kmgt])i?b?)?$`)

// UnmarshalText reads a size such as "4GiB". A bare number is refused.
func (s *Size) UnmarshalText(text []byte) error {
	m := sizeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(text))))
	if m == nil {
		return fmt.Errorf("%q is not a size; write it like 4GiB or 512MiB", text)
	}
	if m[2] == "" {
		return fmt.Errorf("%s has no unit; write %[1]sGiB or %[1]sMiB", m[1])
	}
	n, _ := strconv.ParseFloat(m[1], 64)
	bytes := n * float64(map[string]Size{"k": 1 << 10, "m": MiB, "g": GiB, "t": TiB}[m[2]])
	if bytes < float64(MiB) || bytes > float64(1024*TiB) {
		return fmt.Errorf("%s is out of range; give between 1MiB and 1024TiB", text)
	}
	*s = Size(math.Round(bytes/float64(MiB))) * MiB
	return nil
}

// String gives the size in the largest unit that holds it exactly.
func (s Size) String() string {
	switch {
	case s != 0 && s%TiB == 0:
		return fmt.Sprintf("%dTiB", s/TiB)
	case s%GiB == 0:
		return fmt.Sprintf("%dGiB", s/GiB)
	}
	return fmt.Sprintf("%dMiB", s/MiB)
}

// Rounded gives the size for reading, as in "1.5 GiB".
func (s Size) Rounded() string {
	unit, name := MiB, "MiB"
	switch {
	case s >= TiB:
		unit, name = TiB, "TiB"
	case s >= GiB:
		unit, name = GiB, "GiB"
	}
	n := float64(s) / float64(unit)
	if n >= 10 {
		return fmt.Sprintf("%.0f %s", n, name)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0") + " " + name
}
