package writer

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// bcpFormat puts a little-endian byte count before each field, all ones for NULL, so
// that no byte of a value is special and no code page is involved.
var bcpFormat = &fileFormat{extension: "dat", appendRows: appendBCPRows}

// bcpField is how a type is held in a data file and in the table that it is loaded into.
type bcpField struct {
	hostType     string
	prefix, size int // bytes; size 0 has no limit
	stageType    string
}

func bcpFieldOf(t table.Type) bcpField {
	switch {
	case t.Kind == table.Int:
		return bcpField{"SQLBIGINT", 1, 8, "bigint"}
	case t.Kind == table.Float:
		return bcpField{"SQLFLT8", 1, 8, "float"}
	case t.Kind == table.Bool:
		return bcpField{"SQLBIT", 1, 1, "bit"}
	case t.Kind != table.Text:
		t.Length = widestValue
	case t.Length == 0 || t.Length > longestNvarchar:
		return bcpField{"SQLNCHAR", 8, 0, "nvarchar(max) COLLATE DATABASE_DEFAULT"}
	}
	return bcpField{"SQLNCHAR", 2, 2 * t.Length, fmt.Sprintf("nvarchar(%d) COLLATE DATABASE_DEFAULT", t.Length)}
}

// bcpFormatFile describes a data file to BULK INSERT.
func bcpFormatFile(schema table.Schema) []byte {
	text := fmt.Appendf(nil, "12.0\r\n%d\r\n", len(schema))
	for i, column := range schema {
		f := bcpFieldOf(column.Type)
		text = fmt.Appendf(text, "%d\t%s\t%d\t%d\t\"\"\t%[1]d\t%[5]s\t\"\"\r\n", i+1, f.hostType, f.prefix, f.size, stageColumn(i))
	}
	return text
}

func appendBCPRows(buf []byte, schema table.Schema, vectors []*table.Vector) []byte {
	return rowLayout{writerFor: func(column int, _ *table.Vector) fieldWriter { return bcpFieldOf(schema[column].Type).write }}.appendRows(buf, vectors)
}

func (f bcpField) write(buf []byte, ends []int, v *table.Vector, first int) {
	le, kind := binary.LittleEndian, v.Type.Kind
	var spelled [widestValue]byte
	for i, at := range ends {
		row, start := first+i, at+f.prefix
		switch {
		case v.IsNull(row):
			le.PutUint64(buf[at:], math.MaxUint64)
			ends[i] = start
			continue
		case kind == table.Int || kind == table.Float || kind == table.Bool:
			le.PutUint64(buf[start:], uint64(v.Ints[row]))
			ends[i] = start + f.size
		case kind == table.Text:
			ends[i] = len(appendUTF16(buf[:start], v.At(row)))
		default:
			ends[i] = len(appendUTF16(buf[:start], v.AppendText(spelled[:0], row)))
		}
		for b := range f.prefix {
			buf[at+b] = byte((ends[i] - start) >> (8 * b))
		}
	}
}

func appendUTF16(dst, text []byte) []byte {
	for len(text) > 0 {
		if c := text[0]; c < utf8.RuneSelf {
			dst, text = append(dst, c, 0), text[1:]
			continue
		}
		r, size := utf8.DecodeRune(text)
		text = text[size:]
		if size == utf8.UTFMax {
			var first rune
			first, r = utf16.EncodeRune(r)
			dst = binary.LittleEndian.AppendUint16(dst, uint16(first))
		}
		dst = binary.LittleEndian.AppendUint16(dst, uint16(r))
	}
	return dst
}
