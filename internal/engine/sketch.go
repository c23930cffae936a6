package engine

import (
	"github.com/zeebo/xxh3"

	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/table"
)

// sketch mostly tells whether two sets of facts hold the same rows, at a fraction of the cost of a
// digest, so that neither need be read.
type sketch struct {
	Columns uint64 `json:"c"` // a hash of their names and types
	Numbers uint64 `json:"n"` // a sum of the values that are not text; if it differs, so do the rows
	Blocks  uint64 `json:"b"` // a sum of hashes of whole blocks; if it is equal, so are the rows
}

func newSketch(columns table.Schema) sketch { return sketch{Columns: xxh3.HashString(sumOf(columns))} }

func (s *sketch) add(other sketch) {
	s.Numbers, s.Blocks = s.Numbers+other.Numbers, s.Blocks+other.Blocks
}

// sketchOf takes a block's columns, of which a nil one is all NULL.
func sketchOf(columns []*table.Vector) (s sketch) {
	for _, v := range columns {
		if s.Numbers *= 0x9e3779b97f4a7c15; v == nil { // each column has a weight of its own
			s.Blocks = scramble(s.Blocks)
			continue
		}
		if len(v.Offsets) == 0 {
			s.Numbers += uint64(sum(v.Ints))
		}
		for _, part := range [...][]byte{memory.Bytes(v.Ints), memory.Bytes(v.Offsets), v.Bytes, memory.Bytes(v.Nulls)} {
			s.Blocks = scramble(s.Blocks ^ xxh3.Hash(part))
		}
	}
	return s
}

func sum(values []int64) (total int64) {
	for ; len(values) >= 4; values = values[4:] {
		total += values[0] + values[1] + values[2] + values[3]
	}
	for _, x := range values {
		total += x
	}
	return total
}

// compareSketches reports whether two lists of units hold the same rows in some columns, if that can be told.
func compareSketches(columns table.Schema, a, b []*unit) (same, known bool) {
	totals := [2]sketch{newSketch(columns), newSketch(columns)}
	for side, units := range [][]*unit{a, b} {
		for _, u := range units {
			if u.Sketch.Columns != totals[side].Columns {
				return false, false
			}
			totals[side].add(u.Sketch)
		}
	}
	same = totals[0] == totals[1]
	return same, same || totals[0].Numbers != totals[1].Numbers
}
