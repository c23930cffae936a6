package writer

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/sqlc-dev/teesql/parser"

	"github.com/starload/starload/table"
)

// decodeBCP reads a data file as Microsoft's description of non-XML format files and
// of prefix lengths says to.
func decodeBCP(t *testing.T, format, data []byte) (rows [][]string) {
	lines := strings.Split(string(format), "\r\n")
	described := lines[2 : len(lines)-1]
	if lines[0] != "12.0" || lines[1] != strconv.Itoa(len(described)) || lines[len(lines)-1] != "" {
		t.Fatalf("format file:\n%s", format)
	}
	le := binary.LittleEndian
	for len(data) > 0 {
		var row []string
		for i, line := range described {
			var position, prefix, longest, column int
			var hostType, terminator, name, collation string
			_, err := fmt.Sscanf(line, "%d %s %d %d %q %d %s %q", &position, &hostType, &prefix, &longest, &terminator, &column, &name, &collation)
			check(t, err)
			if position != i+1 || column != i+1 || terminator != "" {
				t.Fatalf("format file line %q", line)
			}
			count := slices.Clone(data[:prefix])
			if data = data[prefix:]; bytes.Count(count, []byte{0xff}) == prefix {
				row = append(row, "NULL")
				continue
			}
			size := int(le.Uint64(append(count, make([]byte, 8)...)))
			if longest > 0 && size > longest {
				t.Fatalf("%d bytes in the field %q", size, line)
			}
			value := data[:size]
			data = data[size:]
			switch hostType {
			case "SQLBIGINT":
				row = append(row, fmt.Sprint(int64(le.Uint64(value))))
			case "SQLFLT8":
				row = append(row, fmt.Sprint(math.Float64frombits(le.Uint64(value))))
			case "SQLBIT":
				row = append(row, fmt.Sprint(value[0] == 1))
			case "SQLNCHAR":
				units := make([]uint16, size/2)
				check(t, binary.Read(bytes.NewReader(value), le, units))
				row = append(row, string(utf16.Decode(units)))
			default:
				t.Fatalf("unknown type in %q", line)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func TestSQLServerDataFiles(t *testing.T) {
	schema := fields(t, "i int", "f float", "b bool", "short text(4)", "long text", "n decimal(38,37)", "d date", "c time", "at timestamp", "u uuid")
	v := table.NewVectors(schema)
	long := strings.Repeat("\\\r\n\"é", 9000)
	v[3], v[4], v[9] = texts(schema[3].Type, "", "🙂\x00\t"), texts(schema[4].Type, "", long), texts(schema[9].Type, strings.Repeat("\x00", 16), strings.Repeat("\xff", 16))
	for c, values := range map[int][]int64{0: {math.MinInt64, -1}, 2: {0, 1}, 6: {firstDay, lastDay}, 7: {0, 1}, 8: {0, -1}} {
		v[c].Ints = values
	}
	v[1].AppendFloat(0.1)
	v[1].AppendFloat(-math.MaxFloat64)
	v[5].AppendDecimal(decimal128.Num{})
	v[5].AppendDecimal(decimal128.GetMaxValue(38).Negate())
	for _, column := range v {
		column.AppendNull()
	}
	var data bytes.Buffer
	write(t, Target{Dialect: "sqlserver"}.NewBulk("t", Load{Set: schema}, into(&data)), v)
	want := [][]string{
		{"-9223372036854775808", "0.1", "false", "", "", "0." + strings.Repeat("0", 37), "0001-01-01", "00:00:00", "1970-01-01 00:00:00", "00000000-0000-0000-0000-000000000000"},
		{"-1", "-1.7976931348623157e+308", "true", "🙂\x00\t", long, "-9." + strings.Repeat("9", 37), "9999-12-31", "00:00:00.000001", "1969-12-31 23:59:59.999999", "ffffffff-ffff-ffff-ffff-ffffffffffff"},
		slices.Repeat([]string{"NULL"}, len(schema)),
	}
	if got := decodeBCP(t, bcpFormatFile(schema), data.Bytes()); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %.60q", got)
	}
}

// BULK INSERT fails if it is told of an order that the file does not have.
func TestSQLServerKnowsWhenAFileIsInOrder(t *testing.T) {
	for _, c := range []struct {
		blocks [][]int64
		want   bool
	}{{[][]int64{{-5, 2}, {2, 3}, {9}}, true}, {[][]int64{{1, 5}, {4, 6}}, false}, {[][]int64{{2, 1}, {3}}, false}, {[][]int64{{1}, {3, 2}, {4}}, false}} {
		var blocks [][]*table.Vector
		for _, values := range c.blocks {
			blocks = append(blocks, []*table.Vector{{Type: table.Of(table.Int), Ints: values}})
		}
		if file := write(t, Target{Dialect: "sqlserver"}.NewBulk("t", Load{Set: fields(t, "sk int")}, into(io.Discard)), blocks...); file.Ascending != c.want {
			t.Errorf("%v: %+v", c.blocks, file)
		}
	}
}

var dynamicSQL = regexp.MustCompile(`EXEC (?:\(|sp_executesql )N'((?:[^']|'')*)'`)

// parseTSQL parses a script and the statements that it runs through EXEC, and counts them by kind.
func parseTSQL(t *testing.T, sql string, kinds map[string]int) {
	script, err := parser.Parse(t.Context(), strings.NewReader(sql))
	if err != nil {
		t.Fatalf("%v in\n%s", err, sql)
	}
	tree, err := parser.MarshalScript(script)
	check(t, err)
	for _, kind := range regexp.MustCompile(`"\$type": "(\w+)Statement"`).FindAllSubmatch(tree, -1) {
		kinds[string(kind[1])]++
	}
	for _, inner := range dynamicSQL.FindAllStringSubmatch(sql, -1) {
		parseTSQL(t, strings.ReplaceAll(inner[1], "''", "'"), kinds)
	}
}

func TestSQLServerScriptsParse(t *testing.T) {
	const name = "a [b] 'c' é%"
	schema := fields(t, "sk int", name+" text(9)", "is_current bool", "from date", "to timestamp", "n decimal(9,2)", "u uuid", "f float", "c time", "note text")
	before := tableOf(name, schema, []string{name, "from"})
	before.PrimaryKey, before.View = "sk", &View{Where: []Condition{{Column: "is_current", Equals: 1}, {Column: "to"}, {Column: "u", Null: true}}}
	after := before
	after.Columns = append(slices.Clone(before.Columns), Column{Field: table.Field{Name: "added"}})
	after.Columns[1].Type.Length = 20
	loads := []Load{
		{Op: Insert, Set: schema},
		{Op: Delete, Match: schema[1:4]},
		{Op: Update, Match: schema[:1], Set: schema[1:], Guard: &before.View.Where[0]},
		{Op: Copy, Match: schema[:1], Set: schema[:3]},
	}
	for i := range loads {
		loads[i].File = File{Name: FileName(name, string(loads[i].Op)+".dat"), Rows: 1, Digest: "00ff", Ascending: i > 1}
	}
	count := int64(5)
	for label, c := range map[string]struct {
		change TableChange
		want   map[string]int
	}{
		"create":   {TableChange{After: before}, map[string]int{"CreateSchema": 1, "CreateTable": 6, "CreateIndex": 1, "CreateOrAlterView": 1, "Insert": 3}},
		"alter":    {TableChange{Before: &before, After: after, RowsBefore: &count}, map[string]int{"AlterTableAlterColumn": 1, "AlterTableAddTableElement": 1, "DropIndex": 1, "CreateIndex": 1, "DropView": 1}},
		"recreate": {TableChange{Before: &before, After: after, Recreate: true}, map[string]int{"DropTable": 1, "CreateTable": 5}},
		"adopted":  {TableChange{Before: &before, After: before, Adopted: true}, map[string]int{"SetIdentityInsert": 2, "CreateIndex": 0, "Insert": 6}},
	} {
		t.Run(label, func(t *testing.T) {
			c.change.Loads = loads
			plan := Plan{Target: Target{Dialect: "sqlserver", Schema: name}, Job: "job", Batch: 7, ID: "id", Tables: []TableChange{c.change}}
			if c.change.Before != nil {
				plan.After = "earlier"
			}
			files, err := plan.Files()
			check(t, err)
			script := string(files["apply.sql"])
			kinds := map[string]int{}
			parseTSQL(t, strings.Replace(script, ":on error exit\n", "", 1), kinds)
			for kind, want := range map[string]int{"TryCatch": 1, "BeginTransaction": 1, "CommitTransaction": 1, "BulkInsert": 4, "Update": 1, "Delete": 1} {
				c.want[kind] = want
			}
			// The parser passes over some text that it does not know, so nothing may be missing.
			c.want["Throw"], c.want["Execute"] = strings.Count(script, "THROW"), strings.Count(script, "EXEC ")
			for kind, want := range c.want {
				if kinds[kind] != want {
					t.Errorf("%d %s statements, want %d: %v", kinds[kind], kind, want, kinds)
				}
			}
			for _, l := range loads {
				if format := formatFileName(l); files[format] == nil || !strings.Contains(script, "$(STARLOAD_OUT)/000007/"+format) {
					t.Errorf("%s is not written or not used", format)
				}
			}
			if strings.Count(script, "ORDER (c1 ASC)") != 2 || !strings.HasPrefix(script, "\uFEFF") {
				t.Errorf("no ORDER hints or no byte-order mark:\n%s", script)
			}
		})
	}
}
