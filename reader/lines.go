package reader

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// lineEndAt returns the position after the LF, CR or CRLF at text[i].
func lineEndAt(text []byte, i int) int {
	if text[i] == '\r' && i+1 < len(text) && text[i+1] == '\n' {
		return i + 2
	}
	return i + 1
}

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

// lineLength returns the length of the first line with its end, or of all of a text that has none.
func lineLength(text []byte) (n int, ended bool) {
	// Searching in steps keeps a file with only one kind of line end linear.
	const step = 1024
	for ; n < len(text); n += step {
		window := text[n:min(n+step, len(text))]
		lf := bytes.IndexByte(window, '\n')
		if lf >= 0 {
			window = window[:lf]
		}
		if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
			return lineEndAt(text, n+cr), true
		}
		if lf >= 0 {
			return n + lf + 1, true
		}
	}
	return len(text), false
}

func countLines(text []byte) int {
	n := bytes.Count(text, []byte{'\n'})
	if crs := bytes.Count(text, []byte{'\r'}); crs > 0 {
		n += crs - bytes.Count(text, []byte("\r\n"))
	}
	return n
}

func trimLineEnd(text []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(text, []byte{'\n'}), []byte{'\r'})
}

// isBlankLine also knows the Ctrl-Z with which DOS programs end a file.
func isBlankLine(line []byte) bool {
	for _, b := range line {
		if b != ' ' && b != '\t' && b != 0x1a && !isLineEnd(b) {
			return false
		}
	}
	return true
}

func isComment(line []byte, mark string) bool {
	return mark != "" && len(line) >= len(mark) && string(line[:len(mark)]) == mark
}

// afterLastLine returns where the last whole line of text ends, or 0. A CR at the
// very end does not count, as an LF may follow it.
func afterLastLine(text []byte) int {
	return bytes.LastIndexAny(bytes.TrimSuffix(text, []byte{'\r'}), "\r\n") + 1
}

// lineSurveyor finds the records of a format that has one to a line.
type lineSurveyor struct{ comment string }

func (l lineSurveyor) survey(text []byte, last bool, s *survey) {
	for s.used < len(text) {
		n, ended := lineLength(text[s.used:])
		if !ended && !last {
			return
		}
		if line := text[s.used : s.used+n]; !isBlankLine(line) && !isComment(line, l.comment) {
			s.add(s.used, s.used+n, s.lines)
		}
		s.used, s.lines = s.used+n, s.lines+1
	}
}

// trailerCutter passes text on without its last lines, not counting blank ones.
type trailerCutter struct {
	source io.Reader
	lines  int
	buffer []byte
	ready  []byte // the part of buffer that is sure to come before the trailer
	held   []byte // the rest
	ended  bool
}

func (t *trailerCutter) Read(p []byte) (int, error) {
	for len(t.ready) == 0 {
		if t.ended {
			return 0, io.EOF
		}
		if len(t.held) > maxRowBytes {
			return 0, fmt.Errorf("the lines of `skip_last` are longer than the limit of %d MiB", maxRowBytes>>20)
		}
		var err error
		t.buffer, err = readMore(append(t.buffer[:0], t.held...), t.source, defaultChunkSize)
		if t.ended = errors.Is(err, io.EOF); err != nil && !t.ended {
			return 0, err
		}
		cut := len(t.buffer)
		for n := t.lines; n > 0 && cut > 0; {
			start := bytes.LastIndexAny(t.buffer[:cut-1], "\r\n") + 1
			if !isBlankLine(t.buffer[start:cut]) {
				n--
			}
			cut = start
		}
		t.ready, t.held = t.buffer[:cut], t.buffer[cut:]
	}
	n := copy(p, t.ready)
	t.ready = t.ready[n:]
	return n, nil
}
