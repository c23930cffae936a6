//go:build !amd64 || purego

package memory

import (
	"sync/atomic"
	"unsafe"
)

// Prefetch loads the first cache line only, with a load that the compiler must keep.
func Prefetch(address unsafe.Pointer, _ int) {
	atomic.LoadUint32((*uint32)(unsafe.Pointer(uintptr(address) &^ 3)))
}
