package stage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack has the disk work while the program does, so that the final sync is short.
func startWriteBack(f File, offset, size int64) {
	if file, ok := f.(*os.File); ok {
		_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // a hint: Sync reports failures
	}
}

// allocate returns zeroed memory outside the Go heap, on huge pages where the kernel
// has them. It costs nothing until touched, and release gives it back at once.
func allocate(size int) (memory []byte, release func()) {
	if size >= 1<<20 {
		if memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE); err == nil {
			_ = unix.Madvise(memory[1<<20:], unix.MADV_HUGEPAGE) // not the start, so that small jobs stay small
			return memory, func() { _ = unix.Munmap(memory) }
		}
	}
	return make([]byte, size), func() {}
}
