//go:build !linux

package kube

import "syscall"

// diesWithParent has no means outside Linux.
func diesWithParent() *syscall.SysProcAttr { return nil }
