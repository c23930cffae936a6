// Package memory holds large tables outside the Go heap, and keeps the whole process
// inside its budget.
package memory

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"
)

// budget is what the garbage collector may use: the process's memory less the program
// itself and what Allocate has mapped.
var budget struct {
	sync.Mutex
	total, mapped int64
}

// SetBudget makes the garbage collector keep the process inside the given bytes.
func SetBudget(bytes int64) {
	const programSize = 28 << 20
	budget.Lock()
	budget.total = bytes*9/10 - programSize
	budget.Unlock()
	debug.SetGCPercent(200)
	noteMapped(0)
}

func noteMapped(bytes int) {
	budget.Lock()
	defer budget.Unlock()
	if budget.mapped += int64(bytes); budget.total > 0 {
		debug.SetMemoryLimit(max(budget.total-budget.mapped, budget.total/4))
	}
}

// View reads aligned memory as a slice of another type that holds no pointers.
func View[T any](memory []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/int(unsafe.Sizeof(zero)))
}

// Touch loads the cache line at each address, which must be aligned to four bytes. The loop is
// so short that its misses overlap. Unlike a burst of prefetches, none of them is dropped.
func Touch(addresses []unsafe.Pointer) {
	for _, address := range addresses {
		atomic.LoadUint32((*uint32)(address))
	}
}

// Bytes is the reverse of View.
func Bytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(len(values))*unsafe.Sizeof(values[0]))
}
