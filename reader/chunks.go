package reader

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/starload/starload/reader/internal/scan"
	"github.com/starload/starload/table"
)

// chunk is a stretch of text that starts and ends at a guessed record boundary.
type chunk struct {
	number int
	text   []byte // with scan.Slack bytes of room after it
	last   bool
	err    error

	buffer []byte
	sums   []byte // of the pieces of the file that this chunk accounts for
	size   int    // their length
}

// chunker cuts text into numbered chunks. Any goroutine may call next.
type chunker interface {
	// next fills c, reusing its memory, or reports that the text has ended.
	next(c *chunk) bool
}

// boundary guesses where the last whole record of text ends, or returns 0.
type boundary func(text []byte) int

// cut returns where to end a chunk. With no better place it avoids only the middle of a CRLF.
func (b boundary) cut(text []byte) int {
	if end := b(text); end > 0 {
		return end
	}
	return len(bytes.TrimSuffix(text, []byte{'\r'}))
}

// streamChunker reads from a decompressor or decoder, one worker at a time.
type streamChunker struct {
	boundary boundary
	size     int

	mutex  sync.Mutex
	source io.Reader
	tail   []byte
	count  int
	ended  bool
}

func (s *streamChunker) next(c *chunk) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended {
		return false
	}
	c.buffer, c.err = readMore(append(c.buffer[:0], s.tail...), s.source, s.size)
	c.number, c.text, c.sums, c.size = s.count, c.buffer, c.sums[:0], 0
	s.count, s.ended = s.count+1, c.err != nil
	if c.last = c.err == io.EOF; c.last { //nolint:errorlint // a wrapped EOF is a failure
		c.err = nil
	} else {
		end := s.boundary.cut(c.buffer)
		c.text, s.tail = c.buffer[:end], append(s.tail[:0], c.buffer[end:]...)
	}
	return true
}

// fileChunker lets every worker read its own part of a plain file. Neighbours agree
// on their boundary, as both guess it from the same bytes just before it.
type fileChunker struct {
	boundary boundary
	size     int // a multiple of pieceSize
	overlap  int // at most size
	file     *inputFile
	body     int64 // where the records start
	count    atomic.Int64
}

func (f *fileChunker) next(c *chunk) bool {
	number := f.count.Add(1) - 1
	start, total := number*int64(f.size), f.file.info.Size()
	if start >= total {
		return false
	}
	from, to := max(start-int64(f.overlap), 0), min(start+int64(f.size), total)
	length, before := int(to-from), int(start-from)
	c.buffer = table.Resize(c.buffer, length+scan.Slack)[:length]
	c.number, c.last, c.text = int(number), to == total, nil
	if _, c.err = f.file.ReadAt(c.buffer, from); c.err != nil {
		if errors.Is(c.err, io.EOF) {
			c.err = io.ErrUnexpectedEOF
		}
		return true
	}
	c.sums, c.size = appendPieceSums(c.sums[:0], c.buffer[before:]), length-before
	begin, end := f.boundary.cut(c.buffer[:before]), length
	if !c.last {
		end = length - f.overlap + f.boundary.cut(c.buffer[length-f.overlap:])
	}
	c.text = c.buffer[min(max(int64(begin), f.body-from), int64(end)):end]
	return true
}
