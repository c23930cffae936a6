package table

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
)

// Row is a row packed as one cell after another. No two different rows of a schema
// pack alike, so rows and cells are compared and hashed as bytes.
type Row []byte

// Cell is one packed value: a tag, then the value's bytes. The tag is a marker or
// the length plus 3; 255 means that a 4-byte length follows. An int64 is zigzagged,
// little-endian, without its high zero bytes.
type Cell []byte

const (
	tagNull = iota
	tagAbsent
	tagUnknown
	tagLength
	tagLong = 255
)

// Cells without a value.
var (
	Null    = Cell{tagNull}
	Absent  = Cell{tagAbsent}  // never delivered; users see NULL
	Unknown = Cell{tagUnknown} // stored, but not read
)

// HasValue reports whether the cell is none of Null, Absent and Unknown.
func (c Cell) HasValue() bool { return c[0] >= tagLength }

// IsAbsent reports whether the cell is Absent.
func (c Cell) IsAbsent() bool { return c[0] == tagAbsent }

// IsUnknown reports whether the cell is Unknown.
func (c Cell) IsUnknown() bool { return c[0] == tagUnknown }

// Bytes returns the value of a bytes type.
func (c Cell) Bytes() []byte {
	if c[0] == tagLong {
		return c[5:]
	}
	return c[1:]
}

// Int returns the value of an int64 type.
func (c Cell) Int() int64 {
	var u uint64
	if cap(c) > 8 {
		u = binary.LittleEndian.Uint64(c[1:9]) & (1<<(8*uint(len(c)-1)) - 1)
	} else {
		for i, b := range c[1:] {
			u |= uint64(b) << (8 * i)
		}
	}
	return int64(u>>1) ^ -int64(u&1)
}

func (r Row) sizeAt(at int) int {
	if r[at] == tagLong {
		return 5 + int(binary.LittleEndian.Uint32(r[at+1:]))
	}
	return max(int(r[at]), tagLength) + 1 - tagLength
}

// Next splits off the first cell.
func (r Row) Next() (Cell, Row) {
	size := r.sizeAt(0)
	return Cell(r[:size]), r[size:]
}

// Gaps says which cells without a value some cells include.
type Gaps uint8

// The bits of Gaps.
const (
	HasAbsent  Gaps = 1 << tagAbsent
	HasUnknown Gaps = 1 << tagUnknown
)

// Skip returns where n cells end that start at a given byte.
func (r Row) Skip(at, n int) (end int, gaps Gaps) {
	for range n {
		switch tag := int(r[at]); {
		case tag < tagLength:
			at, gaps = at+1, gaps|1<<tag
		case tag == tagLong:
			at += 5 + int(binary.LittleEndian.Uint32(r[at+1:]))
		default:
			at += tag + 1 - tagLength
		}
	}
	return at, gaps
}

// Cut splits the row after n cells.
func (r Row) Cut(n int) (head, tail Row) {
	end, _ := r.Skip(0, n)
	return r[:end], r[end:]
}

// Split appends the row's cells to dst.
func (r Row) Split(dst []Cell) []Cell {
	for at := 0; at < len(r); {
		end := at + r.sizeAt(at)
		dst, at = append(dst, Cell(r[at:end])), end
	}
	return dst
}

// AppendFilled adds a row's cells, with those of another row in place of each that is the given marker.
func (r Row) AppendFilled(row Row, marker Cell, other Row) Row {
	for len(row) > 0 {
		var cell, offered Cell
		cell, row = row.Next()
		if offered, other = other.Next(); cell[0] == marker[0] {
			cell = offered
		}
		r = append(r, cell...)
	}
	return r
}

// AppendInt adds a cell that holds an int64.
func (r Row) AppendInt(x int64) Row {
	u, size := zigzag(x)
	r = binary.LittleEndian.AppendUint64(append(r, byte(tagLength+size)), u)
	return r[:len(r)-8+size]
}

func zigzag(x int64) (u uint64, size int) {
	u = uint64(x<<1 ^ x>>63)
	return u, (bits.Len64(u) + 7) >> 3
}

// AppendBytes adds a cell that holds bytes.
func (r Row) AppendBytes(b []byte) Row {
	if len(b) < tagLong-tagLength {
		return append(append(r, byte(tagLength+len(b))), b...)
	}
	return append(binary.LittleEndian.AppendUint32(append(r, tagLong), uint32(len(b))), b...)
}

// AppendValue adds row i of a vector. A nil vector gives Absent.
func (r Row) AppendValue(v *Vector, i int) Row {
	switch {
	case v == nil:
		return append(r, tagAbsent)
	case v.IsNull(i):
		return append(r, tagNull)
	case len(v.Offsets) > 0:
		return r.AppendBytes(v.At(i))
	}
	return r.AppendInt(v.Ints[i])
}

// AppendCell adds a cell's value, or NULL if it has none.
func (v *Vector) AppendCell(c Cell) {
	switch {
	case !c.HasValue():
		v.AppendNull()
	case len(v.Offsets) > 0:
		v.AppendBytes(c.Bytes())
	default:
		v.AppendInt(c.Int())
	}
}

// Format spells a cell of the given type for a message.
func (c Cell) Format(t Type) string {
	v := NewVector(t)
	v.AppendCell(c)
	if t.Kind == Text && c.HasValue() {
		return fmt.Sprintf("%.80q", v.At(0))
	}
	return v.String(0)
}

// Describe spells the first cells of a row for a message: id=7, code="DK".
func Describe(schema Schema, row Row) string {
	parts := make([]string, len(schema))
	for i, f := range schema {
		var cell Cell
		cell, row = row.Next()
		parts[i] = f.Name + "=" + cell.Format(f.Type)
	}
	return strings.Join(parts, ", ")
}

// Arena holds rows that are all freed at once.
type Arena struct {
	chunks [][]byte
	chunk  int
	size   int
}

// Keep returns a copy of the bytes.
func (a *Arena) Keep(b []byte) []byte {
	const chunkSize = 64 << 10
	for a.chunk < len(a.chunks) && cap(a.chunks[a.chunk])-len(a.chunks[a.chunk]) < len(b) {
		a.chunk++
	}
	if a.chunk == len(a.chunks) {
		a.chunks = append(a.chunks, make([]byte, 0, max(chunkSize, len(b))))
	}
	chunk := append(a.chunks[a.chunk], b...)
	a.chunks[a.chunk], a.size = chunk, a.size+len(b)
	return chunk[len(chunk)-len(b):]
}

// Size returns the bytes kept.
func (a *Arena) Size() int { return a.size }

// Reset frees the copies and keeps their memory.
func (a *Arena) Reset() {
	for i := range a.chunks[:min(a.chunk+1, len(a.chunks))] {
		a.chunks[i] = a.chunks[i][:0]
	}
	a.chunk, a.size = 0, 0
}
