package writer

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// textLayout describes a delimited file.
type textLayout struct {
	separator   byte
	rowEnd      string
	null, empty string
	special     string                        // the bytes that make a text need escape
	keepPadding bool                          // so does a space at either end
	escape      func(dst, text []byte) []byte // at most doubles the text and adds two bytes
	digitBools  bool                          // 1 and 0, not true and false
	exactFloats bool                          // MANTISSApEXPONENT, in base 2
}

// endMark is the last field of every row in a tab-separated file, so that a file cut
// anywhere has a row too few.
const endMark = "$"

var csvLayout = &textLayout{separator: ',', rowEnd: "\n", empty: `""`, special: ",\"\r\n", keepPadding: true, escape: appendQuoted}

var csvFormat = &fileFormat{extension: "csv", appendRows: csvLayout.appendRows, header: func(schema table.Schema) []byte {
	names := make([]*table.Vector, len(schema))
	for i, f := range schema {
		names[i] = table.NewVector(table.Of(table.Text))
		names[i].AppendBytes([]byte(f.Name))
	}
	return csvLayout.appendRows(nil, nil, names)
}}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if c == '"' {
			dst = append(dst, '"')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

// tabFormat completes a tab-separated layout in which each special byte is written
// as a backslash and the letter at the same place in letters.
func tabFormat(l textLayout, letters string) *fileFormat {
	var letterOf [256]byte
	for i := range len(l.special) {
		letterOf[l.special[i]] = letters[i]
	}
	l.separator, l.rowEnd, l.null, l.digitBools = '\t', "\t"+endMark+"\n", `\N`, true
	l.escape = func(dst, text []byte) []byte {
		for _, c := range text {
			if letter := letterOf[c]; letter != 0 {
				dst = append(dst, '\\', letter)
			} else {
				dst = append(dst, c)
			}
		}
		return dst
	}
	return &fileFormat{extension: "tsv", appendRows: l.appendRows}
}

var plainNumber = regexp.MustCompile(`^[-+]?\d+(\.\d+)?$`)

// AppendSpreadsheetField appends one CSV field. Text that a spreadsheet would run as
// a formula gets an apostrophe in front.
func AppendSpreadsheetField(dst []byte, text string) []byte {
	if isHarmless(text) {
		return append(dst, text...)
	}
	start, _ := utf8.DecodeRuneInString(strings.TrimSpace(text))
	if strings.IndexAny(text, "\t\r") == 0 || strings.ContainsRune("=+-@＝＋－＠", start) && !plainNumber.MatchString(text) {
		text = "'" + text
	}
	if strings.ContainsAny(text, ",;\t\"\r\n") {
		return appendQuoted(dst, []byte(text))
	}
	return append(dst, text...)
}

// isHarmless quickly passes most text: it starts with a letter or digit, and needs no quotes.
func isHarmless(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == ',' || c == ';' {
			return false
		}
	}
	return text == "" || text[0]-'0' <= 9 || text[0]|0x20-'a' <= 'z'-'a'
}

func (l *textLayout) appendRows(buf []byte, _ table.Schema, vectors []*table.Vector) []byte {
	return rowLayout{separator: []byte{l.separator}, end: []byte(l.rowEnd), writerFor: l.writerFor}.appendRows(buf, vectors)
}

func (l *textLayout) writerFor(_ int, v *table.Vector) fieldWriter {
	switch kind := v.Type.Kind; {
	case kind == table.Text:
		// Most text needs no escape, and a whole vector is searched much faster than its values.
		hasSpecial := false
		for i := range len(l.special) {
			hasSpecial = hasSpecial || bytes.IndexByte(v.Bytes, l.special[i]) >= 0
		}
		return func(buf []byte, ends []int, v *table.Vector, first int) { l.writeText(buf, ends, v, first, hasSpecial) }
	case kind == table.Int && len(v.Nulls) == 0:
		return writeIntegers
	case kind == table.Decimal && len(v.Nulls)+len(v.Offsets) == 0:
		return writeDecimals
	case kind == table.Bool && len(v.Nulls) == 0 && l.digitBools:
		return writeDigits
	}
	return l.writeOthers
}

func (l *textLayout) writeText(buf []byte, ends []int, v *table.Vector, first int, hasSpecial bool) {
	offsets, text := v.Offsets[first:][:len(ends)+1], v.Bytes
	careful := hasSpecial || l.keepPadding && isPadded(text, offsets)
	var special [256]bool
	for i := range len(l.special) {
		special[l.special[i]] = true
	}
	for i := 0; i < len(ends); i++ {
		if !careful {
			if i += copyShortTexts(buf, ends[i:], text, offsets[i:]); i == len(ends) {
				break
			}
		}
		at := ends[i]
		switch start, end := int(offsets[i]), int(offsets[i+1]); {
		case start == end && v.IsNull(first+i):
			ends[i] += copy(buf[at:], l.null)
		case start == end:
			ends[i] += copy(buf[at:], l.empty)
		case careful && (l.keepPadding && (text[start] == ' ' || text[end-1] == ' ') || hasSpecial && hasAny(text[start:end], &special)):
			ends[i] = len(l.escape(buf[:at], text[start:end]))
		default:
			ends[i] = copyText(buf, at, text, start, end)
		}
	}
}

func hasAny(text []byte, set *[256]bool) bool {
	for _, c := range text {
		if set[c] {
			return true
		}
	}
	return false
}

// isPadded reports whether a space stands on either side of some boundary between values.
func isPadded(text []byte, offsets []int32) bool {
	for _, at := range offsets {
		if int(at) < len(text) && text[at] == ' ' || at > 0 && text[at-1] == ' ' {
			return true
		}
	}
	return false
}

// copyShortTexts writes values until it meets one that is empty or long, and returns
// how many it wrote. It makes no calls, so its variables stay in registers.
func copyShortTexts(buf []byte, ends []int, text []byte, offsets []int32) int {
	offsets = offsets[:len(ends)+1]
	for i, at := range ends {
		start := int(offsets[i])
		size := int(offsets[i+1]) - start
		if uint(size-1) >= stride || start+stride > len(text) {
			return i
		}
		copyStride(buf[at:at+stride], text[start:start+stride])
		ends[i] = at + size
	}
	return len(ends)
}

func writeIntegers(buf []byte, ends []int, v *table.Vector, first int) {
	values := v.Ints[first:][:len(ends)]
	for i := putShortIntegers(buf, ends, values); i < len(ends); i++ {
		ends[i] = len(table.AppendInteger(buf[:ends[i]], values[i]))
	}
}

// putShortIntegers is copyShortTexts for integers.
func putShortIntegers(buf []byte, ends []int, values []int64) int {
	for i, x := range values[:len(ends)] {
		if uint64(x) >= 1e8 {
			return i
		}
		text, length := table.ShortInteger(uint64(x))
		at := ends[i]
		binary.LittleEndian.PutUint64(buf[at:at+8], text)
		ends[i] = at + length
	}
	return len(ends)
}

func writeDecimals(buf []byte, ends []int, v *table.Vector, first int) {
	for i, x := range v.Ints[first:][:len(ends)] {
		ends[i] = len(table.AppendDecimal(buf[:ends[i]], x, v.Type.Scale))
	}
}

func writeDigits(buf []byte, ends []int, v *table.Vector, first int) {
	for i, x := range v.Ints[first:][:len(ends)] {
		buf[ends[i]] = '0' + byte(x)
		ends[i]++
	}
}

// writeOthers copies the field above where it can, as dates often come in runs.
func (l *textLayout) writeOthers(buf []byte, ends []int, v *table.Vector, first int) {
	kind, above, days := v.Type.Kind, 0, commonDays()
	for i, at := range ends {
		switch row := first + i; {
		case v.IsNull(row):
			ends[i] += copy(buf[at:], l.null)
		case i > 0 && len(v.Ints) > 0 && v.Ints[row] == v.Ints[row-1] && !v.IsNull(row-1):
			ends[i] = copyText(buf, at, buf, above, ends[i-1])
		case kind == table.Date:
			ends[i] = days.put(buf, at, v.Ints[row])
		case kind == table.Timestamp:
			day, timeOfDay := table.SplitTimestamp(v.Ints[row])
			space := days.put(buf, at, day)
			buf[space] = ' '
			ends[i] = len(table.AppendTime(buf[:space+1], timeOfDay))
		case kind == table.Bool && l.digitBools:
			writeDigits(buf, ends[i:i+1], v, row)
		case kind != table.Float || !l.exactFloats:
			ends[i] = len(v.AppendText(buf[:at], row))
		case v.Ints[row] == 0:
			ends[i] += copy(buf[at:], "0p0")
		default:
			ends[i] = len(strconv.AppendFloat(buf[:at], v.Float(row), 'b', -1, 64))
		}
		above = at
	}
}

// dayTable holds the text of each day from 1900 to 2079, as looking one up takes a
// fraction of the time of working it out.
type dayTable [1 << 16][len("1900-01-01")]byte

const firstCommonDay = -25_567

var commonDays = sync.OnceValue(func() *dayTable {
	var days dayTable
	for i := range days {
		copy(days[i][:], table.AppendDate(days[i][:0], firstCommonDay+int64(i)))
	}
	return &days
})

func (t *dayTable) put(buf []byte, at int, day int64) int {
	if i := uint64(day - firstCommonDay); i < uint64(len(t)) {
		*(*[len(t[0])]byte)(buf[at:]) = t[i]
		return at + len(t[0])
	}
	return len(table.AppendDate(buf[:at], day))
}
