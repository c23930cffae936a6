package table

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// Tile is the number of rows to pack or unpack at once, so that they stay in the L1 cache.
const Tile = 128

// overrun is how far a copy may write past a value. Moving a fixed 32 bytes is
// several times as fast as a call to copy.
const overrun = 32

// Packer turns vectors into rows, a column at a time.
type Packer struct {
	buffer       []byte
	starts, ends [Tile]int32
}

// Pack packs up to Tile rows from start, and returns how many. A nil vector gives Absent.
func (p *Packer) Pack(columns []*Vector, start, rows int) int {
	n := min(Tile, rows-start)
	p.reserve(columns, start, n)
	ends := p.ends[:n]
	for _, v := range columns {
		switch {
		case v == nil:
			for i, end := range ends {
				p.buffer[end] = tagAbsent
				ends[i]++
			}
		case len(v.Offsets) > 0:
			p.packBytes(v, start, ends)
		default:
			p.packInts(v, start, ends)
		}
	}
	return n
}

// Row returns row i of the tile, valid until the next Pack.
func (p *Packer) Row(i int) Row { return p.buffer[p.starts[i]:p.ends[i]] }

// reserve gives each row room for its longest possible packing.
func (p *Packer) reserve(columns []*Vector, start, n int) {
	const longestHead = 9
	stride := int32(len(columns)*longestHead + overrun)
	starts := p.starts[:n]
	for i := range starts {
		starts[i] = int32(i) * stride
	}
	size := int32(n) * stride
	for _, v := range columns {
		if v != nil && len(v.Offsets) > 0 {
			offsets := v.Offsets[start : start+n]
			base := offsets[0]
			for i, offset := range offsets {
				starts[i] += offset - base
			}
			size += v.Offsets[start+n] - base
		}
	}
	p.buffer = Resize(p.buffer, int(size))
	p.ends = p.starts
}

func (p *Packer) packInts(v *Vector, start int, ends []int32) {
	base := unsafe.Pointer(unsafe.SliceData(p.buffer))
	for i, x := range v.Ints[start : start+len(ends)] {
		u, size := zigzag(x)
		cell := (*[9]byte)(unsafe.Add(base, ends[i]))
		cell[0] = byte(tagLength + size)
		binary.LittleEndian.PutUint64(cell[1:], u)
		ends[i] += int32(size + 1)
	}
	p.markNulls(v, start, ends)
}

func (p *Packer) packBytes(v *Vector, start int, ends []int32) {
	base, source := unsafe.Pointer(unsafe.SliceData(p.buffer)), unsafe.Pointer(unsafe.SliceData(v.Bytes))
	lastSafe := int32(cap(v.Bytes) - overrun)
	from := v.Offsets[start]
	for i, to := range v.Offsets[start+1 : start+1+len(ends)] {
		if size := to - from; size <= overrun && from <= lastSafe {
			cell := unsafe.Add(base, ends[i])
			*(*byte)(cell) = byte(tagLength + size)
			*(*[16]byte)(unsafe.Add(cell, 1)) = *(*[16]byte)(unsafe.Add(source, from))
			*(*[16]byte)(unsafe.Add(cell, 17)) = *(*[16]byte)(unsafe.Add(source, from+16))
			ends[i] += size + 1
		} else {
			ends[i] = int32(len(Row(p.buffer[:ends[i]]).AppendBytes(v.Bytes[from:to])))
		}
		from = to
	}
	p.markNulls(v, start, ends)
}

// markNulls relies on a NULL's 0 or empty value having been packed as a lone tag.
func (p *Packer) markNulls(v *Vector, start int, ends []int32) {
	if len(v.Nulls) == 0 {
		return
	}
	for i, null := range v.Nulls[start : start+len(ends)] {
		if null {
			p.buffer[ends[i]-1] = tagNull
		}
	}
}

// Unpack moves the first cell of each row to the end of v. Absent and Unknown become NULL,
// and it reports whether there were any.
func (v *Vector) Unpack(rows []Row) (marked bool) {
	start := v.Len()
	isBytes := len(v.Offsets) > 0
	if isBytes {
		v.Offsets = Resize(v.Offsets, start+1+len(rows))
	} else {
		v.Ints = Resize(v.Ints, start+len(rows))
	}
	if len(v.Nulls) > 0 {
		v.Nulls = Resize(v.Nulls, start+len(rows))
		clear(v.Nulls[start:])
	}
	for i := 0; i < len(rows); i++ {
		if isBytes {
			i += v.unpackShort(rows[i:], v.Offsets[start+i+1:])
		} else {
			i += unpackInts(rows[i:], v.Ints[start+i:])
		}
		if i == len(rows) {
			break
		}
		var cell Cell
		if cell, rows[i] = rows[i].Next(); !cell.HasValue() {
			v.MarkNull(start + i)
			marked = marked || cell[0] != tagNull
		}
		if isBytes {
			v.Bytes = append(v.Bytes, cell.Bytes()...)
			v.Offsets[start+i+1] = int32(len(v.Bytes))
		} else {
			v.Ints[start+i] = cell.Int()
		}
	}
	return marked
}

// unpackInts goes on while cells have a value and room behind them, and returns how many it
// took. It makes no calls, so its variables stay in registers.
func unpackInts(rows []Row, out []int64) int {
	out = out[:len(rows)]
	for i, row := range rows {
		size := uint(row[0]) - tagLength
		if size > 8 || cap(row) <= 9 {
			return i
		}
		u := binary.LittleEndian.Uint64(row[1:9]) & lowBytes[size]
		out[i], rows[i] = int64(u>>1)^-int64(u&1), row[size+1:]
	}
	return len(rows)
}

var lowBytes = [9]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// unpackShort is unpackInts for bytes.
func (v *Vector) unpackShort(rows []Row, ends []int32) (taken int) {
	data := slices.Grow(v.Bytes, overrun*len(rows))
	base, used := unsafe.Pointer(unsafe.SliceData(data)), len(data)
	for ends = ends[:len(rows)]; taken < len(rows); taken++ {
		row := rows[taken]
		size := uint(row[0]) - tagLength
		if size > overrun || cap(row) <= overrun+1 {
			break
		}
		*(*[16]byte)(unsafe.Add(base, used)) = [16]byte(row[1:17])
		*(*[16]byte)(unsafe.Add(base, used+16)) = [16]byte(row[17:33])
		used += int(size)
		ends[taken], rows[taken] = int32(used), row[size+1:]
	}
	v.Bytes = data[:used]
	return taken
}
