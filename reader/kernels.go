package reader

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/starload/starload/reader/internal/scan"
	"github.com/starload/starload/table"
)

// A kernel appends the cells from row on for as long as they have their type's
// canonical spelling, and returns the row at which it stopped. It may read up to
// scan.Slack bytes past a cell, which is why kernels go without bounds checks.
type kernel func(c *cells, v *table.Vector, row, rows int) int

// takesNullWords reports whether a kernel might take one of the rule's nulls for a value.
func (r *rule) takesNullWords() bool {
	return slices.ContainsFunc(r.nulls, func(word string) bool {
		v := table.NewVector(r.Type)
		return ParseValue(word, v) == nil || r.parser.Append(v, []byte(word)) == nil
	})
}

// kernel returns the fast path for cells of the given form, or nil if there is none.
func (r *rule) kernel(f form) kernel {
	if r.Type.Kind == table.Text {
		return newTextKernel(r.nulls, r.Type.Length).run
	}
	if r.takesNullWords() || r.parser.Layout != nil && f == plain || r.parser.Zone != nil && f != instant {
		return nil
	}
	switch r.Type.Kind {
	case table.Int:
		return newExactKernel(table.NarrowPrecision, 0, 0).run
	case table.Decimal:
		if r.Type.Scale <= 8 {
			return newExactKernel(min(r.Type.Precision, table.NarrowPrecision), r.Type.Scale, r.point(f)).run
		}
	case table.Float:
		return floatKernel{r.point(f)}.run
	case table.Bool:
		return boolKernel
	case table.Date:
		return withHeadStart(false, dateKernel)
	case table.Timestamp:
		return withHeadStart(true, timestampKernel)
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

func (c *cells) from(row int) scan.Column {
	return scan.Column{Text: c.data, Ends: c.ends[row*c.stride:], Stride: c.stride, Cut: c.cut}
}

func (c *cells) text(row int) []byte {
	p, n := c.span(row)
	return unsafe.Slice((*byte)(p), n)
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

// textKernel copies text that needs no trimming.
type textKernel struct {
	nulls   []string
	longest int
	short   scan.TextShape
}

func newTextKernel(nulls []string, length int) *textKernel {
	k := &textKernel{nulls: nulls, longest: cmp.Or(length, math.MaxInt)}
	for n := range k.short.OddLengths {
		if n == 0 || n > k.longest || slices.ContainsFunc(nulls, func(word string) bool { return len(word) == n }) {
			k.short.OddLengths[n] = 1
		}
	}
	k.short.OddStarts[' '], k.short.OddStarts[tagged] = 1, 1
	return k
}

func (k *textKernel) run(c *cells, v *table.Vector, row, rows int) int {
	for row < rows {
		v.Bytes = slices.Grow(v.Bytes, 16*scan.ShortText)
		stop := min(rows, row+(cap(v.Bytes)-len(v.Bytes))/scan.ShortText)
		row += scan.Texts(c.from(row), &k.short, c.quote, v.Bytes, v.Offsets[row+1:stop+1])
		v.Offsets = v.Offsets[:row+1]
		if v.Bytes = v.Bytes[:v.Offsets[row]]; row == stop {
			continue
		}
		text := c.text(row)
		if len(text) == 0 || len(text) > k.longest || text[0] == tagged || isPadded(text) || isListed(text, k.nulls) {
			break
		}
		v.AppendBytes(text)
		row++
	}
	return row
}

// exactKernel reads ints, and decimals that have all their places.
type exactKernel struct {
	precision, scale int
	point            byte
	short            *scan.NumberShape
}

func newExactKernel(precision, scale int, point byte) exactKernel {
	return exactKernel{precision, scale, point, scan.NewNumberShape(precision, scale, point)}
}

func (k exactKernel) run(c *cells, v *table.Vector, row, rows int) int {
	scale, point := k.scale, k.point
	most, unit, tail := uint(min(k.precision-scale, 16)), uint64(math.Pow10(scale)), scale+min(scale, 1)
	wide := len(v.Offsets) > 0
	out := table.Resize(v.Ints, rows)
	first := row
	for retry := row; row < rows; row++ {
		if row >= retry {
			if row += scan.Numbers(c.from(row), k.short, out[row:]); row == rows {
				break
			}
			retry = row + 32 // one cell that is not short is seldom alone
		}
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
			x, wrong = scan.Digits(w), overNine(w)
		} else {
			high, low := digitsAt(p, 0, n-8), digitsAt(p, n-8, 8)
			x, wrong = scan.Digits(high)*1e8+scan.Digits(low), overNine(high)|overNine(low)
		}
		if scale > 0 {
			w := digitsAt(p, n+1, scale)
			x, wrong = x*unit+scan.Digits(w), wrong|overNine(w)|uint64(byteAt(p, n)^point)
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
		text := c.text(row)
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
