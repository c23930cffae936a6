package reader

import (
	"bytes"
	"math"
	"math/bits"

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
	rare    []uint64
	crlf    bool
	breaks  []int32   // a row for each line end inside quotes
	doubled [][]int32 // by column: the rows with doubled quotes
	grid    grid
}

// newIndex returns nil for a dialect that the vector scan cannot split.
func newIndex(d *delimitedSplitter) *index {
	if len(d.separator) != 1 || d.separator[0] == 0 || len(d.header) == 0 {
		return nil
	}
	x := &index{delimitedSplitter: d, doubled: make([][]int32, len(d.header))}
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
	x.rare = table.Resize(x.rare, (len(text)+scan.Slack)/64)
	summary := scan.Fields(text, marks, x.ends[1:], x.rare)

	rows, width, crlf := int(summary.Rows), len(x.header), summary.Others > 0
	if summary.Stray != 0 || int(summary.Fields) != rows*width || crlf && (summary.Others != summary.Rows || marks.LineEnd == '\r') {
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
	x.crlf = crlf
	x.placeRare()
	s.used, s.lines, s.indexed = len(text), rows+len(x.breaks), rows
	return true
}

// placeRare finds the cells that hold doubled quotes and line ends.
func (x *index) placeRare() {
	x.breaks = x.breaks[:0]
	for field := range x.doubled {
		x.doubled[field] = x.doubled[field][:0]
	}
	width, row, field := len(x.header), 0, 0
	for i, word := range x.rare[:(len(x.text)+63)/64] {
		for ; word != 0; word &= word - 1 {
			at := 64*i + bits.TrailingZeros64(word)
			for int(x.ends[(row+1)*width]) < at {
				row, field = row+1, 0
			}
			for int(x.ends[row*width+field+1]) < at {
				field++
			}
			if rows := x.doubled[field]; x.text[at] != x.quote {
				if lineEndAt(x.text, at) == at+1 {
					x.breaks = append(x.breaks, int32(row))
				}
			} else if len(rows) == 0 || rows[len(rows)-1] != int32(row) {
				x.doubled[field] = append(rows, int32(row))
			}
		}
	}
}

// takeBefore removes the rows before to from a list, and returns them counted from from.
func takeBefore(list *[]int32, from, to int) []int32 {
	n := 0
	for ; n < len(*list) && int((*list)[n]) < to; n++ {
		(*list)[n] -= int32(from)
	}
	taken := (*list)[:n]
	if n < len(*list) {
		*list = (*list)[n:]
	} else {
		*list = (*list)[:0]
	}
	return taken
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

// rows returns the grid of the next rows, the first of which starts on line, and the line after them.
func (x *index) rows(from, to int, line int64) (*grid, int64) {
	g, width := &x.grid, len(x.header)
	ends := x.ends[from*width : to*width+1]
	g.text = func(row int) []byte { return x.text[ends[row*width]+1 : ends[(row+1)*width]+1] }
	g.columns = table.Resize(g.columns, width)
	for field := range g.columns {
		g.columns[field] = cells{data: x.text, ends: ends[field:], stride: width, quote: x.quote, doubled: takeBefore(&x.doubled[field], from, to), form: plain}
	}
	if x.crlf {
		g.columns[width-1].cut = 1
	}
	g.lines = table.Resize(g.lines, to-from)
	breaks := takeBefore(&x.breaks, from, to)
	for row := range g.lines {
		g.lines[row] = line
		for line++; len(breaks) > 0 && int(breaks[0]) == row; line++ {
			breaks = breaks[1:]
		}
	}
	return g, line
}
