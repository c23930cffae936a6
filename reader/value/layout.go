package value

import (
	"fmt"
	"strings"

	"github.com/starload/starload/table"
)

// Layout is a date or time format such as dd/MM/yyyy HH:mm, in the letters that
// .NET and Java share.
type Layout struct {
	pieces   []piece
	mismatch error
}

// piece is a run of one format letter, or a literal byte.
type piece struct {
	letter byte // 0 for a literal
	text   byte
	count  int
	tight  bool // another number touches it, so it needs all its digits
}

func (p piece) isNumber() bool {
	return p.letter == 'y' || p.letter == 'S' || p.count <= 2 && strings.IndexByte("MdHhms", p.letter) >= 0
}

var synonyms = map[byte]byte{'Y': 'y', 'D': 'd', 'f': 'S', 'F': 'S', 't': 'a', 'z': 'X', 'Z': 'X', 'x': 'X', 'K': 'X'}

// NewLayout compiles a format for a date, time or timestamp column.
func NewLayout(format string, kind table.Kind) (*Layout, error) {
	l := &Layout{mismatch: fmt.Errorf("does not match the column's `format`, %s: correct the value or the format", format)}
	seen := map[byte]int{}
	quoted := false
	for i := 0; i < len(format); {
		c := format[i]
		p := piece{text: c, count: 1}
		if c == '\'' {
			quoted, i = !quoted, i+1
			continue
		}
		if !quoted && isLetter(c) && c != 'T' {
			p.count = len(format[i:]) - len(strings.TrimLeft(format[i:], string(rune(c))))
			if p.letter = c; synonyms[c] != 0 {
				p.letter = synonyms[c]
			}
			if p.letter == 'd' && p.count > 2 {
				p.letter = 'E'
			}
			if strings.IndexByte("yMdEHhmsSaX", p.letter) < 0 || p.letter == 'y' && p.count != 2 && p.count != 4 ||
				strings.IndexByte("Hhms", p.letter) >= 0 && p.count > 2 {
				return nil, fmt.Errorf("%q has no meaning in %q: use yyyy, MM, dd, HH, mm and ss, and put other letters in single quotes", format[i:i+p.count], format)
			}
			if seen[p.letter]++; seen[p.letter] > 1 {
				return nil, fmt.Errorf("%q has %c twice: MM is the month and mm the minutes", format, c)
			}
		}
		if n := len(l.pieces); n > 0 && p.isNumber() && l.pieces[n-1].isNumber() {
			p.tight, l.pieces[n-1].tight = true, true
		}
		l.pieces, i = append(l.pieces, p), i+p.count
	}
	switch {
	case quoted:
		return nil, fmt.Errorf("%q has a single quote that is never closed", format)
	case kind != table.Time && (seen['y'] == 0 || seen['M'] == 0):
		return nil, fmt.Errorf("%q needs a year and a month, as in dd/MM/yyyy: MM is the month and mm the minutes", format)
	case kind == table.Time && (seen['H']+seen['h'] == 0 || seen['y']+seen['M']+seen['d'] > 0):
		return nil, fmt.Errorf("%q needs an hour and no date, as in HH:mm:ss", format)
	}
	return l, nil
}

// Pattern returns the format in the letters yMdHms and punctuation, if it needs no
// others and gives every number all its digits. Otherwise it returns "".
func (l *Layout) Pattern() string {
	var pattern strings.Builder
	for _, p := range l.pieces {
		switch {
		case p.letter == 0 && (p.text == 'T' || !isLetter(p.text) && !isDigit(p.text) && p.text >= ' ' && p.text <= '~'):
			pattern.WriteByte(p.text)
		case p.letter == 'y' && p.count == 4 || p.count == 2 && strings.IndexByte("MdHms", p.letter) >= 0:
			pattern.WriteString(strings.Repeat(string(rune(p.letter)), p.count))
		default:
			return ""
		}
	}
	return pattern.String()
}

func (l *Layout) yearFirst() bool { return l.pieces[0].letter == 'y' }

// centuryPivot is the first two-digit year that falls in the 1900s, as in SQL Server.
const centuryPivot = 50

func (l *Layout) read(m *moment, c *cursor) bool {
	m.day = 1
	for _, p := range l.pieces {
		ok := true
		switch p.letter {
		case 0:
			if ok = c.take(p.text); p.text == ' ' {
				c.skipSpaces()
			}
		case 'y':
			var width int
			m.year, width = c.number(p.count)
			if ok = width == p.count; p.count == 2 {
				m.year = 1900 + centuryPivot + (m.year+100-centuryPivot)%100
			}
		case 'M':
			if p.count > 2 {
				m.month = c.name(months)
				ok = m.month > 0
			} else {
				m.month, ok = c.twoDigits(p)
			}
		case 'd':
			m.day, ok = c.twoDigits(p)
		case 'H', 'h':
			m.hour, ok = c.twoDigits(p)
		case 'm':
			m.minute, ok = c.twoDigits(p)
		case 's':
			m.second, ok = c.twoDigits(p)
		case 'S':
			ok = c.fraction(m)
		case 'E':
			ok = c.name(weekdays) > 0
		case 'a':
			ok = c.half(m)
		case 'X':
			ok = c.offset(m)
		}
		if !ok {
			return false
		}
	}
	return c.done()
}

func (c *cursor) twoDigits(p piece) (int, bool) {
	n, width := c.number(2)
	return n, width == 2 || width == 1 && !p.tight
}
