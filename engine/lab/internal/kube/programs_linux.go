package kube

import "syscall"

// diesWithParent keeps a killed lab from leaving its programs behind.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
