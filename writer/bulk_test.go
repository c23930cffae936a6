package writer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/internal/dbtest"
	"github.com/starload/starload/table"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fields reads "NAME TYPE" pairs.
func fields(t testing.TB, specs ...string) (schema table.Schema) {
	for _, spec := range specs {
		cut := strings.LastIndex(spec, " ")
		kind, err := table.ParseType(spec[cut+1:])
		check(t, err)
		schema = append(schema, table.Field{Name: spec[:cut], Type: kind})
	}
	return schema
}

func texts(t table.Type, values ...string) *table.Vector {
	v := table.NewVector(t)
	for _, s := range values {
		v.AppendBytes([]byte(s))
	}
	return v
}

// write commits each block in turn, through two encoders.
func write(t testing.TB, b *Bulk, blocks ...[]*table.Vector) File {
	encoders := []*Encoder{b.NewEncoder(), b.NewEncoder()}
	for i, block := range blocks {
		check(t, encoders[i%2].Encode(block))
		check(t, encoders[i%2].Commit())
	}
	file, err := b.Close()
	check(t, err)
	return file
}

func into(w io.Writer) func(string) (io.WriteCloser, error) {
	return func(string) (io.WriteCloser, error) { return leftOpen{w}, nil }
}

// customers returns rows like those of a dimension's first load.
func customers(t testing.TB, first, rows int) (table.Schema, []*table.Vector) {
	schema := fields(t, "sk int", "durable_key int", "previous_sk int", "id int", "first_name text", "last_name text", "email text",
		"street text", "city text", "country text", "segment text", "credit_limit decimal(12,2)", "born date", "signed_up timestamp", "active bool",
		"valid_from timestamp", "valid_to timestamp", "is_current bool", "is_deleted bool", "is_inferred bool", "inserted_at timestamp", "updated_at timestamp")
	random := rand.New(rand.NewPCG(uint64(first), 1))
	v := table.NewVectors(schema)
	const tonight = 1_800_000_000 * table.MicrosPerSecond
	for i := range int64(rows) {
		sk := int64(first) + i
		for c, x := range map[int]int64{
			0: sk, 1: sk, 2: 0, 3: 7 * sk, 15: table.Days(1900, 1, 1) * table.MicrosPerDay, 16: lastDay * table.MicrosPerDay, 17: 1, 18: 0, 19: 0, 20: tonight, 21: tonight,
			11: random.Int64N(2_000_000), 12: random.Int64N(20_000) - 9000, 13: random.Int64N(1_800_000_000) * table.MicrosPerSecond, 14: random.Int64N(2),
		} {
			v[c].AppendInt(x)
		}
		for c, size := range []int{6, 8, 22, 16, 7, 2, 8} {
			if c == 6 && random.IntN(10) == 0 {
				v[4+c].AppendNull()
				continue
			}
			for range size + random.IntN(size/2+1) - size/4 {
				v[4+c].Bytes = append(v[4+c].Bytes, 'a'+byte(random.IntN(26)))
			}
			v[4+c].EndValue()
		}
	}
	return schema, v
}

func BenchmarkEncode(b *testing.B) {
	const rows = 4096
	schema, block := customers(b, 5_000_000, rows)
	for _, target := range []Target{{Dialect: "postgres"}, {Dialect: "sqlite"}, {Dialect: "mysql"}, {Dialect: "duckdb"}, {Dialect: "sqlserver"}, {Dialect: "postgres", BulkFormat: "csv"}} {
		b.Run(target.Dialect+target.BulkFormat, func(b *testing.B) {
			bulk := target.NewBulk("t", Load{Name: "insert", Set: schema}, into(io.Discard))
			encoder := bulk.NewEncoder()
			for b.Loop() {
				check(b, errors.Join(encoder.Encode(block), encoder.Commit()))
			}
			file, err := bulk.Close()
			check(b, err)
			b.ReportMetric(float64(b.Elapsed())/float64(file.Rows), "ns/row")
			b.ReportMetric(float64(file.Bytes)/float64(file.Rows), "B/row")
		})
	}
}

func TestExportCSV(t *testing.T) {
	schema := fields(t, "a,b text", "n decimal(4,2)", "ok bool", "at timestamp")
	v := table.NewVectors(schema)
	v[0] = texts(schema[0].Type, "", " padded", "say \"hi\"\r\n", `\N`)
	v[0].AppendNull()
	for i, micros := range []int64{0, 0, 500_000, -1, 0} {
		v[1].AppendInt(int64(i) - 1)
		v[2].AppendInt(int64(i % 2))
		v[3].AppendInt(micros)
	}
	v[3].MarkNull(1)
	const header = "\"a,b\",n,ok,at\n"
	want := header + `"",-0.01,false,1970-01-01 00:00:00
" padded",0.00,true,
"say ""hi""` + "\r\n" + `",0.01,false,1970-01-01 00:00:00.5
\N,0.02,true,1969-12-31 23:59:59.999999
,0.03,false,1970-01-01 00:00:00
`
	var got, empty bytes.Buffer
	file := write(t, NewExport(&got, schema, "csv"), v)
	if got.String() != want || file.Rows != 5 || file.Bytes != int64(len(want)) || file.Sum != Sum([]byte(want)) {
		t.Errorf("got %+v:\n%s", file, &got)
	}
	if write(t, NewExport(&empty, schema, "csv")); empty.String() != header {
		t.Errorf("with no rows: %q", &empty)
	}
}

// The row loops copy past the ends of values and remember the row above, which only
// shows in blocks of many rows.
func TestBlocksEncodeAsSingleRowsDo(t *testing.T) {
	schema, block := customers(t, 99_999_500, 700)
	wide := table.NewVector(table.DecimalOf(38, 37))
	nasty := table.NewVector(table.Of(table.Text))
	for i := range 700 {
		wide.AppendDecimal(decimal128.GetMaxValue(38).Negate())
		nasty.AppendBytes(bytes.Repeat([]byte("\\\"\t"), i%5*i))
	}
	schema, block = append(schema, table.Field{Name: "wide", Type: wide.Type}, table.Field{Name: "nasty"}), append(block, wide, nasty)
	var singles [][]*table.Vector
	for row := range int32(700) {
		single := table.NewVectors(schema)
		for c, v := range single {
			v.Take(block[c], []int32{row})
		}
		singles = append(singles, single)
	}
	for _, target := range []Target{{Dialect: "postgres"}, {Dialect: "sqlite"}, {Dialect: "mysql"}, {Dialect: "sqlserver"}, {Dialect: "mysql", BulkFormat: "csv"}} {
		load := Load{Name: "insert", Set: schema}
		if a, b := write(t, target.NewBulk("t", load, into(io.Discard)), block), write(t, target.NewBulk("t", load, into(io.Discard)), singles...); a != b {
			t.Errorf("%v: a block gives %+v, its rows %+v", target, a, b)
		}
	}
}

func TestParquetReadsBackInDuckDB(t *testing.T) {
	db := dbtest.Start(t, "duckdb")
	for _, count := range []int{0, 1, 13} {
		schema, _ := customers(t, 0, 0)
		var blocks [][]*table.Vector
		for i := range count {
			_, block := customers(t, i*8192, 8192)
			blocks = append(blocks, block)
		}
		var parquet, want bytes.Buffer
		write(t, NewExport(&parquet, schema, "parquet"), blocks...)
		write(t, NewExport(&want, schema, "csv"), blocks...)
		path := filepath.Join(t.TempDir(), "t.parquet")
		check(t, os.WriteFile(path, parquet.Bytes(), 0o644))
		check(t, db.Exec(fmt.Sprintf("COPY (FROM '%s') TO '%[1]s.csv'", path)))
		got, err := os.ReadFile(path + ".csv")
		check(t, err)
		if !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%d blocks: DuckDB reads\n%.600s\nwant\n%.600s", count, got, &want)
		}
		groups, err := db.Query(fmt.Sprintf("SELECT count(DISTINCT row_group_id), min(compression) FROM parquet_metadata('%s')", path))
		check(t, err)
		if count == 13 && !slices.Equal(groups, []string{"3|SNAPPY"}) {
			t.Errorf("row groups: %v", groups)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestBulkFiles(t *testing.T) {
	schema, block := customers(t, 0, 3)
	for dialect := range dialects {
		target, load := Target{Dialect: dialect}, Load{Name: "insert", Set: schema}
		if file := write(t, target.NewBulk("t", load, nil), table.NewVectors(schema)); file != (File{}) {
			t.Errorf("%s: no rows give %+v", dialect, file)
		}
		bulk := target.NewBulk("t", load, into(fullDisk{}))
		encoder := bulk.NewEncoder()
		if encoder.Encode(block[1:]) == nil {
			t.Errorf("%s: a missing column is accepted", dialect)
		}
		check(t, encoder.Encode(block))
		err := encoder.Commit()
		if _, closeErr := bulk.Close(); !errors.Is(errors.Join(err, closeErr), io.ErrShortWrite) {
			t.Errorf("%s: a failed write is lost", dialect)
		}
	}
}

func TestOnlySmallFilesHaveADigest(t *testing.T) {
	for size, want := range map[int]int{MaxDigestBytes - len("\t$\n"): 64, MaxDigestBytes: 0} {
		bulk := Target{Dialect: "mysql"}.NewBulk("t", Load{Set: fields(t, "x text")}, into(io.Discard))
		if file := write(t, bulk, []*table.Vector{texts(table.Type{}, strings.Repeat("x", size))}); len(file.Digest) != want {
			t.Errorf("%+v", file)
		}
	}
}

func TestFileName(t *testing.T) {
	if got := FileName("../a*b é", "insert.tsv"); got != "%2E%2E%2Fa%2Ab%20%C3%A9.insert.tsv" {
		t.Error(got)
	}
	long := strings.Repeat("日", 120)
	if a, b := FileName(long+"a", "x"), FileName(long+"b", "x"); a == b || len(a) > 200 {
		t.Error(a, b)
	}
}

func TestSpreadsheetField(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "plain": "plain", "-12.5": "-12.5", "=1+1": "'=1+1", "  @SUM(A1)": "'  @SUM(A1)", "-1+2": "'-1+2", "＝1": "'＝1",
		"\t1": "\"'\t1\"", `=A("x")`: `"'=A(""x"")"`, "a;=1": `"a;=1"`,
	} {
		if got := string(AppendSpreadsheetField(nil, text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
