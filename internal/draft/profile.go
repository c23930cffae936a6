package draft

import (
	"bytes"
	"math/bits"
	"strconv"

	"github.com/starload/starload/reader/value"
	"github.com/starload/starload/table"
)

// numberStyle is a way to write numbers, as a source's options put it.
type numberStyle struct{ decimal, thousands string }

var numberStyles = [...]numberStyle{{".", ""}, {",", ""}, {".", ","}, {",", "."}}

// numbers is what a column's values need if they are numbers in one style.
type numbers struct {
	ruledOut     bool
	whole, scale int // the most digits before and after the mark
	unevenScale  bool
	hugeInt      bool // a whole number does not fit an int
	exponent     bool
	looksFloat   bool // it has more than digits and an E, unlike the code 12E5
	floatLoses   bool
	count        int
}

func (n *numbers) merge(o numbers) {
	n.unevenScale = n.unevenScale || o.unevenScale || n.count > 0 && o.count > 0 && n.scale != o.scale
	n.whole, n.scale, n.count = max(n.whole, o.whole), max(n.scale, o.scale), n.count+o.count
	n.ruledOut, n.hugeInt, n.floatLoses = n.ruledOut || o.ruledOut, n.hugeInt || o.hugeInt, n.floatLoses || o.floatLoses
	n.exponent, n.looksFloat = n.exponent || o.exponent, n.looksFloat || o.looksFloat
}

func allDigits(text []byte) bool {
	for _, b := range text {
		if b-'0' > 9 {
			return false
		}
	}
	return len(text) > 0
}

// measure rules out what a number would not give back: leading zeros and a plus sign.
func (s numberStyle) measure(text []byte) numbers {
	const floatDigits, intDigits = 15, 19
	n := numbers{count: 1}
	unsigned, negative := bytes.CutPrefix(text, []byte{'-'})
	mantissa, exponent := unsigned, []byte(nil)
	for i, b := range unsigned {
		if b|0x20 == 'e' {
			mantissa, exponent, n.exponent = unsigned[:i], unsigned[i+1:], true
			break
		}
	}
	whole, fraction, hasMark := bytes.Cut(mantissa, []byte(s.decimal))
	if s.thousands != "" && bytes.Contains(whole, []byte(s.thousands)) {
		groups := bytes.Split(whole, []byte(s.thousands))
		for i, group := range groups {
			n.ruledOut = n.ruledOut || len(group) != 3 && (i > 0 || len(group) > 3 || len(group) == 0)
		}
		whole = bytes.Join(groups, nil)
	}
	if n.ruledOut || !allDigits(whole) && (len(whole) > 0 || !hasMark) || len(whole) > 1 && whole[0] == '0' || hasMark && !allDigits(fraction) {
		return numbers{ruledOut: true}
	}
	n.whole, n.scale = len(whole), len(fraction)
	n.looksFloat = hasMark || negative || n.exponent && !allDigits(exponent)
	if n.whole >= intDigits {
		_, err := strconv.ParseInt(string(whole), 10, 64)
		n.hugeInt = err != nil
	}
	if n.exponent || n.whole+n.scale > floatDigits {
		spelled := string(whole) + "." + string(fraction)
		if n.exponent {
			spelled += "e" + string(exponent)
		}
		f, err := strconv.ParseFloat(spelled, 64)
		shortest, _, _ := bytes.Cut(strconv.AppendFloat(nil, f, 'e', -1, 64), []byte{'e'})
		n.ruledOut = err != nil
		n.floatLoses = !bytes.Equal(significant(shortest), significant([]byte(string(whole)+string(fraction))))
	}
	return n
}

func significant(number []byte) []byte {
	return bytes.Trim(bytes.ReplaceAll(number, []byte{'.'}, nil), "0")
}

// spelling is a type other than text and numbers, in one format.
type spelling struct {
	kind     table.Kind
	format   string
	dayFirst bool
	parser   value.Parser
}

// spellings are in order of preference.
var spellings = func() []spelling {
	list := []spelling{{kind: table.Bool}, {kind: table.UUID}, {kind: table.Time}, {kind: table.Date}, {kind: table.Timestamp}}
	for _, clock := range []string{"", " HH:mm", " HH:mm:ss", " HH:mm:ss.SSS", " h:mm tt", " h:mm:ss tt"} {
		for _, date := range []string{"dd/MM/yyyy", "MM/dd/yyyy", "dd.MM.yyyy", "MM.dd.yyyy", "dd-MM-yyyy", "MM-dd-yyyy"} {
			s := spelling{kind: table.Timestamp, format: date + clock, dayFirst: date[0] == 'd'}
			if clock == "" {
				s.kind = table.Date
			}
			s.parser.Layout, _ = value.NewLayout(s.format, s.kind) // each is valid, as the tests show
			list = append(list, s)
		}
	}
	return list
}()

// suits keeps a type from taking what it could read but should not: the country NO,
// a hash without dashes, the number 20270102.
func (s *spelling) suits(text []byte) bool {
	switch s.kind {
	case table.Bool:
		return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
	case table.UUID:
		return len(text) == len("00000000-0000-0000-0000-000000000000")
	case table.Date:
		if bytes.IndexByte(text, ':') >= 0 {
			return false
		}
	}
	return !allDigits(text) && (s.format != "") == startsWithDayAndMonth(text)
}

func startsWithDayAndMonth(text []byte) bool {
	for i := 1; i <= 2 && i+1 < len(text); i++ {
		if b := text[i]; b == '/' || b == '.' || b == '-' {
			return allDigits(text[:i]) && allDigits(text[i+1:i+2])
		}
	}
	return false
}

// profile is what the values of one column have shown.
type profile struct {
	values    int
	nullWord  string // NULL or \N, which only a text column takes for a value
	numbers   [len(numberStyles)]numbers
	ruledOut  uint64       // a bit for each of spellings
	fileTypes []table.Type // where the format has its own
}

// scratch takes the values that are parsed only to see whether they can be.
type scratch [table.UUID + 1]*table.Vector

func (p *profile) add(text []byte, into *scratch) {
	switch string(text) {
	case "NULL", "null", `\N`:
		if p.nullWord == "" {
			p.nullWord = string(text)
		}
		return
	}
	p.values++
	for i := range p.numbers {
		if n := &p.numbers[i]; !n.ruledOut {
			n.merge(numberStyles[i].measure(text))
		}
	}
	for left := p.spellingsLeft(); left != 0; left &= left - 1 {
		i := bits.TrailingZeros64(left)
		s := &spellings[i]
		if into[s.kind] == nil {
			into[s.kind] = table.NewVector(table.Of(s.kind))
		}
		if into[s.kind].Reset(); !s.suits(text) || s.parser.Append(into[s.kind], text) != nil {
			p.ruledOut |= 1 << i
		}
	}
}

func (p *profile) spellingsLeft() uint64 { return ^p.ruledOut & (1<<len(spellings) - 1) }

func (p *profile) merge(o *profile) {
	p.values, p.nullWord, p.ruledOut = p.values+o.values, max(p.nullWord, o.nullWord), p.ruledOut|o.ruledOut
	for i := range p.numbers {
		p.numbers[i].merge(o.numbers[i])
	}
}

// numberType returns the type for the column's numbers in one style, with room to grow.
func (p *profile) numberType(style int) (t table.Type, ok bool) {
	const spareDigits, longFraction = 3, 10
	n := p.numbers[style]
	switch {
	case n.ruledOut || p.values == 0:
		return t, false
	case n.exponent || n.scale >= longFraction && !n.floatLoses:
		return table.Of(table.Float), n.looksFloat && !n.floatLoses
	case n.scale == 0:
		return table.Of(table.Int), !n.hugeInt
	}
	scale := max(n.scale, 2)
	if n.unevenScale { // trailing zeros are left out, so more places may come
		scale = n.scale + 2
	}
	if n.whole+scale+spareDigits <= table.NarrowPrecision {
		return table.DecimalOf(table.NarrowPrecision, scale), true
	}
	return table.DecimalOf(table.MaxPrecision, min(scale, table.MaxPrecision-n.whole)), n.whole+n.scale <= table.MaxPrecision
}
