package table

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"
)

// Unpack moves the first cell of each row to the end of v. Absent and Unknown become NULL,
// and it reports whether there were any.
func (v *Vector) Unpack(rows []Row) (marked bool) {
	for tile := range slices.Chunk(rows, Tile) {
		marked = v.unpackTile(tile) || marked
	}
	return marked
}

func (v *Vector) unpackTile(rows []Row) (marked bool) {
	start, isBytes := v.Len(), len(v.Offsets) > 0
	if isBytes {
		v.Offsets = Resize(v.Offsets, start+1+len(rows))
	} else {
		v.Ints = Resize(v.Ints, start+len(rows))
	}
	var tags [Tile]byte
	for i := 0; i < len(rows); i++ {
		if isBytes {
			i += v.unpackShort(rows[i:], v.Offsets[start+i+1:], tags[i:])
		} else {
			i += unpackInts(rows[i:], v.Ints[start+i:], tags[i:])
		}
		if i == len(rows) {
			break
		}
		var cell Cell
		cell, rows[i] = rows[i].Next()
		if tags[i] = cell[0]; isBytes {
			v.Bytes = append(v.Bytes, cell.Bytes()...)
			v.Offsets[start+i+1] = int32(len(v.Bytes))
		} else {
			v.Ints[start+i] = cell.Int()
		}
	}
	has := func(tag byte) bool { return bytes.IndexByte(tags[:len(rows)], tag) >= 0 }
	if marked = has(tagAbsent) || has(tagUnknown); marked || len(v.Nulls) > 0 || has(tagNull) {
		had := len(v.Nulls)
		v.Nulls = Resize(v.Nulls, start+len(rows))
		clear(v.Nulls[had:start])
		for i, nulls := 0, v.Nulls[start:]; i < len(nulls); i++ {
			nulls[i] = tags[i] < tagLength
		}
	}
	return marked
}

// unpackInts goes on while rows have room behind them, and returns how many it took. It stays
// a call and makes none, so that its variables stay in registers.
//
//go:noinline
func unpackInts(rows []Row, out []int64, tags []byte) int {
	out, tags = out[:len(rows)], tags[:len(rows)]
	for i, row := range rows {
		size := max(uint(row[0]), tagLength) - tagLength
		if size > 8 || cap(row) <= 9 {
			return i
		}
		u := binary.LittleEndian.Uint64(row[1:9]) & lowBytes[size]
		out[i], tags[i], rows[i] = int64(u>>1)^-int64(u&1), row[0], row[size+1:]
	}
	return len(rows)
}

var lowBytes = [9]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// unpackShort is unpackInts for short bytes.
func (v *Vector) unpackShort(rows []Row, ends []int32, tags []byte) (taken int) {
	data := slices.Grow(v.Bytes, overrun*len(rows))
	base, used := unsafe.Pointer(unsafe.SliceData(data)), len(data)
	for ends, tags = ends[:len(rows)], tags[:len(rows)]; taken < len(rows); taken++ {
		row := rows[taken]
		size := max(uint(row[0]), tagLength) - tagLength
		if size > overrun || cap(row) <= overrun+1 {
			break
		}
		*(*[16]byte)(unsafe.Add(base, used)) = [16]byte(row[1:17])
		*(*[16]byte)(unsafe.Add(base, used+16)) = [16]byte(row[17:33])
		used += int(size)
		ends[taken], tags[taken], rows[taken] = int32(used), row[0], row[size+1:]
	}
	v.Bytes = data[:used]
	return taken
}
