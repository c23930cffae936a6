package expr

import (
	"encoding/binary"
	"math/bits"

	"github.com/starload/starload/table"
)

// loop computes all the rows of a node from int64 arguments, NULL or not, with no call for
// each row. It gives up if a value is out of the ordinary; the rows are then done one by one.
type loop func(f *frame, out []int64) (ok bool)

func (n *node) withLoop(l loop) *node {
	n.loop = l
	return n
}

// runLoop reports whether the node's loop gave the result. A wide decimal is left as
// int64, which the next loop can use as it is.
func (f *frame) runLoop() bool {
	if f.node.loop == nil {
		return false
	}
	for _, arg := range f.args {
		if len(arg.Offsets) > 0 {
			return false
		}
	}
	out := table.Resize(f.Ints, f.in.Rows)
	if f.Ints = out[:0]; !f.node.loop(f, out) {
		return false
	}
	f.Ints, f.Offsets = out, f.Offsets[:0]
	f.zeroNulls()
	return true
}

func (f *frame) zeroNulls() {
	for i, null := range f.Nulls {
		f.Ints[i] &= truth(null) - 1
	}
}

// widen gives a wide decimal that a loop computed its proper form.
func (f *frame) widen() {
	if !f.Type.IsBytes() || len(f.Offsets) > 0 {
		return
	}
	f.Offsets = append(f.Offsets, 0)
	for i, x := range f.Ints {
		if !f.IsNull(i) {
			f.Bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(f.Bytes, uint64(x>>63)), uint64(x))
		}
		f.Offsets = append(f.Offsets, int32(len(f.Bytes)))
	}
	f.Ints = f.Ints[:0]
}

// spread has a bit set for each bit that x needs, sign aside.
func spread(x int64) uint64 { return uint64(x ^ x>>63) }

// productFits reports whether two such products can be added without overflow.
func productFits(a, b uint64) bool { return bits.Len64(a)+bits.Len64(b) <= 61 }

func sumLoop(f *frame, out []int64) bool        { return combine(f, out, 1) }
func differenceLoop(f *frame, out []int64) bool { return combine(f, out, -1) }

// combine adds the second argument, with a sign, to the first, at the greater of their scales.
func combine(f *frame, out []int64, sign int64) bool {
	a, b := f.args[0], f.args[1]
	scale := max(a.Type.Scale, b.Type.Scale)
	if scale >= intDigits {
		return false
	}
	unitA, unitB := powersOfTen[scale-a.Type.Scale], sign*powersOfTen[scale-b.Type.Scale]
	if a.rowMask == 0 {
		a, b, unitA, unitB = b, a, unitB, unitA
	}
	seen := spread(b.Ints[0])
	switch {
	case a.rowMask == 0:
		return false
	case b.rowMask == 0:
		addend := b.Ints[0] * unitB
		for i, x := range a.Ints[:len(out)] {
			out[i], seen = x*unitA+addend, seen|spread(x)
		}
	default:
		ys := b.Ints[:len(out)]
		for i, x := range a.Ints[:len(out)] {
			out[i], seen = x*unitA+ys[i]*unitB, seen|spread(x)|spread(ys[i])
		}
	}
	return productFits(seen, spread(unitA)|spread(unitB))
}

func productLoop(f *frame, out []int64) bool {
	a, b := f.args[0], f.args[1]
	if a.rowMask == 0 {
		a, b = b, a
	}
	seenA, seenB := uint64(0), spread(b.Ints[0])
	switch {
	case a.rowMask == 0:
		return false
	case b.rowMask == 0:
		factor := b.Ints[0]
		for i, x := range a.Ints[:len(out)] {
			out[i], seenA = x*factor, seenA|spread(x)
		}
	default:
		ys := b.Ints[:len(out)]
		for i, x := range a.Ints[:len(out)] {
			out[i], seenA, seenB = x*ys[i], seenA|spread(x), seenB|spread(ys[i])
		}
	}
	return productFits(seenA, seenB)
}

var intLoops = map[string]loop{"+": sumLoop, "-": differenceLoop, "*": productLoop}

// outcomes is a comparison's result for less, equal and greater.
type outcomes [3]int64

func (o outcomes) loop(f *frame, out []int64) bool {
	ok := differenceLoop(f, out)
	for i, difference := range out {
		out[i] = o[truth(difference >= 0)+truth(difference > 0)]
	}
	return ok
}

// rescaleLoop rounds an int or decimal to a scale, where it must lie from least to most.
func rescaleLoop(scale int, least, most int64) loop {
	return func(f *frame, out []int64) bool {
		value := f.args[0]
		if value.Type.Kind == table.Float {
			return false
		}
		xs, mask, places := value.Ints, value.rowMask, scale-value.Type.Scale
		for i := range out {
			x, ok := xs[i&mask], true
			if places != 0 {
				x, ok = shift(x, places)
			}
			if out[i] = x; !ok || x < least || x > most {
				return false
			}
		}
		return true
	}
}
