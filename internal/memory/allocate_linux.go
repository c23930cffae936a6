package memory

import "golang.org/x/sys/unix"

// Allocate returns zeroed memory outside the Go heap, on huge pages where the kernel
// has them. It costs nothing until touched, and release gives it back at once.
func Allocate(size int) (memory []byte, release func()) {
	const smallStart = 1 << 20 // stays on small pages, so that small jobs stay small
	if size > smallStart {
		if memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE); err == nil {
			_ = unix.Madvise(memory[smallStart:], unix.MADV_HUGEPAGE) // a hint
			noteMapped(size)
			return memory, func() {
				_ = unix.Munmap(memory) // fails only for memory that is not mapped
				noteMapped(-size)
			}
		}
	}
	return make([]byte, size), func() {}
}
