//go:build !purego

package memory

import "unsafe"

// Prefetch starts loading some cache lines, so that many misses overlap.
//
//go:noescape
func Prefetch(address unsafe.Pointer, lines int)
