// Package vsphere is the driver for vSphere.
package vsphere

import (
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/spec"
)

// Kind describes the platform.
func Kind() platform.Kind { return platform.Kind{Name: spec.OnVSphere, Title: "vSphere"} }
