//go:build !purego

package stage

import "unsafe"

// prefetch starts loading some cache lines, so that many misses overlap.
//
//go:noescape
func prefetch(address unsafe.Pointer, lines int)
