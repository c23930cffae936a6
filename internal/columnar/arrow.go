package columnar

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/starload/starload/table"
)

// Width is how a column is stored in an Arrow file.
type Width uint8

// The widths, from narrowest.
const (
	Omitted Width = iota // every value is NULL
	Narrow               // an int or decimal in 32 bits
	Full
)

// WidthOf returns the narrowest width that holds a vector, which may be nil.
func WidthOf(v *table.Vector) Width {
	if v == nil {
		return Omitted
	}
	if kind := v.Type.Kind; v.Type.IsBytes() || kind != table.Int && kind != table.Decimal {
		return Full
	}
	var high uint64
	values := v.Ints
	for ; len(values) >= 4; values = values[4:] {
		high |= uint64((values[0] + 1<<31) | (values[1] + 1<<31) | (values[2] + 1<<31) | (values[3] + 1<<31))
	}
	for _, x := range values {
		high |= uint64(x + 1<<31)
	}
	if high>>32 == 0 {
		return Narrow
	}
	return Full
}

func arrowType(t table.Type, width Width) arrow.DataType {
	switch {
	case t.Kind == table.Text:
		return arrow.BinaryTypes.String
	case t.IsBytes():
		return arrow.BinaryTypes.Binary
	case t.Kind == table.Float:
		return arrow.PrimitiveTypes.Float64
	case t.Kind == table.Bool:
		return arrow.FixedWidthTypes.Boolean
	case t.Kind == table.Date:
		return arrow.FixedWidthTypes.Date32
	case t.Kind == table.Time:
		return arrow.FixedWidthTypes.Time64us
	case t.Kind == table.Timestamp:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case width == Narrow:
		return arrow.PrimitiveTypes.Int32
	}
	return arrow.PrimitiveTypes.Int64
}

// ArrowSchema returns the schema of a file. Decimals are stored unscaled, as Arrow's own
// take 16 bytes each; a field's metadata gives its type.
func ArrowSchema(schema table.Schema, widths []Width) *arrow.Schema {
	var fields []arrow.Field
	for i, f := range schema {
		if widths[i] != Omitted {
			metadata := arrow.NewMetadata([]string{"starload.type"}, []string{f.Type.String()})
			fields = append(fields, arrow.Field{Name: f.Name, Type: arrowType(f.Type, widths[i]), Nullable: true, Metadata: metadata})
		}
	}
	return arrow.NewSchema(fields, nil)
}

// Arena is an Arrow allocator whose memory is all freed at once.
type Arena struct {
	memory []byte
	used   int
}

// Allocate implements memory.Allocator. The bytes are not cleared.
func (a *Arena) Allocate(size int) []byte {
	padded := (size + 127) &^ 63 // room for table.Packer's long copies
	if a.used+padded > len(a.memory) {
		a.memory, a.used = make([]byte, len(a.memory)+len(a.memory)/4+padded), 0
	}
	a.used += padded
	return a.memory[a.used-padded : a.used-padded+size : a.used]
}

// Reallocate implements memory.Allocator.
func (a *Arena) Reallocate(size int, old []byte) []byte {
	grown := a.Allocate(size)
	copy(grown, old)
	return grown
}

// Free implements memory.Allocator.
func (a *Arena) Free([]byte) {}

// Reset frees everything.
func (a *Arena) Reset() { a.used = 0 }

func (a *Arena) zeros(size int) []byte {
	b := a.Allocate(size)
	clear(b)
	return b
}

// Record wraps vectors as a record of an ArrowSchema, copying only what must change form.
func Record(schema *arrow.Schema, widths []Width, vectors []*table.Vector, rows int, arena *Arena) arrow.Record {
	columns := make([]arrow.Array, 0, schema.NumFields())
	for i, v := range vectors {
		if widths[i] != Omitted {
			columns = append(columns, array.MakeFromData(arrayData(schema.Field(len(columns)).Type, v, rows, arena)))
		}
	}
	return array.NewRecord(schema, columns, int64(rows))
}

func arrayData(t arrow.DataType, v *table.Vector, rows int, arena *Arena) arrow.ArrayData {
	wrap := memory.NewBufferBytes
	if v == nil {
		zeros := arena.zeros(8*rows + 8)
		buffers := []*memory.Buffer{wrap(zeros[:(rows+7)/8]), wrap(zeros)}
		if arrow.IsBinaryLike(t.ID()) {
			buffers = []*memory.Buffer{buffers[0], wrap(zeros[:4*rows+4]), wrap(nil)}
		}
		return array.NewData(t, rows, buffers, nil, rows, 0)
	}
	buffers, nulls := []*memory.Buffer{nil}, 0
	if slices.Contains(v.Nulls, true) {
		valid := arena.zeros((rows + 7) / 8)
		for i, null := range v.Nulls {
			var bit byte
			if !null {
				bit = 1
			}
			valid[i>>3] |= bit << (i & 7)
			nulls += int(1 - bit)
		}
		buffers[0] = wrap(valid)
	}
	switch t.ID() {
	case arrow.STRING, arrow.BINARY:
		buffers = append(buffers, wrap(arrow.Int32Traits.CastToBytes(v.Offsets)), wrap(v.Bytes))
	case arrow.BOOL:
		buffers = append(buffers, wrap(packBits(arena.Allocate((rows+7)/8), v.Ints)))
	case arrow.INT32, arrow.DATE32:
		data := arena.Allocate(4 * rows)
		convert(arrow.Int32Traits.CastFromBytes(data), v.Ints)
		buffers = append(buffers, wrap(data))
	default:
		buffers = append(buffers, wrap(arrow.Int64Traits.CastToBytes(v.Ints)))
	}
	return array.NewData(t, rows, buffers, nil, nulls, 0)
}

// Unwrap points v at an array that Record made, copying only what must change form.
func Unwrap(data arrow.ArrayData, v *table.Vector, arena *Arena) {
	rows, buffers := data.Len(), data.Buffers()
	values := buffers[1].Bytes()
	v.Nulls = v.Nulls[:0]
	if data.NullN() > 0 {
		v.Nulls = table.Resize(v.Nulls, rows)
		valid := buffers[0].Bytes()
		for i := range v.Nulls {
			v.Nulls[i] = valid[i>>3]>>(i&7)&1 == 0
		}
	}
	switch data.DataType().ID() {
	case arrow.STRING, arrow.BINARY:
		v.Offsets, v.Bytes = arrow.Int32Traits.CastFromBytes(values)[:rows+1], buffers[2].Bytes()
		v.Bytes = v.Bytes[:v.Offsets[rows]]
	case arrow.BOOL:
		v.Ints = arrow.Int64Traits.CastFromBytes(arena.Allocate(8 * rows))[:rows]
		unpackBits(v.Ints, values)
	case arrow.INT32, arrow.DATE32:
		v.Ints = arrow.Int64Traits.CastFromBytes(arena.Allocate(8 * rows))[:rows]
		convert(v.Ints, arrow.Int32Traits.CastFromBytes(values)[:rows])
	default:
		v.Ints = arrow.Int64Traits.CastFromBytes(values)[:rows]
	}
}

// convert goes eight values at a time, as the compiler does not unroll loops.
func convert[To, From int32 | int64](to []To, from []From) {
	i := 0
	for ; i+8 <= len(from); i += 8 {
		t, f := (*[8]To)(to[i:]), (*[8]From)(from[i:])
		t[0], t[1], t[2], t[3] = To(f[0]), To(f[1]), To(f[2]), To(f[3])
		t[4], t[5], t[6], t[7] = To(f[4]), To(f[5]), To(f[6]), To(f[7])
	}
	for ; i < len(from); i++ {
		to[i] = To(from[i])
	}
}

func packBits(bitmap []byte, bools []int64) []byte {
	for i := range bitmap {
		var bits byte
		for k, x := range bools[8*i : min(8*i+8, len(bools))] {
			bits |= byte(x) << (k & 7)
		}
		bitmap[i] = bits
	}
	return bitmap
}

func unpackBits(bools []int64, bitmap []byte) {
	for i := range bools {
		bools[i] = int64(bitmap[i>>3] >> (i & 7) & 1)
	}
}
