package reader

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/starload/starload/reader/value"
	"github.com/starload/starload/table"
)

// A kernel appends the cells from row on for as long as they have their type's
// canonical spelling, and returns the row at which it stopped. It may read up to
// scan.Slack bytes past a cell, which is why kernels go without bounds checks.
type kernel func(c *cells, v *table.Vector, row, rows int) int

// kernel returns the fast path for cells of the given form, or nil if there is none.
func (r *rule) kernel(f form) kernel {
	if r.Type.Kind == table.Text {
		return newTextKernel(r.nulls, r.Type.Length).run
	}
	for _, word := range r.nulls {
		if new(value.Parser).Append(table.NewVector(r.Type), []byte(word)) == nil {
			return nil // it would take the word for a value
		}
	}
	if r.parser.Layout != nil && f == plain || r.parser.Zone != nil && f != instant {
		return nil
	}
	switch r.Type.Kind {
	case table.Int:
		return exactKernel{precision: table.NarrowPrecision}.run
	case table.Decimal:
		if r.Type.Scale <= 8 {
			return exactKernel{min(r.Type.Precision, table.NarrowPrecision), r.Type.Scale, r.point(f)}.run
		}
	case table.Float:
		return floatKernel{r.point(f)}.run
	case table.Bool:
		return boolKernel
	case table.Date:
		return dateKernel
	case table.Timestamp:
		return timestampKernel
	}
	return nil
}

// span returns where a row's cell starts and its length, without any quotes.
func (c *cells) span(row int) (unsafe.Pointer, int) {
	ends := (*[2]uint32)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.ends)), row*c.stride*4))
	start := ends[0] + 1
	p, n := unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.data)), start), int(ends[1]-c.cut-start)
	if *(*byte)(p) == c.quote {
		return unsafe.Add(p, 1), n - 2
	}
	return p, n
}

func byteAt(p unsafe.Pointer, i int) byte { return *(*byte)(unsafe.Add(p, i)) }

func wordAt(p unsafe.Pointer, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(p, i))[:])
}

const asciiZeros = 0x3030303030303030

// digitsAt returns the 1 to 8 bytes at p+i as digit values, after leading zeros.
func digitsAt(p unsafe.Pointer, i, n int) uint64 {
	return (wordAt(p, i) ^ asciiZeros) << (uint(64-8*n) & 63)
}

// overNine is not 0 if a byte of w is no digit value.
func overNine(w uint64) uint64 { return (w + 0x7676767676767676 | w) & 0x8080808080808080 }

// pairs turns eight digit values into four numbers below 100, 16 bits apart.
func pairs(w uint64) uint64 { return (w * 2561 >> 8) & 0x00ff00ff00ff00ff }

// number turns eight digit values into one.
func number(w uint64) uint64 {
	return ((pairs(w) * 6553601 >> 16) & 0x0000ffff0000ffff) * 42949672960001 >> 32
}

// textKernel copies text that needs no trimming.
type textKernel struct {
	stops   uint64 // a bit for each length, modulo 64, that a NULL can have
	longest int
}

func newTextKernel(nulls []string, length int) textKernel {
	k := textKernel{stops: 1, longest: cmp.Or(length, math.MaxInt)}
	for _, word := range nulls {
		k.stops |= 1 << (len(word) & 63)
	}
	return k
}

// shortText is copied whatever a cell's length, which beats a call to memmove.
const shortText = 32

func (k textKernel) run(c *cells, v *table.Vector, row, rows int) int {
	for {
		v.Bytes = slices.Grow(v.Bytes, 2*shortText)
		if row = k.runShort(c, v, row, rows); row == rows {
			return row
		}
		p, n := c.span(row)
		if k.declines(p, n) {
			return row
		}
		v.AppendBytes(unsafe.Slice((*byte)(p), n))
		row++
	}
}

func (k textKernel) declines(p unsafe.Pointer, n int) bool {
	return k.stops>>(n&63)&1 != 0 || n > k.longest || byteAt(p, 0) == ' ' || byteAt(p, 0) == tagged || byteAt(p, n-1) == ' '
}

// runShort makes no calls, so that its variables stay in registers.
func (k textKernel) runShort(c *cells, v *table.Vector, row, rows int) int {
	offsets, out, size := v.Offsets[:rows+1], unsafe.Pointer(unsafe.SliceData(v.Bytes)), len(v.Bytes)
	for ; row < rows && size+shortText <= cap(v.Bytes); row++ {
		p, n := c.span(row)
		if n > shortText || k.declines(p, n) {
			break
		}
		*(*[16]byte)(unsafe.Add(out, size)) = *(*[16]byte)(p)
		*(*[16]byte)(unsafe.Add(out, size+16)) = *(*[16]byte)(unsafe.Add(p, 16))
		size += n
		offsets[row+1] = int32(size)
	}
	v.Offsets, v.Bytes = offsets[:row+1], v.Bytes[:size]
	return row
}

// exactKernel reads ints, and decimals that have all their places.
type exactKernel struct {
	precision, scale int
	point            byte
}

func (k exactKernel) run(c *cells, v *table.Vector, row, rows int) int {
	scale, point := k.scale, k.point
	most, unit, tail := uint(min(k.precision-scale, 16)), uint64(math.Pow10(scale)), scale+min(scale, 1)
	wide := len(v.Offsets) > 0
	out := table.Resize(v.Ints, rows)
	first := row
	for ; row < rows; row++ {
		p, n := c.span(row)
		var sign int64
		if byteAt(p, 0) == '-' {
			sign = -1
		}
		p, n = unsafe.Add(p, -sign), n+int(sign)-tail
		if uint(n-1) >= most || byteAt(p, 0) == '0' && n > 1 {
			break
		}
		var x, wrong uint64
		if n <= 8 {
			w := digitsAt(p, 0, n)
			x, wrong = number(w), overNine(w)
		} else {
			high, low := digitsAt(p, 0, n-8), digitsAt(p, n-8, 8)
			x, wrong = number(high)*1e8+number(low), overNine(high)|overNine(low)
		}
		if scale > 0 {
			w := digitsAt(p, n+1, scale)
			x, wrong = x*unit+number(w), wrong|overNine(w)|uint64(byteAt(p, n)^point)
		}
		if wrong != 0 || x == 0 && sign != 0 {
			break
		}
		out[row] = int64(x) ^ sign - sign
	}
	if v.Ints = out[:row]; wide {
		for _, x := range out[first:row] {
			v.Bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(v.Bytes, uint64(x>>63)), uint64(x))
			v.EndValue()
		}
		v.Ints = out[:0]
	}
	return row
}

// floatKernel reads up to 15 digits, which one exact division turns into the nearest float.
type floatKernel struct{ point byte }

func (k floatKernel) run(c *cells, v *table.Vector, row, rows int) int {
	out := v.Ints[:rows]
	for ; row < rows; row++ {
		p, n := c.span(row)
		text := unsafe.Slice((*byte)(p), n)
		negative := len(text) > 0 && text[0] == '-'
		if negative {
			text = text[1:]
		}
		var x int64
		digits, whole := 0, len(text)
		for i, b := range text {
			if b-'0' <= 9 {
				x, digits = x*10+int64(b-'0'), digits+1
			} else if b == k.point {
				whole = i
			}
		}
		places := max(len(text)-whole-1, 0)
		if whole == 0 || digits > 15 || digits != whole+places || text[0] == '0' && whole > 1 ||
			whole < len(text) && (places == 0 || text[len(text)-1] == '0') {
			break
		}
		f := float64(x) / math.Pow10(places)
		if f < 1e-6 && (x != 0 || negative) {
			break
		}
		if negative {
			f = -f
		}
		out[row] = int64(math.Float64bits(f))
	}
	v.Ints = out[:row]
	return row
}

func boolKernel(c *cells, v *table.Vector, row, rows int) int {
	// Each word is shifted to the top of 64 bits, and looked up by its length.
	words := [2]uint64{0x65736c6166 << 24, 0x65757274 << 32}
	out := v.Ints[:rows]
	for ; row < rows; row++ {
		p, n := c.span(row)
		truth := uint(len("false") - n)
		if truth > 1 || wordAt(p, 0)<<(uint(64-8*n)&63) != words[truth] {
			break
		}
		out[row] = int64(truth)
	}
	v.Ints = out[:row]
	return row
}

// monthLengths has 28 for February, and 0 for numbers that are no month.
var monthLengths = [256]uint8{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// isoDate reads 2027-01-02.
func isoDate(p unsafe.Pointer) (days int64, ok bool) {
	const dashes, pattern = 0xff0000ff00000000, 0x2d30302d30303030
	head := wordAt(p, 0) ^ pattern
	w := head&0xffffffff | head>>8&0xffff00000000 | (wordAt(p, 8)^asciiZeros)<<48
	two := pairs(w)
	year, month, day := int(uint8(two))*100+int(uint8(two>>16)), uint8(two>>32), uint8(two>>48)
	if overNine(w)|head&dashes != 0 || year == 0 ||
		day-1 >= monthLengths[month] && (month != 2 || int(day) != value.DaysIn(year, 2)) {
		return 0, false
	}
	return table.Days(year, int(month), int(day)), true
}

func dateKernel(c *cells, v *table.Vector, row, rows int) int {
	out := v.Ints[:rows]
	for ; row < rows; row++ {
		p, n := c.span(row)
		days, ok := isoDate(p)
		if !ok || n != len("2027-01-02") {
			break
		}
		out[row] = days
	}
	v.Ints = out[:row]
	return row
}

func timestampKernel(c *cells, v *table.Vector, row, rows int) int {
	const colons, pattern = 0x0000ff0000ff0000, 0x30303a30303a3030
	out := v.Ints[:rows]
	for ; row < rows; row++ {
		p, n := c.span(row)
		days, ok := isoDate(p)
		w := wordAt(p, 11) ^ pattern
		two := w * 2561 >> 8
		hour, minute, second := uint8(two), uint8(two>>24), uint8(two>>48)
		if !ok || n != len("2027-01-02 03:04:05") || byteAt(p, 10) != ' ' || overNine(w)|w&colons != 0 ||
			hour > 23 || minute > 59 || second > 59 {
			break
		}
		out[row] = (days*86400 + int64(hour)*3600 + int64(minute)*60 + int64(second)) * table.MicrosPerSecond
	}
	v.Ints = out[:row]
	return row
}
