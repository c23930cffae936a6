package reader

import (
	"strings"
	"unsafe"

	"github.com/starload/starload/reader/internal/scan"
	"github.com/starload/starload/reader/value"
	"github.com/starload/starload/table"
)

// The calendar is looked up, as arithmetic on it mispredicts. An entry of years is
// its first day times two, plus one in a leap year; months has those two cases.
var (
	years  [10000]int32
	months [2][16]struct{ start, length uint16 }
)

func init() {
	for year := 1; year < len(years); year++ {
		years[year] = int32(2*table.Days(year, 1, 1)) + int32(value.DaysIn(year, 2)-28)
	}
	for leap, year := range []int{2027, 2028} {
		for month := 1; month <= 12; month++ {
			m := &months[leap][month]
			m.start, m.length = uint16(table.Days(year, month, 1)-table.Days(year, 1, 1)), uint16(value.DaysIn(year, month))
		}
	}
}

// dayNumber takes the digit values of yyyymmdd.
func dayNumber(w uint64) (days int64, ok bool) {
	two := w * 2561 >> 8
	year, month, day := uint(uint8(two))*100+uint(uint8(two>>16)), uint8(two>>32), uint16(uint8(two>>48))-1
	if year-1 >= uint(len(years)-1) || month > 12 {
		return 0, false
	}
	entry := years[year]
	m := months[entry&1][month]
	return int64(entry>>1) + int64(m.start+day), day < m.length
}

// isoDate returns the digit values of 2027-01-02, and not 0 if that is not its shape.
func isoDate(p unsafe.Pointer) (w, wrong uint64) {
	const dashes, pattern = 0xff0000ff00000000, 0x2d30302d30303030
	head := wordAt(p, 0) ^ pattern
	w = head&0xffffffff | head>>8&0xffff00000000 | (wordAt(p, 8)^asciiZeros)<<48
	return w, overNine(w) | head&dashes
}

// timeOfDay takes the digit values of 03:04:05, with 0 for the colons.
func timeOfDay(w uint64) (micros int64, ok bool) {
	two := w * 2561 >> 8
	hour, minute, second := int64(uint8(two)), int64(uint8(two>>24)), int64(uint8(two>>48))
	return (hour*3600 + minute*60 + second) * table.MicrosPerSecond, (23-hour)|(59-minute)|(59-second) >= 0
}

// withHeadStart makes a kernel that lets scan.Times take what it can, and a loop the rest.
func withHeadStart(withClock bool, loop kernel) kernel {
	const stretch = 32 // one cell that scan.Times leaves is seldom alone
	return func(c *cells, v *table.Vector, row, rows int) int {
		for stop := row; row == stop && row < rows; {
			row += scan.Times(c.from(row), withClock, v.Ints[row:rows])
			stop = min(row+stretch, rows)
			row = loop(c, v, row, stop)
		}
		return row
	}
}

func dateKernel(c *cells, v *table.Vector, row, rows int) int {
	out := v.Ints[:rows]
	for ; row < rows; row++ {
		p, n := c.span(row)
		w, wrong := isoDate(p)
		days, ok := dayNumber(w)
		if !ok || wrong != 0 || n != len("2027-01-02") {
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
		date, wrong := isoDate(p)
		clock := wordAt(p, 11) ^ pattern
		days, dateOK := dayNumber(date)
		micros, clockOK := timeOfDay(clock)
		if !dateOK || !clockOK || wrong|overNine(clock)|clock&colons != 0 || n != len("2027-01-02 03:04:05") || byteAt(p, 10) != ' ' {
			break
		}
		out[row] = days*table.MicrosPerDay + micros
	}
	v.Ints = out[:row]
	return row
}

// patternKernel reads dates and timestamps in which every digit has a fixed place.
// That spelling is not the canonical one, so its cells need originals.
type patternKernel struct {
	length                                 int
	literals, literalMask                  [3]uint64
	year, month, day, hour, minute, second int    // where each starts
	clockMask                              uint64 // of the pieces of the time that there are
	perDay                                 int64
}

// patternKernels returns the fast paths for the rule's other common spellings.
func (r *rule) patternKernels(f form) (kernels []kernel) {
	var patterns []string
	switch kind := r.Type.Kind; {
	case f != plain || kind != table.Date && kind != table.Timestamp || r.parser.Zone != nil || r.takesNullWords():
	case r.parser.Layout != nil:
		patterns = []string{r.parser.Layout.Pattern()}
	case kind == table.Timestamp:
		patterns = []string{"yyyy-MM-ddTHH:mm:ss", "yyyy-MM-ddTHH:mm:ssZ"}
	}
	for _, pattern := range patterns {
		if k := newPatternKernel(pattern, r.Type.Kind == table.Date); k != nil {
			kernels = append(kernels, k.run)
		}
	}
	return kernels
}

func newPatternKernel(pattern string, isDate bool) *patternKernel {
	k := &patternKernel{length: len(pattern), perDay: table.MicrosPerDay}
	k.year, k.month, k.day = strings.Index(pattern, "yyyy"), strings.Index(pattern, "MM"), strings.Index(pattern, "dd")
	for i, place := range []*int{&k.hour, &k.minute, &k.second} {
		if at := strings.Index(pattern, "HHmmss"[2*i:2*i+2]); at >= 0 {
			*place, k.clockMask = at, k.clockMask|0xffff<<(24*i)
		}
	}
	if isDate {
		k.perDay = 1
	}
	if k.year < 0 || k.day < 0 || k.length > 8*len(k.literals) || isDate && k.clockMask != 0 || isPadded([]byte(pattern)) {
		return nil
	}
	for i, b := range []byte(pattern) {
		if !strings.ContainsRune("yMdHms", rune(b)) {
			k.literals[i/8] |= uint64(b) << (i % 8 * 8)
			k.literalMask[i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return k
}

func (k *patternKernel) run(c *cells, v *table.Vector, row, rows int) int {
	out := v.Ints[:rows]
	for ; row < rows; row++ {
		p, n := c.span(row)
		date := (wordAt(p, k.year)&0xffffffff | wordAt(p, k.month)&0xffff<<32 | wordAt(p, k.day)<<48) ^ asciiZeros
		clock := ((wordAt(p, k.hour)&0xffff | wordAt(p, k.minute)&0xffff<<24 | wordAt(p, k.second)<<48) ^ asciiZeros) & k.clockMask
		wrong := overNine(date) | overNine(clock)
		for i, literal := range k.literals {
			wrong |= wordAt(p, 8*i)&k.literalMask[i] ^ literal
		}
		days, dateOK := dayNumber(date)
		micros, clockOK := timeOfDay(clock)
		if !dateOK || !clockOK || wrong != 0 || n != k.length {
			break
		}
		out[row] = days*k.perDay + micros
	}
	v.Ints = out[:row]
	return row
}
