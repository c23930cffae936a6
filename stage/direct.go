package stage

import (
	"errors"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/starload/starload/internal/memory"
)

// Gigabytes that nothing will read soon go around the page cache: filling it costs about
// as much CPU as parsing them did, and evicts the drop that is being read.
const (
	directAfter   = 4 << 20 // smaller files are not worth it
	directBuffer  = 1 << 20
	directBuffers = 4
	directAlign   = 4096
)

// directWriter writes aligned buffers from a goroutine of its own, as direct writes wait for the disk.
type directWriter struct {
	file       File
	full, free chan []byte
	done       chan struct{}
	err        atomic.Pointer[error]
}

// newDirectWriter also returns the first buffer to fill. Both are nil where the file system
// has no direct writes.
func newDirectWriter(file File) (*directWriter, []byte) {
	if !setDirect(file, true) {
		return nil, nil
	}
	w := &directWriter{file: file, full: make(chan []byte, directBuffers), free: make(chan []byte, directBuffers), done: make(chan struct{})}
	space, release := memory.Allocate(directBuffers*directBuffer + directAlign)
	space = space[-uintptr(unsafe.Pointer(&space[0]))%directAlign:]
	for i := range directBuffers {
		w.free <- space[i*directBuffer : i*directBuffer : (i+1)*directBuffer]
	}
	go func() {
		defer close(w.done)
		defer release()
		for buffer := range w.full {
			if w.err.Load() == nil {
				w.write(buffer)
			}
			w.free <- buffer[:0]
		}
	}()
	return w, <-w.free
}

func (w *directWriter) write(buffer []byte) {
	if len(buffer) < directBuffer { // the tail is not aligned
		setDirect(w.file, false)
	}
	n, err := w.file.Write(buffer)
	if errors.Is(err, syscall.EINVAL) && setDirect(w.file, false) { // this file system wants another alignment
		_, err = w.file.Write(buffer[n:])
	}
	if err != nil {
		w.err.Store(&err)
	}
}

// swap takes a buffer to write and returns an empty one.
func (w *directWriter) swap(full []byte) ([]byte, error) {
	w.full <- full
	empty := <-w.free
	if err := w.err.Load(); err != nil {
		return empty, *err
	}
	return empty, nil
}

// finish waits for the writes, and frees the buffers. A nil writer has none.
func (w *directWriter) finish() error {
	if w == nil {
		return nil
	}
	close(w.full)
	<-w.done
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}
