package reader

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/starload/starload/table"
)

// Block.Raw has a vector of values for each column of the file, then a sparse
// vector of originals for each, then these. An original is a cell's form letter and
// its text, and is there only if the value would not give the cell back.
const (
	rawLine     = iota
	rawRecord   // the text of a record that its cells do not hold in full
	rawFault    // why such a record is bad, if it is
	rawRejected // the text of a record that has a bad value
)

func rawSchema(values table.Schema) table.Schema {
	schema := make(table.Schema, 2*len(values))
	for i, f := range values {
		schema[i] = table.Field{Name: fmt.Sprintf("%d %s", i+1, f.Name), Type: f.Type}
		schema[len(values)+i].Name = fmt.Sprintf("original %d", i+1)
	}
	return append(schema, table.Schema{
		rawLine:     {Name: "line", Type: table.Of(table.Int)},
		rawRecord:   {Name: "record"},
		rawFault:    {Name: "fault"},
		rawRejected: {Name: "rejected"},
	}...)
}

// sparse builds a text vector whose rows are NULL unless added, in rising order.
type sparse struct {
	vector table.Vector
	used   bool
}

func (s *sparse) padTo(row int) {
	v := &s.vector
	if !s.used {
		v.Reset()
		s.used = true
	}
	for len(v.Nulls) < row {
		v.Offsets, v.Nulls = append(v.Offsets, int32(len(v.Bytes))), append(v.Nulls, true)
	}
}

func (s *sparse) add(row int, text []byte) {
	s.padTo(row)
	s.end(text)
}

func (s *sparse) addCell(row int, c cell) {
	s.padTo(row)
	s.vector.Bytes = append(s.vector.Bytes, c.form)
	s.end(c.text)
}

func (s *sparse) end(text []byte) {
	v := &s.vector
	v.Bytes = append(v.Bytes, text...)
	v.Offsets, v.Nulls = append(v.Offsets, int32(len(v.Bytes))), append(v.Nulls, false)
}

// finish returns the vector, or nil if it is all NULL. The next add starts a new one.
func (s *sparse) finish(rows int) *table.Vector {
	if !s.used {
		return nil
	}
	s.padTo(rows)
	s.used = false
	return &s.vector
}

// textAt returns a row of a text vector that may be nil.
func textAt(v *table.Vector, row int) (text []byte, ok bool) {
	if v == nil || v.IsNull(row) {
		return nil, false
	}
	return v.At(row), true
}

// appendSpelling appends a value's canonical text, with the given decimal mark.
func appendSpelling(dst []byte, v *table.Vector, row int, point byte) []byte {
	start := len(dst)
	dst = v.AppendText(dst, row)
	if point != '.' && isNumeric(v.Type.Kind) {
		if i := bytes.IndexByte(dst[start:], '.'); i >= 0 {
			dst[start+i] = point
		}
	}
	return dst
}

// cellOf rebuilds a cell from a column's values and originals, spelling it in arena.
func cellOf(values, originals *table.Vector, row int, usual form, point byte, arena *[]byte) cell {
	if original, ok := textAt(originals, row); ok && len(original) > 0 {
		return cell{original[1:], original[0]}
	}
	switch {
	case values == nil || values.IsNull(row):
		return cell{form: plain}
	case values.Type.Kind == table.Text && usual == plain:
		return cell{values.At(row), quoted}
	}
	start := len(*arena)
	*arena = appendSpelling(*arena, values, row, point)
	return cell{(*arena)[start:], usual}
}

// rawBlock reads records back from the vectors of Block.Raw.
type rawBlock struct {
	part    *Part
	vectors []*table.Vector
}

func (b rawBlock) extra(which int) *table.Vector { return b.vectors[2*len(b.part.Header)+which] }

// point returns the decimal mark of a column's usual spelling.
func (b rawBlock) point(field int) byte {
	if b.part.Forms[field] != plain {
		return '.'
	}
	parser := b.part.Spec.numberParser()
	return parser.Point()
}

func (b rawBlock) cell(field, row int, arena *[]byte) cell {
	return cellOf(b.vectors[field], b.vectors[len(b.part.Header)+field], row, b.part.Forms[field], b.point(field), arena)
}

// cells puts a row's cells into r.
func (b rawBlock) cells(row int, r *record) {
	for field := range b.part.Header {
		r.cells = append(r.cells, b.cell(field, row, &r.arena))
	}
}

// text returns a row's own text if it was kept, and else its cells as a delimited line.
func (b rawBlock) text(row int) []byte {
	for _, which := range []int{rawRecord, rawRejected} {
		if text, ok := textAt(b.extra(which), row); ok {
			return text
		}
	}
	var r record
	b.cells(row, &r)
	return b.part.Spec.dialect(cmp.Or(b.part.Delimiter, ",")).join(r.cells)
}
