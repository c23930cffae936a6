package stage

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
)

// Gigabytes that nothing will read soon go around the page cache: filling it costs about
// as much CPU as parsing them did, and evicts the drop that is being read.
const (
	directAfter = 4 << 20 // smaller files are not worth it
	// Syncing on the way empties the disk's own cache while the program works, and not at its end.
	buffersPerSync = 32
	longestBacklog = 128 << 20
)

// directWriter writes aligned buffers from a goroutine of its own, as direct writes wait for the disk.
type directWriter struct {
	file    File
	filling []byte
	full    chan []byte
	running sync.WaitGroup
	err     atomic.Pointer[error]
}

// newDirectWriter also returns the first buffer to fill. Both are nil where the file system
// has no direct writes.
func newDirectWriter(file File) (*directWriter, []byte) {
	if !setDirect(file, true) {
		return nil, nil
	}
	directBuffers.join()
	w := &directWriter{file: file, filling: directBuffers.take(), full: make(chan []byte, longestBacklog/directBuffer)}
	w.running.Go(w.drain)
	return w, w.filling
}

func (w *directWriter) drain() {
	due := make(chan struct{})
	defer close(due)
	w.running.Go(func() {
		for range due {
			w.try(w.file.Sync)
		}
	})
	written := 0
	for buffer := range w.full {
		w.try(func() error { return w.write(buffer) })
		directBuffers.giveBack(buffer)
		if written++; written%buffersPerSync == 0 {
			select {
			case due <- struct{}{}:
			default: // the last sync is not over
			}
		}
	}
}

// try does a step unless one has failed, and keeps its error.
func (w *directWriter) try(step func() error) {
	if w.failure() != nil {
		return
	}
	if err := step(); err != nil {
		w.err.Store(&err)
	}
}

func (w *directWriter) failure() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (w *directWriter) write(buffer []byte) error {
	if len(buffer) < directBuffer { // the tail is not aligned
		setDirect(w.file, false)
	}
	n, err := w.file.Write(buffer)
	if errors.Is(err, syscall.EINVAL) && setDirect(w.file, false) { // this file system wants another alignment
		_, err = w.file.Write(buffer[n:])
	}
	return err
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
	w.running.Wait()
	directBuffers.leave()
	return w.failure()
}
