package reader

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// publicFiles finds test data that is kept beside the checkout.
func publicFiles(t *testing.T, pattern string) []string {
	paths := must(filepath.Glob(filepath.Join("../../shared/data", pattern)))
	if len(paths) == 0 {
		t.Skip("the public test data is not here")
	}
	return paths
}

func withoutLines(o outcome) (rows []string) {
	for _, row := range o.rows {
		_, values, _ := strings.Cut(row, ": ")
		rows = append(rows, values)
	}
	return rows
}

func TestConformance(t *testing.T) {
	invalid := map[string]string{
		"bad-header-less-fields": "2 bad: ...2 fields...", "bad-header-more-fields": "2 bad: ...4 fields...",
		"bad-header-no-header": "refused: ...empty...", "bad-header-wrong-header": "refused: ...no header...",
		"bad-missing-quote": "refused: ...never closed...", "bad-quotes-with-unescaped-quote": "2 bad: ...closing quote...",
		"bad-unescaped-quote": `2: 1|This "quotes" must be escaped|3`,
		// Blank lines are skipped here, where that suite reads them as a field.
		"all-empty": "refused: ...no header...", "empty-one-column": "refused: ...missing column...",
	}
	for _, path := range publicFiles(t, "conformance/*/csv*/*.csv") {
		name := strings.TrimSuffix(filepath.Base(path), ".csv")
		if want, ok := invalid[name]; ok {
			requireMatch(t, readEveryWay(t, path, parseSpec(t, "foo; bar; baz", "")), want)
			continue
		}
		var expected []any
		check(json.Unmarshal(must(os.ReadFile(filepath.Join(path, "../../json", name+".json"))), &expected))
		hasHeader := len(expected) == 0 || strings.HasPrefix(fmt.Sprint(expected[0]), "map")
		got := readEveryWay(t, path, parseSpec(t, "", fmt.Sprint("trim: false, header: ", hasHeader)))
		var want []string
		for _, record := range expected {
			values, _ := record.([]any)
			if object, ok := record.(map[string]any); ok {
				for _, column := range got.Parts[0].Header {
					values = append(values, object[column])
				}
			}
			texts := make([]string, len(values))
			for i, v := range values {
				if texts[i] = v.(string); v == "" {
					texts[i] = "NULL"
				}
			}
			want = append(want, strings.Join(texts, "|"))
		}
		requireSame(t, name, outcome{rows: withoutLines(got), err: got.err}, outcome{rows: want})
	}
}

func countRows(o outcome) string {
	bad := 0
	for _, row := range o.rows {
		if label, _, _ := strings.Cut(row, ":"); strings.HasSuffix(label, "bad") {
			bad++
		}
	}
	if o.err != nil {
		return o.String()
	}
	return fmt.Sprintf("%d good, %d bad", len(o.rows)-bad, bad)
}

func TestMessyFiles(t *testing.T) {
	for _, c := range [][3]string{
		{"14177", "", "5 good, 0 bad"}, {"14512_og", "", "3 good, 0 bad"}, {"16857", "", "210 good, 0 bad"},
		{"17738", "", "5 good, 0 bad"}, {"aws_locations", "", "102 good, 0 bad"}, {"bug_10273", "header: false", "3 good, 0 bad"},
		{"bug_10283", "", "288 good, 3 bad"}, {"bug_7578", "", "2 good, 0 bad"}, {"comma_decimal_null", "", "8 good, 0 bad"},
		{"issue_811", "", "4494 good, 0 bad"}, {"ontime_sample", "", "9 good, 0 bad"}, {"sample-0", "", "3 good, 0 bad"},
		{"page_namespacepage_title_sample", "quote: none", "3993 good, 0 bad"}, {"stat_stat_chars", "", "115 good, 0 bad"},
		{"stops", "", "7 good, 2 bad"}, {"utf16", "", "20 good, 0 bad"}, {"web_page", "header: false", "60 good, 0 bad"},
		{"../northwind/ragged/customers", "", "67 good, 24 bad"}, {"../northwind/ragged/orders", "", "654 good, 176 bad"},
	} {
		if got := countRows(readEveryWay(t, publicFiles(t, "messy-duckdb/"+c[0]+".csv")[0], parseSpec(t, "", c[1]), 100, 1000)); got != c[2] {
			t.Errorf("%s: %s, want %s", c[0], got, c[2])
		}
	}
}

func TestPollutedFiles(t *testing.T) {
	const columns = "date date format: dd/MM/yyyy; time time; qty int; product_id; price; product_description; url"
	read := func(name, options string) outcome {
		return readEveryWay(t, publicFiles(t, "pollock-polluted/csv/"+name+".csv")[0], parseSpec(t, columns, options), 100, 1000)
	}
	source := outcome{rows: withoutLines(read("source", ""))}
	for name := range strings.FieldsSeq("double_trailing_newline field_delimiter_0x3B field_delimiter_0x9 no_trailing_newline preamble record_delimiter_0xD") {
		requireSame(t, name, outcome{rows: withoutLines(read("file_"+name, ""))}, source)
	}
	for _, c := range [][3]string{
		{"source", "", "83 good, 0 bad"}, {"file_escape_char_0x5C", `escape: '\'`, "83 good, 0 bad"},
		{"file_header_multirow_2", "", "83 good, 1 bad"}, {"file_header_only", "", "0 good, 0 bad"},
		{"row_extra_quote5_col3", "", "82 good, 1 bad"}, {"row_less_sep_row5_col3", "", "82 good, 1 bad"},
		{"row_more_sep_row5_col3", "", "82 good, 1 bad"},
	} {
		if got := countRows(read(c[0], c[1])); got != c[2] {
			t.Errorf("%s: %s, want %s", c[0], got, c[2])
		}
	}
	requireMatch(t, read("file_quotation_char_0x27", ""), "refused: ...single quotes...")
}

func TestOneSpecReadsEveryVersionOfAnIndex(t *testing.T) {
	spec := parseSpec(t, "symbol; name text from: [Name, Security, Company]; sector text from: [GICS Sector, Sector]; cik int optional: true", "")
	bad := 0
	result := must(Read(t.Context(), publicFiles(t, "sp500/*.csv"), spec, Options{}, func(_ int, b *Block) error {
		bad += len(b.Bad)
		return nil
	}))
	if len(result.Parts) != 60 || bad != 8 {
		t.Errorf("%d files with %d bad rows, want 60 with 8", len(result.Parts), bad)
	}
}
