package writer

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/table"
)

func tableOf(name string, schema table.Schema, indexes ...[]string) Table {
	tb := Table{Name: name, Indexes: indexes, View: &View{}}
	for _, f := range schema {
		tb.Columns = append(tb.Columns, Column{Field: f})
	}
	return tb
}

func TestCheck(t *testing.T) {
	for target, want := range map[Target]string{
		{Dialect: "oracle"}:                                    "not a target",
		{Dialect: "mysql", BulkFormat: "xml"}:                  "not a bulk_format",
		{Dialect: "sqlite", Schema: "dw"}:                      "no schemas",
		{Dialect: "postgres", Schema: strings.Repeat("é", 32)}: "63 bytes",
		{Dialect: "postgres", Schema: "dw", BulkFormat: "csv"}: "<nil>",
	} {
		if got := fmt.Sprint(target.Check()); !strings.Contains(got, want) {
			t.Errorf("%v: got %s, want %s", target, got, want)
		}
	}
}

func TestCheckTable(t *testing.T) {
	many := func(count int, kind string) (schema table.Schema) {
		for i := range count {
			schema = append(schema, fields(t, fmt.Sprint("c", i, " ", kind))...)
		}
		return schema
	}
	one := many(1, "text")
	for _, c := range []struct {
		dialect string
		table   Table
		want    string
	}{
		{"sqlite", tableOf("Starload_Batches", one), "reserved"},
		{"sqlite", tableOf("sqlite_x", one), "reserved"},
		{"duckdb", tableOf("a\nb", one), "control character"},
		{"duckdb", tableOf("t", fields(t, "Name text", "name int")), "do not tell apart"},
		{"postgres", tableOf(strings.Repeat("x", 56), one), "the view name"},
		{"postgres", tableOf(strings.Repeat("x", 55), one), "<nil>"},
		{"postgres", tableOf("t", fields(t, "xmin float")), "for itself"},
		{"postgres", tableOf("t", many(1601, "bool")), "at most 1600"},
		{"postgres", tableOf("t", many(1100, "int")), "split the table"},
		{"mysql", tableOf("t", fields(t, "🙂 int")), "emoji"},
		{"mysql", tableOf("t", fields(t, "x decimal(38,31)")), "30 digits"},
		{"mysql", tableOf("t", many(17, "text(1000)")), "split the table"},
		{"mysql", tableOf("t", many(40, "text(50)")), "split the table"},
		{"mysql", tableOf("t", many(17, "int"), many(17, "int").Names()), "at most 16"},
		{"sqlserver", tableOf("t", fields(t, "$(x) int")), "sqlcmd"},
		{"sqlserver", tableOf("t", one, one.Names()), "text(100)"},
		{"sqlserver", tableOf("t", many(2, "text(426)"), []string{"c0", "c1"}), "850"},
		{"sqlserver", tableOf("t", many(2, "text(425)"), []string{"c0", "c1"}), "<nil>"},
	} {
		if got := fmt.Sprint(Target{Dialect: c.dialect}.CheckTable(c.table)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.dialect, got, c.want)
		}
	}
}

func TestCheckValues(t *testing.T) {
	text := texts(table.Type{Length: 3}, "abc", "a\x00", "a🙂", "ab🙂", `\.`)
	ints := func(kind table.Kind, values ...int64) *table.Vector {
		return &table.Vector{Type: table.Of(kind), Ints: values}
	}
	for _, c := range []struct {
		target Target
		values *table.Vector
		want   []int
	}{
		{Target{Dialect: "sqlite"}, text, []int{1}},
		{Target{Dialect: "postgres"}, text, []int{1}},
		{Target{Dialect: "postgres", BulkFormat: "csv"}, text, []int{1, 4}},
		{Target{Dialect: "mysql"}, text, nil},
		{Target{Dialect: "sqlserver"}, text, []int{3}},
		{Target{Dialect: "sqlserver"}, ints(table.Float, 0, 1, int64(math.Float64bits(0x1p-1022))), []int{1}},
		{Target{Dialect: "mysql"}, ints(table.Date, firstDay-1, firstDay, lastDay, lastDay+1), []int{0, 3}},
		{Target{Dialect: "mysql"}, ints(table.Timestamp, (lastDay+1)*table.MicrosPerDay-1, (lastDay+1)*table.MicrosPerDay), []int{1}},
	} {
		var got []int
		c.target.CheckValues(c.values, func(row int, _ string) { got = append(got, row) })
		if !slices.Equal(got, c.want) {
			t.Errorf("%v, %s: refused %v, want %v", c.target, c.values.Type, got, c.want)
		}
	}
}
