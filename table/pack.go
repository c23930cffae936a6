package table

import (
	"encoding/binary"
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
	values := v.Ints[start : start+len(ends)]
	for i, end := range ends {
		u, size := zigzag(values[i])
		cell := (*[9]byte)(unsafe.Add(base, end))
		cell[0] = byte(tagLength + size)
		binary.LittleEndian.PutUint64(cell[1:], u)
		ends[i] = end + int32(size+1)
	}
	p.markNulls(v, start, ends)
}

func (p *Packer) packBytes(v *Vector, start int, ends []int32) {
	for i := 0; i < len(ends); i++ {
		if i += p.packShort(v.Bytes, v.Offsets[start+i:], ends[i:]); i < len(ends) {
			ends[i] = int32(len(Row(p.buffer[:ends[i]]).AppendBytes(v.At(start + i))))
		}
	}
	p.markNulls(v, start, ends)
}

// packShort goes on while values are short, and returns how many it packed. It makes no
// calls, so its variables stay in registers.
func (p *Packer) packShort(data []byte, offsets, ends []int32) int {
	base, source := unsafe.Pointer(unsafe.SliceData(p.buffer)), unsafe.Pointer(unsafe.SliceData(data))
	from, lastSafe := int(offsets[0]), cap(data)-overrun
	// The second half is not copied without need, unless that need would be hard to predict.
	half := 16
	if offsets = offsets[1 : 1+len(ends)]; int(offsets[len(ends)-1])-from > 12*len(ends) {
		half = -1
	}
	for i, end := range ends {
		size := int(offsets[i]) - from
		if size > overrun || from > lastSafe {
			return i
		}
		cell := unsafe.Add(base, end)
		*(*byte)(cell) = byte(tagLength + size)
		*(*[16]byte)(unsafe.Add(cell, 1)) = *(*[16]byte)(unsafe.Add(source, from))
		if size > half {
			*(*[16]byte)(unsafe.Add(cell, 17)) = *(*[16]byte)(unsafe.Add(source, from+16))
		}
		ends[i], from = end+int32(size)+1, from+size
	}
	return len(ends)
}

// markNulls relies on a NULL's 0 or empty value having been packed as a lone tag. So as not to
// branch, it writes behind the other rows.
func (p *Packer) markNulls(v *Vector, start int, ends []int32) {
	if len(v.Nulls) == 0 {
		return
	}
	buffer := p.buffer
	for i, null := range v.Nulls[start : start+len(ends)] {
		var back int32
		if null {
			back = 1
		}
		buffer[ends[i]-back] = tagNull
	}
}
