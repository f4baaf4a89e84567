package engine

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

// UserDataLimit is how many bytes of base64 a cloud takes, by Talos's name for
// it. Where talwiz does not know, it assumes Hetzner's 32 KiB.
func UserDataLimit(talosPlatform string) int {
	if talosPlatform == "aws" {
		return 16 << 10 / 3 * 4 // it counts 16 KiB once decoded
	}
	return 32 << 10
}

// UserData gives the config as base64 of at most limit bytes. Only if it would
// be longer is it compressed first, with gzip, which Talos detects.
func (c MachineConfig) UserData(limit int) (text []byte, compressed bool, _ error) {
	if text = base64.StdEncoding.AppendEncode(nil, c.YAML); len(text) <= limit {
		return text, false, nil
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // a valid level, and a buffer: nothing can fail
	_, _ = w.Write(c.YAML)
	_ = w.Close()
	if text = base64.StdEncoding.AppendEncode(nil, packed.Bytes()); len(text) > limit {
		return nil, false, hint.Errorf("list large manifests by URL, or raise --limit if your cloud takes more",
			"the config of %s is %d bytes of base64 even when compressed, and the limit is %d", c.Node, len(text), limit)
	}
	return text, true, nil
}
