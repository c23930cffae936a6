package value

import (
	"errors"
	"strings"
	"time"

	"github.com/starload/starload/table"
)

var (
	errDate      = errors.New("not a date in a known spelling: set the column's `format`, such as dd/MM/yyyy, or list the value in `nulls`")
	errTime      = errors.New("not a time of day in a known spelling: set the column's `format`, such as HHmmss, or list the value in `nulls`")
	errDayMonth  = errors.New("the day may come before or after the month: set the column's `format`, such as dd/MM/yyyy or MM/dd/yyyy")
	errCentury   = errors.New("the year does not have four digits: set the column's `format`, such as dd/MM/yy")
	errCalendar  = errors.New("no such date in the years 1 to 9999: correct it, check the column's `format`, or list it in `nulls`")
	errClock     = errors.New("no such time of day: correct it, or list it in `nulls`")
	errTooFine   = errors.New("finer than a microsecond, and nothing is rounded: declare the column as text")
	errHasTime   = errors.New("a date has no time of day: declare the column as timestamp")
	errClockJump = errors.New("the clocks skipped this time in the source's `timezone`: correct the value or that option")
)

// The first and last day that a date can be.
const (
	FirstDay = -719162
	LastDay  = 2932896
)

// moment is a date and time as it was written.
type moment struct {
	year, month, day     int
	hour, minute, second int
	micros               int
	offset               int // seconds east of UTC
	hasOffset, tooFine   bool
	half                 byte // 'a' or 'p' on a 12-hour clock
}

// DaysIn returns the length of a month, which is 1 to 12.
func DaysIn(year, month int) int {
	if month != 2 {
		return 30 + (month+month>>3)&1
	}
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return 28
}

func (p *Parser) appendMoment(v *table.Vector, text []byte) error {
	var m moment
	if err := p.readMoment(&m, text, v.Type.Kind); err != nil {
		return err
	}
	clock, err := m.timeOfDay()
	if err != nil {
		return err
	}
	offset := int64(m.offset) * table.MicrosPerSecond
	if v.Type.Kind == table.Time {
		v.AppendInt((clock - offset + table.MicrosPerDay) % table.MicrosPerDay)
		return nil
	}
	if m.year < 1 || m.month < 1 || m.month > 12 || m.day < 1 || m.day > DaysIn(m.year, m.month) {
		return errCalendar
	}
	days := table.Days(m.year, m.month, m.day)
	if v.Type.Kind == table.Date {
		if clock != 0 {
			return errHasTime
		}
		v.AppendInt(days)
		return nil
	}
	micros := days*table.MicrosPerDay + clock - offset
	if p.Zone != nil && !m.hasOffset {
		if micros, err = fromZone(micros, p.Zone); err != nil {
			return err
		}
	}
	if days, _ = table.SplitTimestamp(micros); days < FirstDay || days > LastDay {
		return errCalendar
	}
	v.AppendInt(micros)
	return nil
}

func (p *Parser) readMoment(m *moment, text []byte, kind table.Kind) error {
	c := cursor{text: text}
	if p.Layout != nil {
		if p.Layout.read(m, &c) {
			return nil
		}
		// An ISO date still has one meaning, unless the format itself starts with the year.
		*m, c = moment{}, cursor{text: text}
		if p.Layout.yearFirst() || len(text) < 5 || text[4] != '-' || kind == table.Time || c.dateAndTime(m) != nil {
			return p.Layout.mismatch
		}
		return nil
	}
	if kind != table.Time {
		return c.dateAndTime(m)
	}
	if !c.clock(m, false) {
		return errTime
	}
	return nil
}

func (m *moment) timeOfDay() (int64, error) {
	hour := m.hour
	if m.half != 0 {
		if hour %= 12; m.half == 'p' {
			hour += 12
		}
	}
	switch {
	case hour > 23 || m.minute > 59 || m.second > 59 || m.half != 0 && m.hour > 12:
		return 0, errClock
	case m.tooFine:
		return 0, errTooFine
	}
	return int64(hour*3600+m.minute*60+m.second)*table.MicrosPerSecond + int64(m.micros), nil
}

// fromZone turns a wall-clock time into UTC. Of an hour that came twice it takes the first.
func fromZone(wall int64, zone *time.Location) (int64, error) {
	offsetAt := func(micros int64) int64 {
		_, seconds := time.UnixMicro(micros).In(zone).Zone()
		return int64(seconds) * table.MicrosPerSecond
	}
	for _, near := range [...]int64{wall - table.MicrosPerDay, wall + table.MicrosPerDay} {
		if offset := offsetAt(near); offsetAt(wall-offset) == offset {
			return wall - offset, nil
		}
	}
	return 0, errClockJump
}

// cursor reads the pieces of a date or time.
type cursor struct {
	text []byte
	at   int
}

func (c *cursor) done() bool { return c.at == len(c.text) }

func (c *cursor) peek() byte {
	if c.at < len(c.text) {
		return c.text[c.at]
	}
	return 0
}

func (c *cursor) take(b byte) bool {
	if c.at < len(c.text) && c.text[c.at] == b {
		c.at++
		return true
	}
	return false
}

func (c *cursor) skipSpaces() {
	for c.take(' ') {
	}
}

// number reads up to most digits.
func (c *cursor) number(most int) (n, width int) {
	for ; width < most && isDigit(c.peek()); width++ {
		n = n*10 + int(c.text[c.at]-'0')
		c.at++
	}
	return n, width
}

var (
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	halves   = []string{"am", "pm"}
	utcNames = []string{"z", "utc", "gmt"}
	ordinals = []string{"st", "nd", "rd", "th"}
)

// name reads a word that is one of names, or three or more of its first letters.
// It returns the name's place from 1, or 0 without moving.
func (c *cursor) name(names []string) int {
	var word [len("wednesday") + 1]byte
	n := 0
	for ; n < len(word) && c.at+n < len(c.text) && isLetter(c.text[c.at+n]); n++ {
		word[n] = toLower(c.text[c.at+n])
	}
	if n == 0 {
		return 0
	}
	for i, name := range names {
		if n >= min(3, len(name)) && n <= len(name) && name[:n] == string(word[:n]) {
			c.at += n
			return i + 1
		}
	}
	return 0
}

func (c *cursor) dateAndTime(m *moment) error {
	compact, err := c.date(m)
	if err != nil || c.done() {
		return err
	}
	if !c.take('T') && !c.take('t') {
		c.take(',')
		c.skipSpaces()
	}
	if !c.clock(m, compact) {
		return errDate
	}
	return nil
}

// date reads three pieces and decides which is which. A compact date is 20270102.
func (c *cursor) date(m *moment) (compact bool, err error) {
	if c.name(weekdays) > 0 {
		c.take(',')
		c.skipSpaces()
	}
	var n, width [3]int // a month's name has no width
	named := -1
	for i := range n {
		for i > 0 && strings.IndexByte("-/., ", c.peek()) >= 0 {
			c.at++
		}
		if n[i], width[i] = c.number(8); width[i] == 0 {
			if n[i] = c.name(months); n[i] == 0 || named >= 0 || i == 2 {
				return false, errDate
			}
			named = i
		} else if i < 2 {
			c.name(ordinals)
		}
		if width[0] == 8 {
			m.year, m.month, m.day = n[0]/10000, n[0]/100%100, n[0]%100
			return true, nil
		}
	}
	switch {
	case width[0] == 4 && width[1] <= 2 && width[2] <= 2:
		m.year, m.month, m.day = n[0], n[1], n[2]
	case width[0] > 2 || width[1] > 2:
		return false, errDate
	case width[2] != 4:
		return false, errCentury
	case named == 1 || named < 0 && (n[0] > 12 || n[0] == n[1]):
		m.day, m.month, m.year = n[0], n[1], n[2]
	case named == 0 || n[1] > 12:
		m.month, m.day, m.year = n[0], n[1], n[2]
	default:
		return false, errDayMonth
	}
	return false, nil
}

// clock reads a time of day and its offset, to the end of the text.
func (c *cursor) clock(m *moment, compact bool) bool {
	var width int
	if m.hour, width = c.number(2); width == 0 {
		return false
	}
	colons := c.take(':')
	if m.minute, width = c.number(2); width != 2 || !colons && !compact {
		return false
	}
	if colons && c.take(':') || !colons && isDigit(c.peek()) {
		if m.second, width = c.number(2); width != 2 {
			return false
		}
		if (c.take('.') || c.take(',')) && !c.fraction(m) {
			return false
		}
	}
	if c.done() {
		return true
	}
	c.skipSpaces()
	c.half(m)
	c.skipSpaces()
	return c.done() || c.offset(m) && c.done()
}

func (c *cursor) fraction(m *moment) bool {
	micros, width := c.number(6)
	for range 6 - width {
		micros *= 10
	}
	for m.micros = micros; isDigit(c.peek()); c.at++ {
		m.tooFine = m.tooFine || c.peek() != '0'
	}
	return width > 0
}

func (c *cursor) half(m *moment) bool {
	m.half = "\x00ap"[c.name(halves)]
	return m.half != 0
}

// offset reads Z, UTC, +01, +0100 or +01:00.
func (c *cursor) offset(m *moment) bool {
	m.hasOffset = true
	named, sign := c.name(utcNames) > 0, 1
	if c.take('-') {
		sign = -1
	} else if !c.take('+') {
		return named
	}
	hours, hourWidth := c.number(2)
	colon := c.take(':')
	minutes, width := c.number(2)
	m.offset = sign * (hours*3600 + minutes*60)
	return hourWidth > 0 && hours < 24 && minutes < 60 && (width == 2 || width == 0 && !colon)
}
