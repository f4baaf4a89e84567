// Package redact keeps secrets out of what people see: by value in any text,
// and also by field in YAML.
package redact

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

// Hidden stands in for a secret.
const Hidden = "<hidden>"

// shortest is the length below which hiding a value everywhere would wreck ordinary text.
const shortest = 6

// Scrubber hides the values it has been told of. The zero value is ready, and
// it is safe for concurrent use.
type Scrubber struct {
	mu       sync.Mutex
	values   map[string]bool
	replacer *strings.Replacer
}

// Add records secrets, along with their base64 forms.
func (s *Scrubber) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]bool{}
	}
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= shortest && !s.values[value] {
			s.values[value], s.values[base64.StdEncoding.EncodeToString([]byte(value))] = true, true
			s.replacer = nil
		}
	}
}

// AddBundle records every secret of a Talos secrets bundle.
func (s *Scrubber) AddBundle(b *secrets.Bundle) {
	s.Add(b.Cluster.Secret, b.Secrets.BootstrapToken, b.Secrets.SecretboxEncryptionSecret, b.Secrets.AESCBCEncryptionSecret, b.TrustdInfo.Token)
	for _, key := range [][]byte{b.Certs.OS.Key, b.Certs.K8s.Key, b.Certs.K8sAggregator.Key, b.Certs.Etcd.Key, b.Certs.K8sServiceAccount.Key} {
		s.Add(string(key), base64.StdEncoding.EncodeToString(key))
	}
}

// Text hides every known secret.
func (s *Scrubber) Text(text string) string {
	s.mu.Lock()
	if s.replacer == nil {
		var values, pairs []string
		for value := range s.values {
			values = append(values, value)
		}
		slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		for _, value := range values {
			pairs = append(pairs, value, Hidden)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	return replacer.Replace(text)
}

// Error hides every known secret in an error and its hint. It can still be unwrapped.
func (s *Scrubber) Error(err error) error {
	if err == nil {
		return nil
	}
	return scrubbed{err, s.Text(err.Error()), s.Text(hint.Of(err))}
}

type scrubbed struct {
	cause        error
	message, fix string
}

func (e scrubbed) Error() string { return e.message }
func (e scrubbed) Hint() string  { return e.fix }
func (e scrubbed) Unwrap() error { return e.cause }
