package memory

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Allocate returns zeroed memory outside the Go heap, on huge pages where the kernel
// has them. It costs nothing until touched, and release gives it back at once.
func Allocate(size int) (memory []byte, release func()) {
	const smallStart = 1 << 20 // stays on small pages, so that small jobs stay small
	if size <= smallStart {
		return make([]byte, size), func() {}
	}
	return mapped(size, smallStart)
}

// AllocateHuge is Allocate for memory that a device will read: it starts on a huge page.
// Small pages would cut each request into hundreds of pieces.
func AllocateHuge(size int) (memory []byte, release func()) { return mapped(size, 0) }

// mapped returns memory whose first bytes are on small pages, and the rest on huge ones.
func mapped(size, small int) (memory []byte, release func()) {
	const hugePage = 2 << 20
	whole, err := unix.Mmap(-1, 0, size+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return make([]byte, size), func() {}
	}
	memory = whole[-uintptr(unsafe.Pointer(&whole[small]))%hugePage:][:size:size]
	_ = unix.Madvise(memory[small:], unix.MADV_HUGEPAGE) // a hint
	noteMapped(size)
	return memory, func() {
		_ = unix.Munmap(whole) // fails only for memory that is not mapped
		noteMapped(-size)
	}
}
