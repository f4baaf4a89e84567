package redact

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Former is a secret that was replaced. A node may still have it, so it must be known again, but it need not be kept.
type Former struct {
	Length int    `yaml:"length"`
	SHA256 string `yaml:"sha256"`
}

// FormerOf returns what a value is known by.
func FormerOf(value string) Former { return digest(strings.TrimSpace(value)) }

func digest(text string) Former {
	sum := sha256.Sum256([]byte(text))
	return Former{len(text), hex.EncodeToString(sum[:])}
}

// AddFormer records replaced secrets, to be hidden on the live side of a diff.
func (s *Scrubber) AddFormer(all ...Former) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.former == nil {
		s.former, s.formerLengths = map[Former]bool{}, map[int]bool{}
	}
	for _, f := range all {
		if f.Length > 0 {
			s.former[f], s.formerLengths[f.Length] = true, true
		}
	}
}

// mayHoldFormer also says yes of a text that would take long to search.
func (s *Scrubber) mayHoldFormer(text string) bool {
	const mostHashed = 1 << 20
	s.mu.Lock()
	defer s.mu.Unlock()
	for length := range s.formerLengths {
		if (len(text)-length)*length > mostHashed {
			return true
		}
		for from := 0; from+length <= len(text); from++ {
			if s.former[digest(text[from:from+length])] {
				return true
			}
		}
	}
	return false
}
