// Package value reads one value from its text. A spelling with one possible meaning
// is read, one with two is an error that names the option which settles it, and
// nothing is rounded or cut to fit.
package value

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// Parser holds the options that settle ambiguous spellings. The zero value has none.
type Parser struct {
	Decimal   byte           // '.', ',' or 0
	Thousands rune           // the mark between groups of digits, or 0
	Layout    *Layout        // the format of dates and times, or nil
	Zone      *time.Location // of timestamps that have no offset; nil for UTC
}

var (
	errBool = errors.New("not a bool: use true or false, t or f, yes or no, y or n, 1 or 0, or list the value in `nulls`")
	errUUID = errors.New("not a uuid, which has 32 hexadecimal digits: correct it, or declare the column as text")
)

// Append adds the value that text spells to v, or leaves v alone and says what is wrong.
func (p *Parser) Append(v *table.Vector, text []byte) error {
	if v.Type.Kind != table.Text {
		text = bytes.TrimSpace(text)
	}
	switch v.Type.Kind {
	case table.Text:
		if limit := v.Type.Length; limit > 0 && len(text) > limit && utf8.RuneCount(text) > limit {
			return fmt.Errorf("%d characters do not fit %s: declare a longer text", utf8.RuneCount(text), v.Type)
		}
		v.AppendBytes(text)
		return nil
	case table.Int, table.Decimal, table.Float:
		return p.appendNumber(v, text)
	case table.Bool:
		return appendBool(v, text)
	case table.UUID:
		return appendUUID(v, text)
	}
	return p.appendMoment(v, text)
}

func appendBool(v *table.Vector, text []byte) error {
	var lower [len("false")]byte
	if len(text) > len(lower) {
		return errBool
	}
	for i, c := range text {
		lower[i] = toLower(c)
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "on", "1":
		v.AppendBool(true)
	case "false", "f", "no", "n", "off", "0":
		v.AppendBool(false)
	default:
		return errBool
	}
	return nil
}

func appendUUID(v *table.Vector, text []byte) error {
	if len(text) > 2 && text[0] == '{' && text[len(text)-1] == '}' {
		text = text[1 : len(text)-1]
	}
	text = bytes.TrimPrefix(text, []byte(`\x`)) // as binary columns are spelled
	var digits [32]byte
	switch {
	case len(text) == 32:
		copy(digits[:], text)
	case len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-':
		copy(digits[:], text[:8])
		copy(digits[8:], text[9:13])
		copy(digits[12:], text[14:18])
		copy(digits[16:], text[19:23])
		copy(digits[20:], text[24:])
	default:
		return errUUID
	}
	var id [16]byte
	if _, err := hex.Decode(id[:], digits[:]); err != nil {
		return errUUID
	}
	v.AppendBytes(id[:])
	return nil
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func toLower(c byte) byte {
	if isLetter(c) {
		return c | 0x20
	}
	return c
}
