package writer

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/starload/starload/table"
)

// textLayout describes a delimited file.
type textLayout struct {
	separator   byte
	rowEnd      string // replaces the separator after a row's last field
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
	start := []rune(strings.TrimSpace(text) + " ")[0]
	if strings.IndexAny(text, "\t\r") == 0 || strings.ContainsRune("=+-@＝＋－＠", start) && !plainNumber.MatchString(text) {
		text = "'" + text
	}
	if strings.ContainsAny(text, ",;\t\"\r\n") {
		return appendQuoted(dst, []byte(text))
	}
	return append(dst, text...)
}

const (
	// stride is how many bytes the row loops copy at once. They copy more than a short
	// value has, as that is faster than a call, and the next value overwrites the rest.
	stride = 32
	// widestValue bounds a field that is not text, with its separator or length.
	widestValue = 48
	// rowsPerGrowth is how many rows the row loops make room for at a time.
	rowsPerGrowth = 256
)

// roomFor extends buf so that the given rows fit after used bytes, whatever they hold.
func roomFor(buf []byte, used int, columns []*table.Vector, from, to int) []byte {
	room := (to - from + 1) * (len(columns) + 1) * widestValue
	for _, v := range columns {
		if v.Type.Kind == table.Text {
			room += 2 * int(v.Offsets[to]-v.Offsets[from])
		}
	}
	buf = slices.Grow(buf[:used], room)
	return buf[:cap(buf)]
}

// copyText copies src[start:end] to buf[at:] and returns where it ends there.
func copyText(buf []byte, at int, src []byte, start, end int) int {
	if end-start <= stride && start+stride <= len(src) {
		chunk := [stride]byte(src[start:])
		*(*[stride]byte)(buf[at:]) = chunk
		return at + end - start
	}
	return at + copy(buf[at:], src[start:end])
}

type fieldKind uint8

const (
	plainField    fieldKind = iota // text with no special byte in the whole vector
	textField                      // other text
	intField                       //
	repeatedField                  // other int64 types, often the same as in the row above
	bytesField                     // uuid and wide decimals
)

// textColumn is a vector being spelled.
type textColumn struct {
	*table.Vector
	kind    fieldKind
	last    int64 // the value in spelled, if size is not 0
	size    int
	spelled [stride]byte
}

func (l *textLayout) kindOf(v *table.Vector) fieldKind {
	switch {
	case v.Type.Kind == table.Int:
		return intField
	case !v.Type.IsBytes():
		return repeatedField
	case v.Type.Kind != table.Text:
		return bytesField
	}
	for i := range len(l.special) {
		if bytes.IndexByte(v.Bytes, l.special[i]) >= 0 {
			return textField
		}
	}
	return plainField
}

func (l *textLayout) appendRows(buf []byte, _ table.Schema, vectors []*table.Vector) []byte {
	columns := make([]textColumn, len(vectors))
	for i, v := range vectors {
		columns[i] = textColumn{Vector: v, kind: l.kindOf(v)}
	}
	at, rows := len(buf), vectors[0].Len()
	for row := range rows {
		if row%rowsPerGrowth == 0 {
			buf = roomFor(buf, at, vectors, row, min(row+rowsPerGrowth, rows))
		}
		for i := range columns {
			switch c := &columns[i]; {
			case c.IsNull(row):
				at += copy(buf[at:], l.null)
			case c.kind == repeatedField:
				if x := c.Ints[row]; x != c.last || c.size == 0 {
					c.last, c.size = x, len(l.appendNumber(c.spelled[:0], c.Vector, row))
				}
				chunk := c.spelled
				*(*[stride]byte)(buf[at:]) = chunk
				at += c.size
			case c.kind == intField:
				at = len(table.AppendInteger(buf[:at], c.Ints[row]))
			case c.kind == bytesField:
				at = len(c.AppendText(buf[:at], row))
			default:
				start, end := int(c.Offsets[row]), int(c.Offsets[row+1])
				switch {
				case start == end:
					at += copy(buf[at:], l.empty)
				case l.keepPadding && (c.Bytes[start] == ' ' || c.Bytes[end-1] == ' '),
					c.kind == textField && bytes.ContainsAny(c.Bytes[start:end], l.special):
					at = len(l.escape(buf[:at], c.Bytes[start:end]))
				default:
					at = copyText(buf, at, c.Bytes, start, end)
				}
			}
			buf[at] = l.separator
			at++
		}
		at += copy(buf[at-1:], l.rowEnd) - 1
	}
	return buf[:at]
}

func (l *textLayout) appendNumber(dst []byte, v *table.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case kind == table.Bool && l.digitBools:
		return append(dst, '0'+byte(v.Ints[row]))
	case kind != table.Float || !l.exactFloats:
		return v.AppendText(dst, row)
	case v.Ints[row] == 0:
		return append(dst, "0p0"...)
	}
	return strconv.AppendFloat(dst, v.Float(row), 'b', -1, 64)
}
