package reader

import (
	"bytes"
	"math"

	"github.com/starload/starload/reader/internal/scan"
	"github.com/starload/starload/table"
)

// index is the fast path for delimited text: it finds the cells of a regular chunk
// and leaves them where they lie.
type index struct {
	*delimitedSplitter
	suspect [256]bool // first bytes of rows that may be blank, a comment or the header
	record  record

	text    []byte
	ends    []uint32
	summary scan.Summary
	grid    grid
}

// newIndex returns nil for a dialect that the vector scan cannot split.
func newIndex(d *delimitedSplitter) *index {
	if len(d.separator) != 1 || d.separator[0] == 0 || len(d.header) == 0 {
		return nil
	}
	x := &index{delimitedSplitter: d}
	for _, b := range []byte{d.separator[0], ' ', '\t', '\r', '\n', 0x1a, d.quote, byteOrderMark[0]} {
		x.suspect[b] = true
	}
	for _, start := range []string{d.comment, d.header[0]} {
		if start != "" {
			x.suspect[start[0]] = true
		}
	}
	return x
}

// build reports whether text is whole rows of the right width with nothing odd in
// them, and if so indexes it. There must be scan.Slack bytes of room after it.
func (x *index) build(text []byte, s *survey) bool {
	if len(text) == 0 || len(text) > maxRowBytes/4 || !isLineEnd(text[len(text)-1]) ||
		x.escape != noByte && bytes.IndexByte(text, x.escape) >= 0 {
		return false
	}
	marks := scan.Marks{Separator: x.separator[0], Quote: x.quote, LineEnd: text[len(text)-1]}
	marks.Other = '\r' + '\n' - marks.LineEnd
	x.text, x.ends = text, table.Resize(x.ends, 1+len(text)+scan.Slack)
	x.ends[0] = math.MaxUint32
	x.summary = scan.Fields(text, marks, x.ends[1:])

	rows, width, crlf := int(x.summary.Rows), len(x.header), x.summary.Others > 0
	if x.summary.Stray != 0 || int(x.summary.Fields) != rows*width || crlf && (x.summary.Others != x.summary.Rows || marks.LineEnd == '\r') {
		return false
	}
	start := uint32(0)
	for i := width; i <= rows*width; i += width {
		end := x.ends[i]
		if text[end] != marks.LineEnd || crlf && (end == 0 || text[end-1] != '\r') ||
			x.suspect[text[start]] && !x.isOrdinary(text[start:end+1], text[start:x.ends[i-width+1]]) {
			return false
		}
		start = end + 1
	}
	s.used, s.lines, s.indexed = len(text), rows, rows
	if x.summary.QuotedBreaks != 0 {
		s.lines = countLines(text)
	}
	return true
}

// isOrdinary reports whether the tolerant path would take a row just as it is.
func (x *index) isOrdinary(row, first []byte) bool {
	if isComment(row, x.comment) {
		return false
	}
	if len(first) > 0 && first[0] == x.quote {
		first = first[1 : len(first)-1]
	}
	if len(first) > 0 && first[0] > ' ' && first[0] != x.quote && first[0] != byteOrderMark[0] && string(trimPadding(first)) != x.header[0] {
		return true
	}
	x.record.reset()
	return x.parse(row, &x.record).filled && !x.repeatsHeader(x.record.cells)
}

// rows returns the grid of some rows, the first of which starts on line, and the line after them.
func (x *index) rows(from, to int, line int64) (*grid, int64) {
	g, width := &x.grid, len(x.header)
	ends := x.ends[from*width : to*width+1]
	g.text = func(row int) []byte { return x.text[ends[row*width]+1 : ends[(row+1)*width]+1] }
	g.columns = table.Resize(g.columns, width)
	for field := range g.columns {
		g.columns[field] = cells{data: x.text, ends: ends[field:], stride: width, quote: x.quote, doubled: x.summary.Doubled != 0, form: plain}
	}
	if x.summary.Others > 0 {
		g.columns[width-1].cut = 1
	}
	g.lines = table.Resize(g.lines, to-from)
	for row := range g.lines {
		if g.lines[row] = line; x.summary.QuotedBreaks == 0 {
			line++
		} else {
			line += int64(countLines(g.text(row)))
		}
	}
	return g, line
}
