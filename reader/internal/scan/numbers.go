package scan

import (
	"encoding/binary"
	"unsafe"
)

// Column is where the cells of one column lie. Cell i is after the position Ends[i*Stride],
// up to the next position less Cut bytes. There must be Slack bytes of room after the text.
type Column struct {
	Text   []byte
	Ends   []uint32
	Stride int
	Cut    uint32
}

// NumberShape is how short numbers are spelled. The assembly relies on its layout.
type NumberShape struct {
	tail, most uint64 // bytes from the point on, and the most digits before it

	// A cell is loaded to the top of a word. The point is checked, and the digits before it move up.
	point, limits, wholeMask uint64
}

const asciiZeros = 0x3030303030303030

// NewNumberShape describes the numbers of up to eight bytes that have no sign and no leading
// zero, and scale digits after a point, or no point.
func NewNumberShape(precision, scale int, point byte) *NumberShape {
	s := &NumberShape{limits: 0x0909090909090909}
	if scale > 6 {
		return s
	}
	if scale > 0 {
		s.tail = uint64(scale) + 1
		at := 8 * (8 - s.tail)
		s.point, s.limits, s.wholeMask = uint64(point^'0')<<at, s.limits&^(0xff<<at), 1<<at-1
	}
	s.most = min(uint64(precision-scale), 8-s.tail)
	return s
}

// Numbers reads cells, unscaled, for as long as they have a shape, and returns how many it read.
func Numbers(c Column, s *NumberShape, out []int64) int {
	n := manyNumbers(c, s, out)
	if n < len(out) {
		c.Ends = c.Ends[n*c.Stride:]
		n += numbersGo(c, s, out[n:])
	}
	return n
}

func numbersGo(c Column, s *NumberShape, out []int64) int {
	const highBits = 0x8080808080808080
	text, ends := unsafe.Pointer(unsafe.SliceData(c.Text)), unsafe.Pointer(unsafe.SliceData(c.Ends))
	tail, most, point, excess, wholeMask := s.tail, s.most, s.point, 0x7f7f7f7f7f7f7f7f-s.limits, s.wholeMask
	for i := range out {
		bounds := (*[2]uint32)(unsafe.Add(ends, 4*i*c.Stride))
		start := bounds[0] + 1
		n := uint64(bounds[1] - c.Cut - start)
		first := binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(text, start))[:]) ^ asciiZeros
		w := first<<((64-8*n)&63) ^ point
		more := n - tail - 1 // digits before the point, after the first
		if leadingZero := first&0xff<<3 < more; more >= most || (w+excess|w)&highBits != 0 || leadingZero {
			return i
		}
		out[i] = int64(Digits(w + w&wholeMask*0xff))
	}
	return len(out)
}

// Digits turns the eight digit values in a word, first digit lowest, into a number.
func Digits(w uint64) uint64 {
	pairs := (w * 2561 >> 8) & 0x00ff00ff00ff00ff
	return ((pairs * 6553601 >> 16) & 0x0000ffff0000ffff) * 42949672960001 >> 32
}
