package reader

import (
	"bytes"
	"math"
	"slices"

	"github.com/starload/starload/reader/internal/scan"
	"github.com/starload/starload/table"
)

// form says how a cell's text is to be taken. Raw staging stores these letters.
type form = byte

const (
	plain   form = 'p' // text whose outer spaces are padding
	quoted  form = 'q' // text that is meant exactly
	native  form = 'n' // a typed value of the file, in its standard spelling
	instant form = 'u' // a native timestamp that is known to be UTC
)

// cell is one field of one record. Every format comes down to cells.
type cell struct {
	text []byte
	form form
}

func (c cell) isBlank() bool { return len(trimPadding(c.text)) == 0 }

// Two bytes that UTF-8 never has.
const (
	noByte = 0xfe // the quote or escape of a dialect that has none
	tagged = 0xff // starts a built cell whose form is in the next byte
)

// cells is one column of a grid. The cell of a row lies between two neighbours in
// ends, and data has scan.Slack bytes of room after it.
type cells struct {
	data    []byte
	ends    []uint32
	stride  int
	cut     uint32  // 1 if each cell is followed by the CR of a CRLF
	quote   byte    // a cell that starts with this byte is wrapped in it
	doubled []int32 // the rows whose cells hold doubled quotes
	form    form    // of cells that are neither quoted nor tagged
}

// noCells stands in for a column that the file lacks.
var noCells = cells{data: make([]byte, 0, scan.Slack), ends: []uint32{math.MaxUint32, 0}, quote: noByte, form: plain}

// at returns the cell of a row, using scratch if it has quotes to undouble.
func (c *cells) at(row int, scratch *[]byte) cell {
	text := c.data[c.ends[row*c.stride]+1 : c.ends[row*c.stride+1]-c.cut]
	switch {
	case len(text) == 0:
		return cell{form: plain}
	case text[0] == tagged:
		return cell{text[2:], text[1]}
	case text[0] != c.quote:
		return cell{text, c.form}
	}
	text = text[1 : len(text)-1]
	if len(c.doubled) == 0 {
		return cell{text, quoted}
	}
	out := (*scratch)[:0]
	for i := bytes.IndexByte(text, c.quote); i >= 0; i = bytes.IndexByte(text, c.quote) {
		out, text = append(out, text[:i+1]...), text[i+2:]
	}
	*scratch = append(out, text...)
	return cell{*scratch, quoted}
}

// cellWriter builds cells for text that cannot be used where it lies.
type cellWriter struct {
	data []byte
	ends []uint32
}

func (w *cellWriter) reset() {
	w.data, w.ends = w.data[:0], append(w.ends[:0], math.MaxUint32)
}

// add appends a cell to a column whose cells are usually of the given form.
func (w *cellWriter) add(c cell, usual form) {
	same := c.form == usual || len(c.text) == 0
	if c.form == quoted { // quotes only matter around nothing or around spaces
		same = usual == plain && len(c.text) > 0 && !isPadded(c.text)
	}
	if !same {
		w.data = append(w.data, tagged, c.form)
	}
	w.data = append(append(w.data, c.text...), 0)
	w.ends = append(w.ends, uint32(len(w.data)-1))
}

func (w *cellWriter) column(field, width int, usual form) cells {
	w.data = slices.Grow(w.data, scan.Slack)
	return cells{data: w.data, ends: w.ends[min(field, len(w.ends)):], stride: width, quote: noByte, form: usual}
}

// grid is the records of one block, split into cells but not yet converted.
type grid struct {
	lines   []int64
	columns []cells
	typed   []*table.Vector // if not empty: columns that need no conversion, or nil
	kept    []keptRecord
	thinned bool
	text    func(row int) []byte // nil if the format has no text of its own
}

// keptRecord is a record that its cells do not hold in full.
type keptRecord struct {
	row   int
	text  []byte
	fault string // why it is a bad row, if it is
}

// record is what a splitter makes of one record's text.
type record struct {
	cells []cell
	line  int64  // set by formats that number their own rows
	fault string // the record is bad, and only the cells given can be trusted
	keep  bool   // the cells leave out some of the text
	blank bool   // the record is to be passed over
	text  []byte // stands in for text that no person could read

	arena []byte // holds cells that had to be rewritten
}

func (r *record) reset() {
	*r = record{cells: r.cells[:0], arena: r.arena[:0]}
}

// spread makes the record width empty cells, for formats that place cells by name.
func (r *record) spread(width int) {
	r.cells = table.Resize(r.cells, width)
	clear(r.cells)
}

// gridBuilder makes a grid a record at a time.
type gridBuilder struct {
	grid
	forms  string
	writer cellWriter
	texts  [][]byte
}

func (b *gridBuilder) reset(forms string) {
	b.forms, b.lines, b.kept, b.texts = forms, b.lines[:0], b.kept[:0], b.texts[:0]
	b.writer.reset()
}

// add appends a record, whose text must outlive the grid.
func (b *gridBuilder) add(r *record, text []byte, line int64) {
	if r.text != nil {
		text = r.text
	}
	if r.fault != "" || r.keep {
		b.kept = append(b.kept, keptRecord{len(b.lines), text, r.fault})
	}
	for field := range len(b.forms) {
		var c cell
		if field < len(r.cells) {
			c = r.cells[field]
		}
		b.writer.add(c, b.forms[field])
	}
	b.lines, b.texts = append(b.lines, line), append(b.texts, text)
}

func (b *gridBuilder) finish(hasText bool) *grid {
	b.columns, b.text = b.columns[:0], nil
	for field := range len(b.forms) {
		b.columns = append(b.columns, b.writer.column(field, len(b.forms), b.forms[field]))
	}
	if hasText {
		b.text = func(row int) []byte { return b.texts[row] }
	}
	return &b.grid
}
