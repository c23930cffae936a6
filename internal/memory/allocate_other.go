//go:build !linux

package memory

// Allocate returns zeroed memory, which the garbage collector frees.
func Allocate(size int) (memory []byte, release func()) { return make([]byte, size), func() {} }

// AllocateHuge is the same as Allocate here.
func AllocateHuge(size int) (memory []byte, release func()) { return Allocate(size) }
