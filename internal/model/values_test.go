package model

import (
	"cmp"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A value is a string, spelled as export spells it, or null.
const null = "\x00"

type row = map[string]string

const (
	dateLayout      = "2006-01-02"
	timestampLayout = "2006-01-02 15:04:05.999999"
	day             = 24 * time.Hour
)

func moment(text string) time.Time {
	t, err := time.Parse(timestampLayout[:min(len(text), len(timestampLayout))], text)
	if err != nil {
		panic(err)
	}
	return t
}

var awkwardText = []string{
	"a", "A", "b", " a", "a ", "a b", "AB", "a\tb", "NULL", `\N`, "NA", "007", `"`, `""`, `it's`, `a,b`, `a;b|c`, `back\slash\`, `\.`,
	"two\nlines", "cr\r\nlf", "lone\rcr", "\n", "é", "É", "日本語", "😀", "=1+1", "'); DROP TABLE x; --", "$(x)", "$", "%s",
}

var samples = map[string][]string{
	"text":           append([]string{strings.Repeat("long ", 70)}, awkwardText...),
	"text(40)":       awkwardText,
	"int":            {"0", "1", "-1", "127", "128", "-32769", "2147483648", "9223372036854775807", "-9223372036854775808"},
	"decimal(12,2)":  {"0.00", "4.50", "-4.50", "0.01", "100.00", "9999999999.99", "-9999999999.99"},
	"decimal(18,0)":  {"0", "7", "999999999999999999", "-999999999999999999"},
	"decimal(38,10)": {"0.0000000000", "0.0000000001", "-1.5000000000", "9999999999999999999999999999.9999999999", "-9999999999999999999999999999.9999999999"},
	"float":          {"0", "1", "-1.5", "0.1", "0.30000000000000004", "1e+21", "1.7976931348623157e+308", "-1.7976931348623157e+308", "2.2250738585072014e-308"},
	"bool":           {"true", "false"},
	"date":           {"0001-01-01", "1582-10-10", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"},
	"time":           {"00:00:00", "00:00:00.000001", "12:30:00.5", "23:59:59.999999"},
	"timestamp":      {"0001-01-01 00:00:00", "1969-12-31 23:59:59.999999", "1970-01-01 00:00:00", "2027-03-28 02:30:00.25", "9999-12-31 23:59:59.999999"},
	"uuid":           {"00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-426614174000", "ffffffff-ffff-ffff-ffff-ffffffffffff"},
}

// dice adds the choices that generators make to a seeded source.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 1))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func shuffle[T any](d dice, list []T) {
	d.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

// keyValue draws from enough values to tell hundreds of members apart.
func (d dice) keyValue(c column) string {
	n := d.IntN(2000)
	switch {
	case c.loose():
		return fmt.Sprintf("key %c%d", 'a'+n%3, n)
	case d.oneIn(4):
		return pick(d, samples[c.typ]...)
	}
	switch c.typ {
	case "int", "decimal(18,0)":
		return strconv.Itoa((n - 300) * pick(d, 1, 1, 1<<33))
	case "text", "text(40)":
		return pick(d, "", "k", "K", "a long shared prefix of keys ") + strconv.Itoa(n)
	case "decimal(12,2)":
		return fmt.Sprintf("%d.25", n-300)
	case "decimal(38,10)":
		return fmt.Sprintf("%d.2500000000", n-300)
	case "float":
		return fmt.Sprintf("%d.5", n-300)
	case "date":
		return moment("1968-01-01").AddDate(0, 0, n).Format(dateLayout)
	case "timestamp":
		return moment("1969-12-01").Add(time.Duration(n) * time.Hour).Format(timestampLayout)
	case "uuid":
		return fmt.Sprintf("%08x-0000-4000-8000-%012x", n%2<<31, n)
	}
	return pick(d, samples[c.typ]...)
}

// respell gives another spelling of the same value, at times.
func (d dice) respell(value, typ string) string {
	switch {
	case value == null || !d.oneIn(4):
		return value
	case typ == "bool":
		return map[string]string{"true": "Y", "false": "FALSE"}[value]
	case typ == "timestamp":
		return strings.Replace(value, " ", "T", 1)
	case typ == "uuid":
		return strings.ToUpper(value)
	case strings.HasPrefix(typ, "decimal") && strings.Contains(value, "."):
		return strings.TrimSuffix(strings.TrimRight(value, "0"), ".")
	}
	return value
}

func compareValues(typ, a, b string) int {
	if typ != "int" && typ != "float" && !strings.HasPrefix(typ, "decimal") {
		return cmp.Compare(a, b)
	}
	return number(a).Cmp(number(b))
}

func number(value string) *big.Rat {
	n, ok := new(big.Rat).SetString(value)
	if !ok {
		panic(fmt.Sprintf("%q is not a number", value))
	}
	return n
}

func csvField(value string) string {
	switch {
	case value == null:
		return ""
	case value == "" || strings.ContainsAny(value, ",;|\"\r\n\t") || strings.TrimSpace(value) != value:
		return `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	}
	return value
}

func csvLine(names []string, r row) string {
	fields := make([]string, len(names))
	for i, name := range names {
		fields[i] = csvField(r[name])
	}
	return strings.Join(fields, ",")
}

// sheet is a table's content.
type sheet struct {
	names []string
	rows  []row
}

// parseCSV keeps NULL apart from the empty string, which encoding/csv cannot.
func parseCSV(text string) (s sheet) {
	var fields []string
	start, quoted := 0, false
	for i, c := range text {
		if c == '"' {
			quoted = !quoted
		}
		if quoted || c != ',' && c != '\n' {
			continue
		}
		field := cmp.Or(text[start:i], null)
		if field[0] == '"' {
			field = strings.ReplaceAll(field[1:len(field)-1], `""`, `"`)
		}
		if fields, start = append(fields, field), i+1; c == ',' {
			continue
		}
		if s.names == nil {
			s.names = fields
		} else {
			r := row{}
			for k, name := range s.names {
				r[name] = fields[k]
			}
			s.rows = append(s.rows, r)
		}
		fields = nil
	}
	return s
}

func (s sheet) lines() []string {
	lines := make([]string, len(s.rows))
	for i, r := range s.rows {
		lines[i] = csvLine(s.names, r)
	}
	return lines
}

func (s sheet) String() string {
	return strings.Join(append([]string{strings.Join(s.names, ",")}, s.lines()...), "\n") + "\n"
}

func (s sheet) without(names ...string) sheet {
	s.names = slices.DeleteFunc(slices.Clone(s.names), func(name string) bool { return slices.Contains(names, name) })
	return s
}

func (s sheet) sorted() sheet {
	s.rows = slices.Clone(s.rows)
	slices.SortFunc(s.rows, func(a, b row) int {
		for _, name := range s.names {
			if order := cmp.Compare(a[name], b[name]); order != 0 {
				return order
			}
		}
		return 0
	})
	return s
}

// difference describes how two sheets differ, or is empty.
func difference(got, want sheet) string {
	if !slices.Equal(got.names, want.names) {
		return fmt.Sprintf("got the columns %v\nwant %v", got.names, want.names)
	}
	gotLines, wantLines := got.lines(), want.lines()
	if slices.Equal(gotLines, wantLines) {
		return ""
	}
	report := fmt.Sprintf("got %d rows, want %d\n     %s\n", len(gotLines), len(wantLines), strings.Join(got.names, ","))
	extra, lacking := surplus(gotLines, wantLines), surplus(wantLines, gotLines)
	if len(extra)+len(lacking) == 0 {
		i := 0
		for gotLines[i] == wantLines[i] {
			i++
		}
		return report + fmt.Sprintf("in another order: row %d is\n     %q\nwant %q", i+1, gotLines[i], wantLines[i])
	}
	const shown = 6
	for _, line := range extra[:min(len(extra), shown)] {
		report += fmt.Sprintf("got  %q\n", line)
	}
	for _, line := range lacking[:min(len(lacking), shown)] {
		report += fmt.Sprintf("want %q\n", line)
	}
	return report
}

func surplus(lines, others []string) (extra []string) {
	counts := map[string]int{}
	for _, line := range others {
		counts[line]++
	}
	for _, line := range lines {
		if counts[line]--; counts[line] < 0 {
			extra = append(extra, line)
		}
	}
	return extra
}
