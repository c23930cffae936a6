package reader

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/table"
)

var oddValues = []string{
	"", " ", "7", "007", "-0", "0", "12.0", "4.5", "4.50", "4,50", "1,234", "1.234", "-1.25", "1E3", " 8 ", "NULL", `\N`, "NA", "x", "é\"q",
	"true", "Y", "2027-01-02", "02/01/2027", "13/01/2027", "20270102", "2027-01-02 03:04:05", "2027-01-02T03:04:05.5+01:00", "03:04:05",
	"00112233-4455-6677-8899-aabbccddeeff", "12345678901234567890.12",
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var randomNames = []string{"a", "b", "c", "d"}

// randomSpec changes every option that a restore can replay.
func randomSpec(random *rand.Rand, layout Spec, fixed bool) *Spec {
	s, yes, no := layout, true, false
	s.Nulls, s.Trim = pick(random, nil, nil, []string{"NA", "0"}), pick(random, nil, nil, &yes, &no)
	s.QuotedEmpty, s.Timezone = pick(random, "", "text"), pick(random, "", "", "Asia/Tokyo")
	marks := pick(random, [2]string{}, [2]string{}, [2]string{",", ""}, [2]string{"", ","}, [2]string{"", "."})
	s.Decimal, s.Thousands = marks[0], marks[1]
	for i := range 1 + random.IntN(4) {
		c := Column{Name: fmt.Sprint("column_", i), From: []string{pick(random, randomNames...)}, Required: random.IntN(8) == 0}
		c.Type = must(table.ParseType(pick(random, "text", "text", "text", "text(3)", "int", "decimal(9,2)", "decimal(30,2)", "float", "bool", "date", "time", "timestamp", "uuid")))
		if c.Type.Kind == table.Date {
			c.Format = pick(random, "", "dd/MM/yyyy", "MM/dd/yyyy", "yyyy-dd-MM")
		}
		if fallback := "1"; random.IntN(4) == 0 && (c.Type.Kind == table.Text || isNumeric(c.Type.Kind)) {
			c.Default = &fallback
		}
		if i > 0 && random.IntN(8) == 0 {
			c.From, c.Optional = []string{"gone"}, random.IntN(4) > 0
		}
		if fixed {
			c.At = pick(random, "1-10", "11-20", "5-12", "21-", "31-40")
		}
		s.Columns = append(s.Columns, c)
	}
	return &s
}

func randomRecord(random *rand.Rand, format string) string {
	fields := make([]string, pick(random, 4, 4, 4, 4, 4, 4, 3, 5))
	for i := range fields {
		v, name := pick(random, oddValues...), randomNames[i%4]
		switch format {
		case "csv":
			fields[i] = pick(random, v, `"`+strings.ReplaceAll(v, `"`, `""`)+`"`)
		case "txt":
			fields[i] = fmt.Sprintf("%-10.10s", v)
		case "xml":
			fields[i] = fmt.Sprintf("<%s>%s</%[1]s>", name, v)
		case "jsonl":
			if !json.Valid([]byte(v)) || random.IntN(2) == 0 {
				v = string(must(json.Marshal(v)))
			}
			fields[i] = fmt.Sprintf("%q:%s", name, v)
		}
	}
	switch format {
	case "csv":
		return strings.Join(fields, ";")
	case "xml":
		return "<row>" + strings.Join(fields, "") + "</row>"
	case "jsonl":
		return "{" + strings.Join(fields, ",") + "}"
	}
	return strings.Join(fields, "")
}

// requireReplays stages a file under one random Spec and restores it under others.
func requireReplays(t *testing.T, random *rand.Rand, path string, layout Spec) (compared int) {
	t.Helper()
	fixed := strings.HasSuffix(path, ".txt")
	first := randomSpec(random, layout, fixed)
	staged := readAll(t, path, first, Options{ChunkSize: pick(random, 0, 100)})
	for i := 0; i < 5 && staged.err == nil; i++ {
		spec := first
		if i > 0 {
			spec = randomSpec(random, layout, fixed)
		}
		want := readAll(t, path, spec, Options{})
		requireSame(t, fmt.Sprintf("%s staged as %s and restored as %s", path, must(json.Marshal(first)), must(json.Marshal(spec))), staged.restore(t, spec), want)
		compared += len(want.rows)
	}
	return compared
}

func TestRestoreEqualsRead(t *testing.T) {
	for _, c := range []struct{ format, options, before, after string }{
		{"csv", "", "a;b;c;d\n", "\n"}, {"csv", "header: false, delimiter: ;", "", ""}, {"txt", "", "", ""},
		{"jsonl", "", `{"a":1,"b":1,"c":1,"d":1}` + "\n", ""}, {"xml", "", "<r><row><a/><b/><c/><d/></row>", "</r>"},
	} {
		compared := 0
		for seed := range uint64(150) {
			random := rand.New(rand.NewPCG(seed, 0))
			records := make([]string, 1+random.IntN(30))
			for i := range records {
				records[i] = randomRecord(random, c.format)
			}
			path := writeFile(t, "f."+c.format, c.before+strings.Join(records, "\n")+c.after)
			compared += requireReplays(t, random, path, *parseSpec(t, "", c.options))
		}
		if compared < 5000 {
			t.Errorf("%s: only %d rows were compared", c.format, compared)
		}
	}
}

func TestNamesFirstMetAfterTheHead(t *testing.T) {
	const early = `{"id":1,"name":"` + "padding padding padding padding padding padding" + `"}` + "\n"
	content := strings.Repeat(early, headBytes/len(early)+100) + `{"id":2,"late":"007"}`
	for name, content := range map[string]string{"f.jsonl": content, "f.jsonl.gz": compress("gz", content)} {
		path, wider := writeFile(t, name, content), parseSpec(t, "id int; late int", "")
		staged, direct := readAll(t, path, parseSpec(t, idName, ""), Options{Threads: 2}), readEveryWay(t, path, wider, pieceSize)
		if !slices.Equal(staged.Parts[0].Undeclared, []string{"late"}) {
			t.Errorf("undeclared: %q", staged.Parts[0].Undeclared)
		}
		requireMatch(t, direct, "1: 1|NULL\n...: 2|7")
		requireSame(t, "restored", staged.restore(t, wider), direct)
	}
}
