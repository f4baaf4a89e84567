package step

import (
	"path"
	"slices"
	"strings"
)

// Data says what becomes of the volumes on a node, if the run deletes or wipes it.
type Data struct {
	// MayLose is the user's consent to losing them.
	MayLose bool
	// Kept lists the mounts that outlive the step: data disks in a wipe, and on bare metal.
	Kept []string
}

// Keeps reports whether a folder on the node outlives the step.
func (d Data) Keeps(folder string) bool {
	return slices.ContainsFunc(d.Kept, func(mount string) bool { return strings.HasPrefix(path.Clean(folder)+"/", path.Clean(mount)+"/") })
}
