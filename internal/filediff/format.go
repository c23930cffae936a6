package filediff

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// Format is how changes are written.
type Format int

// The formats. Each has one line, or one CSV record, to a key.
const (
	Text Format = iota
	CSV
	JSONLines
)

// appender spells a change. Goroutines share it.
type appender func(dst []byte, c *change) []byte

func (f Format) begin(l *layout) (head []byte, appendChange appender) {
	switch f {
	case CSV:
		return l.csvHeader(), l.appendCSV
	case JSONLines:
		return nil, l.appendJSON
	}
	return nil, l.appendText
}

// kind names the change, and returns the latest row of its key.
func (c *change) kind() (name string, sign byte, row []table.Cell) {
	switch {
	case len(c.cells[before]) == 0:
		return "added", '+', c.cells[after]
	case len(c.cells[after]) == 0:
		return "removed", '-', c.cells[before]
	}
	return "changed", '~', c.cells[after]
}

// appendWord quotes text unless it is one plain word, which also keeps it from steering a terminal.
func appendWord(dst, text []byte) []byte {
	odd := func(r rune) bool { return r == ' ' || r == '"' || r == ',' || r == '=' || !unicode.IsPrint(r) }
	if len(text) == 0 || string(text) == "NULL" || bytes.ContainsFunc(text, odd) {
		return strconv.AppendQuote(dst, string(text))
	}
	return append(dst, text...)
}

func appendCell(dst []byte, cell table.Cell) []byte {
	if !cell.HasValue() {
		return append(dst, "NULL"...)
	}
	return appendWord(dst, cell.Bytes())
}

func (l *layout) appendNamed(dst []byte, row []table.Cell, i int) []byte {
	return appendCell(append(appendWord(dst, []byte(l.columns[i].Name)), '='), row[i])
}

func (l *layout) appendKey(dst []byte, row []table.Cell) []byte {
	for i := range l.keys {
		dst = append(l.appendNamed(dst, row, i), ' ')
	}
	return dst[:len(dst)-1]
}

func (l *layout) appendText(dst []byte, c *change) []byte {
	_, sign, row := c.kind()
	dst = l.appendKey(append(dst, sign, ' '), row)
	gap := "  "
	for _, i := range c.changed {
		dst = append(appendWord(append(dst, gap...), []byte(l.columns[i].Name)), ": "...)
		dst, gap = appendCell(append(appendCell(dst, c.cells[before][i]), " -> "...), row[i]), ", "
	}
	for i := l.keys; i < len(row) && len(c.changed) == 0; i++ {
		if !row[i].IsAbsent() {
			dst, gap = l.appendNamed(append(dst, gap...), row, i), ", "
		}
	}
	return append(dst, '\n')
}

func (l *layout) csvHeader() (head []byte) {
	var names []string
	add := func(name string) {
		for slices.ContainsFunc(names[:min(len(names), l.keys)], func(key string) bool { return strings.EqualFold(key, name) }) {
			name += "_"
		}
		names, head = append(names, name), append(writer.AppendSpreadsheetField(head, name), ',')
	}
	for _, c := range l.columns[:l.keys] {
		add(c.Name)
	}
	add("change")
	add("changed_columns")
	for _, c := range l.columns[l.keys:] {
		for side, prefix := range []string{"old_", "new_"} {
			if c.at[side] >= 0 {
				add(prefix + c.Name)
			}
		}
	}
	head[len(head)-1] = '\n'
	return head
}

func appendField(dst []byte, row []table.Cell, i int) []byte {
	switch {
	case len(row) == 0 || !row[i].HasValue():
	case len(row[i].Bytes()) == 0:
		dst = append(dst, `""`...)
	default:
		dst = writer.AppendSpreadsheetField(dst, string(row[i].Bytes()))
	}
	return append(dst, ',')
}

func (l *layout) changedNames(c *change) []string {
	names := make([]string, len(c.changed))
	for n, i := range c.changed {
		names[n] = l.columns[i].Name
	}
	return names
}

func (l *layout) appendCSV(dst []byte, c *change) []byte {
	kind, _, row := c.kind()
	for i := range l.keys {
		dst = appendField(dst, row, i)
	}
	dst = append(append(dst, kind...), ',')
	dst = append(writer.AppendSpreadsheetField(dst, strings.Join(l.changedNames(c), ",")), ',')
	for i := l.keys; i < len(l.columns); i++ {
		for side, cells := range c.cells {
			if l.columns[i].at[side] >= 0 {
				dst = appendField(dst, cells, i)
			}
		}
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func appendString(dst, text []byte) []byte {
	if !slices.ContainsFunc(text, func(b byte) bool { return b < ' ' || b == '"' || b == '\\' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(string(text)) // a string cannot fail
	return append(dst, quoted...)
}

// appendObject writes the columns from first up to end as the member of the given name.
func (l *layout) appendObject(dst []byte, name string, row []table.Cell, first, end int) []byte {
	dst = append(append(append(dst, `,"`...), name...), `":{`...)
	for i := first; i < end; i++ {
		if row[i].IsAbsent() {
			continue
		}
		if dst = append(appendString(dst, []byte(l.columns[i].Name)), ':'); row[i].HasValue() {
			dst = append(appendString(dst, row[i].Bytes()), ',')
		} else {
			dst = append(dst, "null,"...)
		}
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), '}')
}

func (l *layout) appendJSON(dst []byte, c *change) []byte {
	kind, _, row := c.kind()
	dst = l.appendObject(appendString(append(dst, `{"change":`...), []byte(kind)), "key", row, 0, l.keys)
	if len(c.changed) > 0 {
		dst = append(dst, `,"columns":[`...)
		for _, i := range c.changed {
			dst = append(appendString(dst, []byte(l.columns[i].Name)), ',')
		}
		dst[len(dst)-1] = ']'
	}
	for side, name := range []string{"old", "new"} {
		if cells := c.cells[side]; len(cells) > 0 {
			dst = l.appendObject(dst, name, cells, l.keys, len(cells))
		}
	}
	return append(dst, "}\n"...)
}
