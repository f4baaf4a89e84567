// Package hetzner is the driver for Hetzner Cloud.
package hetzner

import (
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/spec"
)

// Kind describes the platform.
func Kind() platform.Kind { return platform.Kind{Name: spec.OnHetzner, Title: "Hetzner Cloud"} }
