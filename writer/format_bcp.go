package writer

import (
	"bytes"
	"encoding/binary"
	"fmt"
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

func appendBCPRows(dst []byte, schema table.Schema, columns []*table.Vector) []byte {
	fields := make([]bcpField, len(columns))
	for i, f := range schema {
		fields[i] = bcpFieldOf(f.Type)
	}
	le := binary.LittleEndian
	null := bytes.Repeat([]byte{0xff}, 8)
	var text []byte
	var count [8]byte
	for row := range columns[0].Len() {
		for i, v := range columns {
			f := &fields[i]
			dst = append(dst, null[:f.prefix]...)
			start := len(dst)
			switch kind := v.Type.Kind; {
			case v.IsNull(row):
				continue
			case kind == table.Int || kind == table.Float || kind == table.Bool:
				dst = le.AppendUint64(dst, uint64(v.Ints[row]))[:start+f.size]
			default:
				text = v.AppendText(text[:0], row)
				dst = appendUTF16(dst, text)
			}
			le.PutUint64(count[:], uint64(len(dst)-start))
			copy(dst[start-f.prefix:start], count[:])
		}
	}
	return dst
}

func appendUTF16(dst, text []byte) []byte {
	for len(text) > 0 {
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
