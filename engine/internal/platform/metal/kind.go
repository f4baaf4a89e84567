// Package metal is the driver for Bare metal.
package metal

import (
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/spec"
)

// Kind describes the platform.
func Kind() platform.Kind { return platform.Kind{Name: spec.OnMetal, Title: "Bare metal"} }
