//go:build !linux

package dbtest

import "syscall"

func serverAttributes(string) (*syscall.SysProcAttr, error) { return &syscall.SysProcAttr{}, nil }
