package engine

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/table"
)

// digest is a hash of rows that does not depend on their order.
type digest struct{ Rows, Sum uint64 }

func (d *digest) add(other digest) { *d = digest{d.Rows + other.Rows, d.Sum + other.Sum} }

// scramble is the folded multiplication that xxh3 mixes with.
func scramble(x uint64) uint64 {
	high, low := bits.Mul64(x^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
	return high ^ low
}

// digestOf hashes a column at a time, which is several times as fast as packing the rows.
func digestOf(columns []*table.Vector, rows int) digest {
	d := digest{Rows: uint64(rows)}
	for start := 0; start < rows; start += table.Tile {
		var tile [table.Tile]uint64
		hashes := tile[:min(table.Tile, rows-start)]
		for _, v := range columns {
			mixColumn(hashes, v, start)
		}
		for _, hash := range hashes {
			d.Sum += scramble(hash)
		}
	}
	return d
}

func mixColumn(hashes []uint64, v *table.Vector, start int) {
	switch {
	case v == nil:
		for i := range hashes {
			hashes[i] = scramble(^scramble(^hashes[i]))
		}
		return
	case len(v.Offsets) > 0:
		for i := range hashes {
			hashes[i] = scramble(hashes[i] ^ xxh3.Hash(v.At(start+i)))
		}
	default:
		for i, x := range v.Ints[start : start+len(hashes)] {
			hashes[i] = scramble(hashes[i] ^ uint64(x))
		}
	}
	for i := 0; i < len(hashes) && len(v.Nulls) > 0; i++ {
		if v.Nulls[start+i] {
			hashes[i] = scramble(^hashes[i])
		}
	}
}
