package reader

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/xuri/excelize/v2"

	"github.com/starload/starload/table"
)

// workbookOf puts rows on a second sheet, after a cover.
func workbookOf(t *testing.T, adjust func(*excelize.File), rows ...[]any) string {
	book := excelize.NewFile()
	check(book.SetCellValue("Sheet1", "A1", "Cover"))
	must(book.NewSheet("Data"))
	adjust(book)
	for i, row := range rows {
		check(book.SetSheetRow("Data", fmt.Sprint("A", i+1), &row))
	}
	return writeFile(t, "f.xlsx", must(book.WriteToBuffer()).String())
}

func TestWorkbook(t *testing.T) {
	tenth, seen := 0.1, time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	rows := [][]any{
		{"Title"}, {}, {"Zip", "Name", "Amount", "Seen", "Day", "OK"},
		{501, " a & b_x000A_c ", tenth + 0.2, seen, 46389, true},
		{},
		{nil, "é", "1,5", "2027-01-02", nil, false, "a note"},
		{"Total", nil, "#N/A"},
	}
	zipCode := func(book *excelize.File) {
		format := "00000"
		check(book.SetCellStyle("Data", "A4", "A4", must(book.NewStyle(&excelize.Style{CustomNumFmt: &format}))))
	}
	const columns = "zip; name; amount decimal(9,2); seen timestamp; day date; ok bool"
	const want = "4: 00501|a & b\nc|0.30|2027-01-02 03:04:05|2027-01-02|true\n6: NULL|é|1.50|2027-01-02 00:00:00|NULL|false"
	path := workbookOf(t, zipCode, rows...)
	for options, want := range map[string]string{
		"":                           want + "\n7 bad: Total|...: amount: not a number...",
		"skip_last: 1, decimal: ','": want,
		"sheet: Sheet1":              "refused: f.xlsx: no header...",
		"sheet: Other":               `refused: ...one of "Sheet1", "Data"`,
	} {
		requireMatch(t, readEveryWay(t, path, parseSpec(t, columns, options)), want)
	}

	path = workbookOf(t, func(book *excelize.File) {
		yes := true
		check(book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &yes}))
		check(book.SetCellFormula("Data", "B3", "1+1"))
	}, []any{"day", "n"}, []any{1, 2}, []any{2})
	requireMatch(t, readEveryWay(t, path, parseSpec(t, "day date; n int", "")), "2: 1904-01-02|2\n3 bad: ...a formula has no stored result...")
	requireMatch(t, readEveryWay(t, writeFile(t, "f.xlsx", "a,b\n"), &Spec{}), "refused: f.xlsx: not an xlsx workbook...")
}

func TestSharedStringsBeyondMemory(t *testing.T) {
	var s sharedStrings
	defer s.close()
	text := func(i int) string { return strings.Repeat(fmt.Sprint(i, " "), 20_000) }
	const count = 600
	for i := range count {
		check(s.add([]byte(text(i))))
	}
	check(s.flush())
	for i := range count {
		if string(must(s.at(i, new([]byte)))) != text(i) {
			t.Fatalf("text %d came back changed", i)
		}
	}
	if len(s.memory) > stringsInMemory || s.spill == nil {
		t.Errorf("%d bytes are in memory", len(s.memory))
	}
}

func parquetOf[T any](t *testing.T, rows []T) (path, content string) {
	var file bytes.Buffer
	check(parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(7), parquet.PageBufferSize(64)))
	return writeFile(t, "f.parquet", file.String()), file.String()
}

func TestParquet(t *testing.T) {
	type row struct {
		Name   *string          `parquet:"name,dict"`
		Big    uint64           `parquet:"big"`
		Single float32          `parquet:"single"`
		Price  [5]byte          `parquet:"price,decimal(2:10)"`
		Day    int32            `parquet:"day,date"`
		Nanos  int64            `parquet:"nanos,timestamp(nanosecond)"`
		Old    deprecated.Int96 `parquet:"old"`
	}
	name := " a "
	good := row{&name, math.MaxUint64, 0.1, [5]byte{255, 255, 255, 255, 133}, -1, -1000, deprecated.Int96{1000, 0, 2440589}}
	path, content := parquetOf(t, []row{good, {Single: float32(math.NaN()), Old: good.Old}, {Nanos: 1, Old: good.Old}})
	requireMatch(t, readEveryWay(t, path, &Spec{}), "1:  a |18446744073709551615|0.1|-1.23|1969-12-31|1969-12-31 23:59:59.999999|1970-01-02 00:00:00.000001\n"+
		"2 bad: ...single: not a number...\n3 bad: ...nanos: finer than a microsecond...")
	requireMatch(t, readEveryWay(t, path, parseSpec(t, "price float; day timestamp; nanos", "timezone: '+01:00', decimal: ','")),
		"1: -1.23|1969-12-30 23:00:00|1969-12-31 23:59:59.999999\n...|1970-01-01 00:00:00.000000001")
	requireMatch(t, readAll(t, writeFile(t, "f.parquet.gz", compress("gz", content)), parseSpec(t, "day date", ""), Options{}), "1: 1969-12-31\n...")
	requireMatch(t, readEveryWay(t, writeFile(t, "f.parquet", content[:len(content)-9]), &Spec{}), "refused: ...cut short...")
	path, _ = parquetOf(t, []struct{ Tags []string }{{}})
	requireMatch(t, readEveryWay(t, path, &Spec{}), "refused: f.parquet: column Tags is ...")
}

func arrowOf(t *testing.T, fields []arrow.Field, rows string) (stream string) {
	schema := arrow.NewSchema(fields, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	w := ipc.NewWriter(&file, ipc.WithSchema(schema), ipc.WithZstd())
	check(w.Write(record))
	check(w.Write(record))
	check(w.Close())
	return file.String()
}

func TestArrow(t *testing.T) {
	stream := arrowOf(t, []arrow.Field{
		{Name: "n", Type: arrow.PrimitiveTypes.Int16, Nullable: true},
		{Name: "s", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, Nullable: true},
		{Name: "d", Type: &arrow.Decimal128Type{Precision: 9, Scale: 2}, Nullable: true},
		{Name: "t", Type: arrow.FixedWidthTypes.Timestamp_s, Nullable: true},
		{Name: "l", Type: arrow.ListOf(arrow.PrimitiveTypes.Int8), Nullable: true},
	}, `[{"n":-3,"s":"x","d":"-1.25","t":"2027-01-02T03:04:05Z","l":[1,2]},{}]`)
	const full, empty = "-3|x|-1.25|2027-01-02 03:04:05|[1,2]", "NULL|NULL|NULL|NULL|NULL"
	requireMatch(t, readEveryWay(t, writeFile(t, "f.arrow", stream), &Spec{Timezone: "Asia/Tokyo"}), "1: "+full+"\n2: "+empty+"\n3: "+full+"\n4: "+empty)
	requireMatch(t, readEveryWay(t, writeFile(t, "f.arrow", stream[:len(stream)-8]), &Spec{}), "refused: ...cut short...")
}

func TestDamagedFilesAreRefusedOrRead(t *testing.T) {
	type row struct {
		N    int64   `parquet:"n"`
		Name *string `parquet:"name,dict"`
	}
	name := "abc"
	_, columnar := parquetOf(t, []row{{1, &name}, {2, nil}})
	for file, content := range map[string]string{
		"f.parquet": columnar,
		"f.arrow":   arrowOf(t, []arrow.Field{{Name: "s", Type: arrow.BinaryTypes.String, Nullable: true}}, `[{"s":"abc"},{}]`),
	} {
		refused := 0
		for i := range len(content) {
			flipped := []byte(content)
			flipped[i] ^= 1 << (i % 7)
			if readAll(t, writeFile(t, file, string(flipped)), &Spec{}, Options{Threads: 2}).err != nil {
				refused++
			}
		}
		if refused < len(content)/10 {
			t.Errorf("%s: only %d of %d damaged files were refused", file, refused, len(content))
		}
	}
}

func TestTypedFormatsRestoreAsTheyRead(t *testing.T) {
	type row struct {
		A *string `parquet:"a"`
		B *int64  `parquet:"b"`
		C float64 `parquet:"c"`
		D int64   `parquet:"d,timestamp(microsecond)"`
	}
	random := rand.New(rand.NewPCG(1, 2))
	rows, sheet := []row{}, [][]any{{"a", "b", "c", "d"}}
	for i, text := range oddValues {
		n := int64(i * 1000)
		r := row{pick(random, &text, &text, nil), pick(random, &n, nil), pick(random, 0, 1.234, 4.5, 1e30), pick[int64](random, 0, table.MicrosPerDay, 1500)}
		rows, sheet = append(rows, r), append(sheet, []any{text, n, r.C, time.UnixMicro(r.D).UTC()})
	}
	columnar, _ := parquetOf(t, rows)
	for _, path := range []string{columnar, workbookOf(t, func(*excelize.File) {}, sheet...)} {
		compared := 0
		for range 80 {
			compared += requireReplays(t, random, path, Spec{Sheet: "Data"})
		}
		if compared < 5000 {
			t.Errorf("%s: only %d rows were compared", path, compared)
		}
	}
}
