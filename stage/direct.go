package stage

import (
	"errors"
	"sync/atomic"
	"syscall"
)

// Gigabytes that nothing will read soon go around the page cache: filling it costs about
// as much CPU as parsing them did, and evicts the drop that is being read.
const (
	directAfter    = 4 << 20 // smaller files are not worth it
	longestBacklog = 128 << 20
)

// directWriter writes aligned buffers from a goroutine of its own, as direct writes wait for the disk.
type directWriter struct {
	file    File
	filling []byte
	full    chan []byte
	done    chan struct{}
	err     atomic.Pointer[error]
}

// newDirectWriter also returns the first buffer to fill. Both are nil where the file system
// has no direct writes.
func newDirectWriter(file File) (*directWriter, []byte) {
	if !setDirect(file, true) {
		return nil, nil
	}
	directBuffers.join()
	w := &directWriter{file: file, filling: directBuffers.take(), full: make(chan []byte, longestBacklog/directBuffer), done: make(chan struct{})}
	go w.drain()
	return w, w.filling
}

func (w *directWriter) drain() {
	defer close(w.done)
	for buffer := range w.full {
		if w.failure() == nil {
			w.write(buffer)
		}
		directBuffers.giveBack(buffer)
	}
}

func (w *directWriter) failure() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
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

// swap takes the filled buffer to write, and returns an empty one.
func (w *directWriter) swap(full []byte) ([]byte, error) {
	w.full <- full
	w.filling = directBuffers.take()
	return w.filling, w.failure()
}

// finish waits for the writes, and frees the buffers. A nil writer has none.
func (w *directWriter) finish() error {
	if w == nil {
		return nil
	}
	directBuffers.giveBack(w.filling)
	close(w.full)
	<-w.done
	directBuffers.leave()
	return w.failure()
}
