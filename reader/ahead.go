package reader

import "io"

// aheadReader reads a slow source, such as a decompressor, on a goroutine of its own. That
// then never waits for a worker to wake up, and keeps its tables in one core's cache.
type aheadReader struct {
	full, free chan []byte
	current    []byte
	used       int
	err        error // set before full is closed
}

// readAhead returns a reader of the source, which is in use until stop has returned.
func readAhead(source io.Reader, size int) (r *aheadReader, stop func()) {
	const buffers = 8
	r = &aheadReader{full: make(chan []byte, buffers), free: make(chan []byte, buffers)}
	for range buffers {
		r.free <- nil
	}
	go func() {
		defer close(r.full)
		for buffer := range r.free {
			buffer, r.err = readMore(buffer[:0], source, size)
			if r.full <- buffer; r.err != nil {
				return
			}
		}
	}()
	return r, func() {
		close(r.free)
		for range r.full {
		}
	}
}

func (r *aheadReader) Read(p []byte) (int, error) {
	if r.used == len(r.current) {
		if r.current != nil {
			r.free <- r.current
		}
		var more bool
		r.used = 0
		if r.current, more = <-r.full; !more {
			return 0, r.err
		}
	}
	n := copy(p, r.current[r.used:])
	r.used += n
	return n, nil
}
