package writer

import (
	"bytes"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/starload/starload/table"
)

// Rows are built a column at a time, which keeps the loops tight. Each row of a small
// group grows in a slot with room to spare, and the rows are then moved together.
const (
	rowsPerGroup = 32
	// stride is how many bytes are copied at once. That is more than a short value has,
	// but faster than a call, and the next field overwrites the rest.
	stride = 32
	// widestValue bounds the text of any other type.
	widestValue = 42
)

// roomFor bounds a field in any format, UTF-16 included. Text has twice its length more.
func roomFor(kind table.Kind) int {
	if kind == table.Text || kind == table.Int || kind == table.Bool {
		return len("-9223372036854775808")
	}
	return 2*widestValue + 2
}

// fieldWriter adds a field to some rows: row first+i of v goes to buf[ends[i]:], and
// ends[i] moves past it.
type fieldWriter func(buf []byte, ends []int, v *table.Vector, first int)

// rowLayout is how a format makes a row of fields.
type rowLayout struct {
	start, separator, end []byte
	writerFor             func(column int, v *table.Vector) fieldWriter
}

// varyingField is a column that is not constant.
type varyingField struct {
	before []byte // what every row has since the last such field
	vector *table.Vector
	write  fieldWriter
}

func isConstant(v *table.Vector) bool {
	values := arrow.Int64Traits.CastToBytes(v.Ints)
	return len(v.Ints) > 1 && len(v.Nulls) == 0 && bytes.Equal(values[8:], values[:len(values)-8])
}

// split encodes once the fields that are the same all down a block, as most of a
// dimension's own columns are.
func (l rowLayout) split(vectors []*table.Vector) (fields []varyingField, tail []byte) {
	tail = slices.Clone(l.start)
	for i, v := range vectors {
		if i > 0 {
			tail = append(tail, l.separator...)
		}
		write := l.writerFor(i, v)
		if isConstant(v) {
			field, end := make([]byte, roomFor(v.Type.Kind)+stride), []int{0}
			write(field, end, v, 0)
			tail = append(tail, field[:end[0]]...)
		} else {
			fields, tail = append(fields, varyingField{tail, v, write}), nil
		}
	}
	return fields, append(tail, l.end...)
}

// slotSpaces are reused, so that they are in the L1 cache.
var slotSpaces = sync.Pool{New: func() any { return new([]byte) }}

func (l rowLayout) appendRows(dst []byte, vectors []*table.Vector) []byte {
	space := slotSpaces.Get().(*[]byte)
	defer slotSpaces.Put(space)
	fields, tail := l.split(vectors)
	room := len(tail) + stride + widestValue
	for _, f := range fields {
		room += len(f.before) + roomFor(f.vector.Type.Kind)
	}
	var startsArray, endsArray [rowsPerGroup + 1]int
	for first, rows := 0, vectors[0].Len(); first < rows; first += rowsPerGroup {
		count := min(rowsPerGroup, rows-first)
		starts, ends := startsArray[:count+1], endsArray[:count]
		for i := range starts {
			starts[i] = i * room
		}
		for _, f := range fields {
			if f.vector.Type.Kind == table.Text {
				offsets := f.vector.Offsets[first:][:len(starts)]
				for i, offset := range offsets {
					starts[i] += 2 * int(offset-offsets[0])
				}
			}
		}
		*space = table.Resize(*space, starts[count])
		buf := *space
		copy(ends, starts)
		for _, f := range fields {
			fill(buf, ends, f.before)
			f.write(buf, ends, f.vector, first)
		}
		fill(buf, ends, tail)
		for i, end := range ends {
			dst = append(dst, buf[starts[i]:end]...)
		}
	}
	return dst
}

// fill adds the same bytes to each row. It stays a call, so that its loops keep their variables in registers.
//
//go:noinline
func fill(buf []byte, ends []int, same []byte) {
	if len(same) == 1 {
		for i, at := range ends {
			buf[at], ends[i] = same[0], at+1
		}
		return
	}
	for len(same) > 0 {
		var chunk [stride]byte
		size := copy(chunk[:], same)
		for i, at := range ends {
			*(*[stride]byte)(buf[at:]), ends[i] = chunk, at+size
		}
		same = same[size:]
	}
}

// copyText copies src[start:end] to buf[at:] and returns where it ends there.
func copyText(buf []byte, at int, src []byte, start, end int) int {
	if end-start <= stride && start+stride <= len(src) {
		copyStride(buf[at:at+stride], src[start:start+stride])
		return at + end - start
	}
	return at + copy(buf[at:], src[start:end])
}

// copyStride copies in halves, each of which compiles to one load and one store.
func copyStride(dst, src []byte) {
	*(*[stride / 2]byte)(dst) = [stride / 2]byte(src)
	*(*[stride / 2]byte)(dst[stride/2:]) = [stride / 2]byte(src[stride/2:])
}
