package writer

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

var dialects = map[string]*dialect{
	"sqlite": sqlite, "postgres": postgres, "sqlserver": sqlserver, "mysql": mysql, "duckdb": duckdb,
}

// ownPrefix starts the names of the ledger and of the scripts' working tables.
const ownPrefix = "starload_"

func (t Target) fileFormat() *fileFormat {
	switch t.BulkFormat {
	case "csv":
		return csvFormat
	case "parquet":
		return parquetFormat
	}
	return dialects[t.Dialect].formats[0]
}

// Check reports a dialect, bulk format or schema that cannot be used. The other
// methods need a target that passes.
func (t Target) Check() error {
	d := dialects[t.Dialect]
	switch {
	case d == nil:
		return fmt.Errorf("%q is not a target: use sqlite, postgres, sqlserver, mysql or duckdb", t.Dialect)
	case t.BulkFormat != "" && t.BulkFormat != "csv" && t.BulkFormat != "parquet":
		return fmt.Errorf("%q is not a bulk_format: use csv or parquet, or leave it out for the target's own", t.BulkFormat)
	case t.Schema == "":
		return nil
	case d.createSchema == nil:
		return fmt.Errorf("%s has no schemas: take `schema` out of the job file", d.title)
	}
	return d.checkName("schema", t.Schema)
}

// CheckTable reports a name, type, column count or index that the target cannot hold.
func (t Target) CheckTable(tb Table) error {
	d := dialects[t.Dialect]
	if err := d.checkName("table", tb.Name); err != nil {
		return err
	}
	for _, prefix := range append([]string{ownPrefix}, d.reservedPrefixes...) {
		if strings.HasPrefix(strings.ToLower(tb.Name), prefix) {
			return fmt.Errorf("the table name %q starts with %s, which is reserved: choose another", tb.Name, prefix)
		}
	}
	if tb.View != nil {
		if err := d.checkName("view", tb.viewName()); err != nil {
			return err
		}
	}
	if len(tb.Columns) > d.maxColumns {
		return fmt.Errorf("%s has %d columns, and %s takes at most %d: split the table", tb.Name, len(tb.Columns), d.title, d.maxColumns)
	}
	seen := map[string]string{}
	for _, c := range tb.Columns {
		if err := d.checkName("column", c.Name); err != nil {
			return err
		}
		folded := strings.ToLower(c.Name)
		if other, ok := seen[folded]; ok {
			return fmt.Errorf("%s has the columns %q and %q, which databases do not tell apart: rename one", tb.Name, other, c.Name)
		}
		if slices.Contains(d.reservedColumns, folded) {
			return fmt.Errorf("%s keeps the column name %q for itself: rename it, with `from` naming the header", d.title, c.Name)
		}
		seen[folded] = c.Name
	}
	for _, index := range tb.Indexes {
		if d.maxIndexColumns > 0 && len(index) > d.maxIndexColumns {
			return fmt.Errorf("%s needs an index on %d columns, and %s takes at most %d: use a key of fewer columns", tb.Name, len(index), d.title, d.maxIndexColumns)
		}
	}
	if d.checkTable != nil {
		return d.checkTable(tb)
	}
	return nil
}

func (d *dialect) checkName(what, name string) error {
	var problem string
	switch {
	case name == "":
		problem = "is empty"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		problem = "has a control character"
	case d.nameProblem != nil:
		problem = d.nameProblem(name)
	}
	if problem == "" {
		return nil
	}
	return fmt.Errorf("%s cannot hold the %s name %q, which %s: rename it", d.title, what, name, problem)
}

// checkRowSize refuses a table whose fullest row would not fit in the given bytes.
func checkRowSize(tb Table, title string, limit int, size func(table.Type) int) error {
	total := 0
	for _, c := range tb.Columns {
		total += size(c.Type)
	}
	if total > limit {
		return fmt.Errorf("a row of %s can need %d bytes, and %s has room for %d: split the table, or declare text(n) columns as text", tb.Name, total, title, limit)
	}
	return nil
}

var firstDay, lastDay = table.Days(1, 1, 1), table.Days(9999, 12, 31)

// CheckValues calls refuse for each value that the target cannot hold.
func (t Target) CheckValues(v *table.Vector, refuse func(row int, reason string)) {
	d := dialects[t.Dialect]
	switch v.Type.Kind {
	case table.Text:
		if !d.holdsNUL && bytes.IndexByte(v.Bytes, 0) >= 0 {
			for row := range v.Len() {
				if bytes.IndexByte(v.At(row), 0) >= 0 {
					refuse(row, d.title+" cannot hold the character NUL in text")
				}
			}
		}
	case table.Date, table.Timestamp:
		first, end := firstDay, lastDay+1
		if v.Type.Kind == table.Timestamp {
			first, end = first*table.MicrosPerDay, end*table.MicrosPerDay
		}
		for row, x := range v.Ints {
			if uint64(x-first) >= uint64(end-first) {
				refuse(row, "dates must be in the years 1 to 9999")
			}
		}
	}
	if d.checkValues != nil {
		d.checkValues(t, v, refuse)
	}
}

func (tb *Table) viewName() string { return tb.Name + "_current" }

// column returns the named column, or nil.
func (tb *Table) column(name string) *Column {
	if i := slices.IndexFunc(tb.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &tb.Columns[i]
	}
	return nil
}
