package value

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/table"
)

var (
	errNumber    = errors.New("not a number: correct it, list it in `nulls`, or declare the column as text")
	errComma     = errors.New("the comma may mark thousands or decimals: set `thousands: \",\"` or `decimal: \",\"`")
	errPoint     = errors.New("the point may mark thousands or decimals: set `thousands: \".\"` or `decimal: \".\"`")
	errMarks     = errors.New("its marks do not fit the source's `decimal` and `thousands`: correct the value or those options")
	errFraction  = errors.New("an int has no fraction: declare the column as decimal(p,s)")
	errIntRange  = errors.New("too large for an int: declare the column as decimal(38,0) or text")
	errFloatSize = errors.New("beyond the range of a float: declare the column as text")
)

// Point returns the mark that stands before a fraction.
func (p *Parser) Point() byte {
	if p.Decimal == ',' || p.Thousands == '.' {
		return ','
	}
	return '.'
}

func (p *Parser) appendNumber(v *table.Vector, text []byte) error {
	text, negative := cutSign(text)
	text, exponent, ok := cutExponent(text)
	if !ok {
		return errNumber
	}
	var buffer [48]byte
	digits, places, err := p.digits(buffer[:0], text, v.Type.Kind == table.Int)
	if err != nil {
		return err
	}
	exponent -= places
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits, exponent = digits[:len(digits)-1], exponent+1
	}
	if len(digits) == 0 {
		v.AppendDecimal(decimal128.Num{}) // a float's zero has the same bits
		return nil
	}
	if v.Type.Kind == table.Float {
		return appendFloat(v, digits, exponent, negative)
	}
	return appendExact(v, digits, exponent, negative)
}

// cutSign knows -1, +1, 1-, (1) and the typographic minus.
func cutSign(text []byte) (rest []byte, negative bool) {
	last := len(text) - 1
	switch {
	case last < 1:
		return text, false
	case text[0] == '-' || text[0] == '+':
		return text[1:], text[0] == '-'
	case text[last] == '-' || text[last] == '+':
		return text[:last], text[last] == '-'
	case text[0] == '(' && text[last] == ')':
		return text[1:last], true
	}
	return bytes.CutPrefix(text, []byte("−"))
}

func cutExponent(text []byte) (rest []byte, exponent int, ok bool) {
	for i, c := range text {
		if c|0x20 == 'e' {
			exponent, err := strconv.ParseInt(string(text[i+1:]), 10, 16)
			return text[:i], int(exponent), err == nil
		}
	}
	return text, 0, true
}

func isGroupMark(r rune) bool {
	switch r {
	case '.', ',', ' ', '\'', '’', '\u00a0', '\u2009', '\u202f':
		return true
	}
	return false
}

// digits appends the digits of an unsigned number, and counts those after the point.
func (p *Parser) digits(digits, text []byte, whole bool) (_ []byte, places int, err error) {
	var (
		marks       int
		first, last rune
		lead, run   int // the digits before the first mark, and since the last
	)
	for i := 0; i < len(text); {
		if isDigit(text[i]) {
			digits = append(digits, text[i])
			i, run = i+1, run+1
			continue
		}
		mark, size := utf8.DecodeRune(text[i:])
		switch {
		case !isGroupMark(mark) && (p.Thousands == 0 || mark != p.Thousands):
			return nil, 0, errNumber
		case marks == 0:
			first, lead = mark, run
		case run != 3 || last != first:
			return nil, 0, errNumber
		}
		marks, last, run, i = marks+1, mark, 0, i+size
	}
	if len(digits) == 0 {
		return nil, 0, errNumber
	}
	if marks == 0 {
		return digits, 0, nil
	}

	couldGroup := lead >= 1 && lead <= 3 && digits[0] != '0'
	hasPoint := (last == '.' || last == ',') && last != p.Thousands && (marks == 1 || last != first)
	if hasPoint && marks == 1 && couldGroup && run == 3 && byte(last) != p.Decimal {
		switch {
		case last == ',' && p.Thousands != '.':
			return nil, 0, errComma
		case last == '.' && p.Thousands == 0 && (whole || p.Decimal != 0):
			return nil, 0, errPoint
		}
	}
	if hasPoint && byte(last) != p.Point() && (p.Decimal != 0 || p.Thousands == ',' || p.Thousands == '.') {
		return nil, 0, errMarks
	}
	if grouped := marks > 1 || !hasPoint; grouped {
		switch {
		case first == rune(p.Decimal) || !hasPoint && last == p.Thousands && (run != 3 || !couldGroup):
			return nil, 0, errMarks
		case !couldGroup || !hasPoint && (run != 3 || last != first):
			return nil, 0, errNumber
		}
	}
	if hasPoint {
		places = run
	}
	return digits, places, nil
}

func appendFloat(v *table.Vector, digits []byte, exponent int, negative bool) error {
	// strconv loses count of more than 800 digits before the point, so they go after it.
	var buffer [64]byte
	text := append(append(append(buffer[:0], '.'), digits...), 'e')
	f, err := strconv.ParseFloat(string(strconv.AppendInt(text, int64(exponent+len(digits)), 10)), 64)
	if err != nil || f == 0 {
		return errFloatSize
	}
	if negative {
		f = -f
	}
	v.AppendFloat(f)
	return nil
}

// appendExact adds digits × 10^exponent to an int or decimal vector.
func appendExact(v *table.Vector, digits []byte, exponent int, negative bool) error {
	const intDigits = 19
	t, zeros := v.Type, exponent+v.Type.Scale
	length := len(digits) + zeros
	switch {
	case t.Kind == table.Int && zeros < 0:
		return errFraction
	case t.Kind == table.Int && length > intDigits:
		return errIntRange
	case zeros < 0:
		return fmt.Errorf("%d decimal places do not fit %s, and nothing is rounded: declare a larger scale", -exponent, t)
	case t.Kind == table.Decimal && length > t.Precision:
		return fmt.Errorf("too large for %s: declare a larger precision", t)
	}
	var high, low uint64 // low holds the last 19 digits
	for i := range length {
		var digit uint64
		if i < len(digits) {
			digit = uint64(digits[i] - '0')
		}
		if i < length-intDigits {
			high = high*10 + digit
		} else {
			low = low*10 + digit
		}
	}
	if t.Kind == table.Int && low > math.MaxInt64 && (!negative || low-1 > math.MaxInt64) {
		return errIntRange
	}
	n := decimal128.FromU64(low)
	if high > 0 {
		n = n.Add(decimal128.FromU64(high).Mul(decimal128.FromU64(1e19)))
	}
	if negative {
		n = n.Negate()
	}
	v.AppendDecimal(n)
	return nil
}
