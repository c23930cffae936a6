package draft

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

// draftOf writes samples, given as names and contents in turn, and returns their job file.
func draftOf(t *testing.T, samples ...string) (job string, err error) {
	t.Helper()
	folder := t.TempDir()
	var files []string
	for sample := range slices.Chunk(samples, 2) {
		path := filepath.Join(folder, "drops", sample[0])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(sample[1]), 0o600); err != nil {
			t.Fatal(err)
		}
		files = append(files, path)
	}
	jobPath := filepath.Join(folder, "starload.yaml")
	if _, err := Write(t.Context(), files, jobPath, 2); err != nil {
		return "", err
	}
	content, err := os.ReadFile(jobPath)
	if err == nil {
		err = yaml.Unmarshal(content, new(any))
	}
	return string(content), err
}

func requireDraft(t *testing.T, want []string, samples ...string) {
	t.Helper()
	job, err := draftOf(t, samples...)
	for _, piece := range want {
		if !strings.Contains(job, piece) {
			t.Errorf("no %q in (%v):\n%s", piece, err, job)
		}
	}
}

func TestWholeJobFile(t *testing.T) {
	job, err := draftOf(t, "Shop Customers_2027-01-02.csv", "Export\n\nCustomerID;Prénom;Limit;SK;\n1;Zoë;12,50;a;\n2;Bo;3,25;a;\n",
		"Shop Customers_2027-01-03.csv", "CustomerID;Prénom;Limit;SK\n1;Zoë;1.012,50;a\n")
	const want = "# Written by `starload init`. Check it, then load with `starload run`." + `
target: sqlite  # or postgres, sqlserver, mysql, duckdb

sources:
  shop_customers:
    files: "drops/Shop Customers_{date}.csv"
    decimal: ","
    thousands: "."
    columns:
      customer_id: int
      prenom: {type: text, from: ["Prénom"]}
      limit: decimal(18,2)
      source_sk: {type: text, from: [SK]}

dimensions:
  dim_shop_customers:
    source: shop_customers
    key: [customer_id]
    # A change to one of these starts a new version. List a column under type1 to overwrite it instead.
    type2: [prenom, limit, source_sk]
`
	if job != want {
		t.Errorf("got %v:\n%s", err, job)
	}
}

func TestTypesLoseNothing(t *testing.T) {
	for values, want := range map[string]string{
		"1|-20|NULL": "int", "00501|12345": "text", "12345678901234567890|1": "text", "+4712345678": "text", "20270102": "int",
		"1.5|2.25": "decimal(18,4)", "1234567890123456.78": "decimal(38,2)", "1.5e-7|2": "float", "12E5|13E2": "text",
		"0.1234567890123456789": "decimal(38,19)", "1,234|2,345": "text", "TRUE|false": "bool", "NO|no": "text",
		"2027-01-02|2 Jan 2027": "date", "2027-01-02|2027-01-02 00:00:00": "timestamp", "03:04": "time",
		"02/01/2027": "text", "02/01/2027|13/01/2027": "{type: date, format: dd/MM/yyyy}", "13/01/2027|01/13/2027": "text",
		"1/13/2027 3:04 PM":                    `{type: timestamp, format: "MM/dd/yyyy h:mm tt"}`,
		"00112233-4455-6677-8899-aabbccddeeff": "uuid", "2027-01-02 03:04:05.1234567": "text",
	} {
		content := "id\tv\n"
		for i, v := range strings.Split(values, "|") {
			content += fmt.Sprint(i, "\t", v, "\n")
		}
		requireDraft(t, []string{"      v: " + want + "\n"}, "f.csv", content)
	}
}

func TestKeys(t *testing.T) {
	// Only the last row shows that the first column is no key, and the second no int.
	var long strings.Builder
	long.WriteString("order_id,line_no,note\n")
	for i := range 3 * sampleRows {
		fmt.Fprintf(&long, "%d,1,x\n", i)
	}
	requireDraft(t, []string{"key: [order_id, line_no]", "line_no: text"}, "f.csv", long.String()+"7,01,x\n")
	requireDraft(t, []string{"key: [code]"}, "f.csv", "name,code\n,a\nx,b\nx,b\n")
	requireDraft(t, []string{"no key", "facts:\n  fact_f:\n    source: f\n    columns: [a, b]"}, "f.csv", "a,b\nx,1.5\nx,2.5\n")
}

func TestLayouts(t *testing.T) {
	requireDraft(t, []string{"header: false", "column1: int", `delimiter: "|"`}, "f.txt", "1|a\n2|b\n")
	requireDraft(t, []string{`escape: "\\"`}, "f.csv", "id,a\n1,\"x\\\"y\"\n")
	requireDraft(t, []string{`quote: "'"`, " id: int"}, "f.csv", "'id','a'\n1,'x,y'\n")
	requireDraft(t, []string{"max_rejects: 1", "f.csv line 3"}, "f.csv", "id,a\n1,x\n2,y,z\n3,z\n")
	requireDraft(t, []string{`from: ["$ {HOME}é"]`}, "f.csv", "id,${HOME}é\n1,x\n")
	requireDraft(t, []string{"record: c", "dim_a:", "dim_b:", "extra: {type: int, optional: true}"},
		"a.xml", `<r><c id="1"/><c id="2"/></r>`, "b_20270102.jsonl", `{"id":1}`, "b_20270103.jsonl", `{"id":1,"extra":2}`)
}

func TestFilePatterns(t *testing.T) {
	for path, want := range map[string]string{
		"in/a_20270102_0304.csv.gz": "in/a_{date}.csv.gz", "2027-01-02/a[1].csv": "{date}/a[[]1].csv",
		"a_2027-01-02T03-04-05.csv": "a_{date}.csv", "a_20271399.csv": "a_20271399.csv", "2027-01-02/a_2027-01-02.csv": "*/a_{date}.csv",
	} {
		if got, _ := filePattern(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	if _, err := draftOf(t, "f.csv", "id,a\n1,K\xf6ln\n"); err == nil || !strings.Contains(err.Error(), "`encoding`") {
		t.Errorf("a sample that is not UTF-8: %v", err)
	}
	existing := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(existing, []byte("id\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Write(t.Context(), []string{existing}, existing, 1)
	if content, _ := os.ReadFile(existing); err == nil || string(content) != "id\n1\n" {
		t.Errorf("an existing job file became %q: %v", content, err)
	}
}
