//go:build !amd64 || purego

package stage

import (
	"sync/atomic"
	"unsafe"
)

// prefetch loads the first cache line only, with a load that the compiler must keep.
func prefetch(address unsafe.Pointer, _ int) {
	atomic.LoadUint32((*uint32)(unsafe.Pointer(uintptr(address) &^ 3)))
}
