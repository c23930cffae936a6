package expr

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/starload/starload/table"
)

// target is the type that a cast gives, and the narrower bounds of its SSIS type.
// For an implicit conversion it has only the Type.
type target struct {
	table.Type
	name        string
	least, most int64             // of an integer or a currency, if most is not 0
	single      bool              // a float of 32 bits
	tick        int64             // microseconds that a time must be a multiple of, if not 0
	serial      bool              // a number converts to it, as days since 1899-12-30
	codePage    int               // that Length counts the bytes of; 0 for UTF-16 units
	encoding    encoding.Encoding // of the code page
}

type ssisType struct {
	target
	parameters string
}

func integer(least, most int64) ssisType {
	return ssisType{target: target{Type: intType, least: least, most: most}}
}

func ofKind(kind table.Kind, parameters string) ssisType {
	return ssisType{target{Type: table.Of(kind)}, parameters}
}

var ssisTypes = map[string]ssisType{
	"DT_I1":                integer(math.MinInt8, math.MaxInt8),
	"DT_I2":                integer(math.MinInt16, math.MaxInt16),
	"DT_I4":                integer(math.MinInt32, math.MaxInt32),
	"DT_I8":                integer(math.MinInt64, math.MaxInt64),
	"DT_UI1":               integer(0, math.MaxUint8),
	"DT_UI2":               integer(0, math.MaxUint16),
	"DT_UI4":               integer(0, math.MaxUint32),
	"DT_UI8":               integer(0, math.MaxInt64),
	"DT_R4":                {target: target{Type: floatType, single: true}},
	"DT_R8":                ofKind(table.Float, ""),
	"DT_NUMERIC":           ofKind(table.Decimal, "precision,scale"),
	"DT_DECIMAL":           {target{Type: table.DecimalOf(29, 0)}, "scale"},
	"DT_CY":                {target: target{Type: table.DecimalOf(intDigits, 4), least: math.MinInt64, most: math.MaxInt64}},
	"DT_BOOL":              ofKind(table.Bool, ""),
	"DT_WSTR":              ofKind(table.Text, "length"),
	"DT_STR":               ofKind(table.Text, "length,code_page"),
	"DT_NTEXT":             ofKind(table.Text, ""),
	"DT_TEXT":              ofKind(table.Text, "code_page"),
	"DT_GUID":              ofKind(table.UUID, ""),
	"DT_DBDATE":            ofKind(table.Date, ""),
	"DT_DBTIME":            ofKind(table.Time, ""),
	"DT_DBTIME2":           ofKind(table.Time, "digits"),
	"DT_DATE":              {target: target{Type: timestampType, serial: true}},
	"DT_FILETIME":          ofKind(table.Timestamp, ""),
	"DT_DBTIMESTAMP":       ofKind(table.Timestamp, ""),
	"DT_DBTIMESTAMP2":      ofKind(table.Timestamp, "digits"),
	"DT_DBTIMESTAMPOFFSET": ofKind(table.Timestamp, "digits"),
}

// isTypeName tells a cast from a column in brackets. A column may well be called
// dt_created, so an unknown name counts only in upper case.
func isTypeName(word string) bool {
	_, known := ssisTypes[strings.ToUpper(word)]
	return known || strings.HasPrefix(word, "DT_") && word == strings.ToUpper(word)
}

func newTarget(offset int, name string, values []int) target {
	known, found := ssisTypes[name]
	if !found {
		refuse(offset, "unknown type %s (a column of that name needs [brackets] here): %s", shorten(name, 60), suggest(name, "type", slices.Sorted(maps.Keys(ssisTypes))))
	}
	parameters := strings.FieldsFunc(known.parameters, func(r rune) bool { return r == ',' })
	if len(values) != len(parameters) {
		refuse(offset, "write this type as (%s)", strings.Join(append([]string{name}, parameters...), ","))
	}
	t := known.target
	t.name = name
	for i, parameter := range parameters {
		within := func(least, most int) int {
			if values[i] < least || values[i] > most {
				refuse(offset, "the %s of this %s must be from %d to %d", parameter, name, least, most)
			}
			return values[i]
		}
		switch {
		case parameter == "precision":
			t.Precision = within(1, table.MaxPrecision)
		case parameter == "scale" && name == "DT_DECIMAL":
			t.Scale = within(0, 28)
		case parameter == "scale":
			t.Scale = within(0, t.Precision)
		case parameter == "length" && name == "DT_STR":
			t.Length = within(1, 8000)
		case parameter == "length":
			t.Length = within(1, 4000)
		case parameter == "digits":
			t.tick = powersOfTen[max(6-within(0, 7), 0)]
		default:
			t.codePage, t.encoding = values[i], findCodePage(offset, values[i])
		}
		t.name += fmt.Sprint(",", values[i])
	}
	return t
}

// codePageNames holds those that are not registered as windows-N or IBMN.
var codePageNames = map[int]string{
	932: "Shift_JIS", 949: "EUC-KR", 950: "Big5", 20127: "US-ASCII",
	28591: "ISO-8859-1", 28592: "ISO-8859-2", 28605: "ISO-8859-15", 65001: "UTF-8",
}

func findCodePage(offset, number int) encoding.Encoding {
	for _, name := range []string{codePageNames[number], fmt.Sprint("windows-", number), fmt.Sprint("IBM", number)} {
		if found, _ := ianaindex.IANA.Encoding(name); found != nil {
			return found
		}
	}
	refuse(offset, "unknown code page %d: use one such as 1252 or 65001, or cast to DT_WSTR", number)
	return nil
}
