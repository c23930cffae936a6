package filediff

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

func save(t *testing.T, name, text string) File {
	t.Helper()
	path, data := filepath.Join(t.TempDir(), name), []byte(text)
	if filepath.Ext(name) == ".gz" {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(data); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		data = packed.Bytes()
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return File{Path: path}
}

func compare(t *testing.T, options Options) (string, *Totals, error) {
	t.Helper()
	if options.Limits.Threads == 0 {
		options.Limits = stage.Limits{Threads: 2, Memory: 64 << 20}
	}
	var out strings.Builder
	totals, err := Compare(t.Context(), options, &out)
	return out.String(), totals, err
}

func TestFormats(t *testing.T) {
	old := save(t, "old.csv", "id,name,City,fax\n10,Ann,Oslo,1\n9,Bo,Rome,2\n2,Cy,,3\n2,Cy,,3\n")
	next := save(t, "new.csv", "city;id;name;mail\nNew York;10;Ann;a\n;2;Cy;b\n=1+1;100;\"D\"\"i\";c\n")
	for format, want := range map[Format]string{
		Text: `- id=9  city=Rome, name=Bo, fax=2
~ id=10  city: Oslo -> "New York"
+ id=100  city="=1+1", name="D\"i", mail=c
`,
		CSV: `id,change,changed_columns,old_city,new_city,old_name,new_name,new_mail,old_fax
9,removed,,Rome,,Bo,,,2
10,changed,city,Oslo,New York,Ann,Ann,a,1
100,added,,,'=1+1,,"D""i",c,
`,
		JSONLines: `{"change":"removed","key":{"id":"9"},"old":{"city":"Rome","name":"Bo","fax":"2"}}
{"change":"changed","key":{"id":"10"},"columns":["city"],"old":{"city":"Oslo","name":"Ann","fax":"1"},"new":{"city":"New York","name":"Ann","mail":"a"}}
{"change":"added","key":{"id":"100"},"new":{"city":"=1+1","name":"D\"i","mail":"c"}}
`,
	} {
		got, totals, err := compare(t, Options{Old: old, New: next, Key: []string{"ID"}, Format: format})
		if err != nil || got != want || fmt.Sprint(*totals) != "{1 1 1 1 1 [mail] [fax]}" {
			t.Errorf("format %d: %v, %v\n%s", format, totals, err, got)
		}
	}
}

func TestTroubleWritesNothing(t *testing.T) {
	good := save(t, "good.csv", "id,v\n0,x\n1,a\n2,b\n")
	for text, want := range map[string]string{
		"id,v\n1,a\n2,b\n1,c\n": "key id=1 twice with different values, on lines 2 and 4",
		"id,v\n1,a\n,b\n":       "line 3: the key column id is empty",
		"id,v\n1,a\n2,b\n3\n":   "line 4",
		"no,v\n1,a\n":           "bad.csv has no such column",
	} {
		got, _, err := compare(t, Options{Old: good, New: save(t, "bad.csv", text), Key: []string{"id"}, Format: CSV})
		if err == nil || !strings.Contains(err.Error(), want) || got != "" {
			t.Errorf("%q: wrote %q and gave %v, want %q", text, got, err, want)
		}
	}
}

func TestTypesAndIgnoredColumns(t *testing.T) {
	got, _, err := compare(t, Options{
		Old: save(t, "old.csv", "id,price,seen\n01,4.5,a\n2,n/a,a\n"), New: save(t, "new.jsonl", `{"id":1,"price":4.50,"seen":"b"}`+"\n"+`{"id":2,"price":7,"seen":"b"}`),
		Key: []string{"id"}, Ignore: []string{"seen"}, Types: map[string]table.Type{"id": table.Of(table.Int), "price": table.DecimalOf(9, 2)},
	})
	if err != nil || got != "~ id=2  price: n/a -> 7.00\n" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestNameThatFirstComesLate(t *testing.T) {
	var start strings.Builder
	for id := range 100_000 {
		fmt.Fprintf(&start, "{\"id\":%d}\n", id)
	}
	got, _, err := compare(t, Options{Key: []string{"id"},
		Old: save(t, "old.jsonl", start.String()+`{"id":-1,"late":"a"}`), New: save(t, "new.jsonl", start.String()+`{"id":-1,"late":"b"}`)})
	if err != nil || got != "~ id=-1  late: a -> b\n" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestRandomFilesUnderAnyLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var lines [2][]string
	var want strings.Builder
	for id := range 3000 {
		a, b, key := random.IntN(3), random.IntN(3), fmt.Sprintf("k%d,%d", id/7, id%7)
		named := fmt.Sprintf("a=k%d b=%d", id/7, id%7)
		for side, value := range []int{a, b} {
			if value > 0 {
				lines[side] = append(lines[side], fmt.Sprintf("%s,%d\n", key, value))
			}
		}
		switch {
		case a == b:
		case a == 0:
			fmt.Fprintf(&want, "+ %s  v=%d\n", named, b)
		case b == 0:
			fmt.Fprintf(&want, "- %s  v=%d\n", named, a)
		default:
			fmt.Fprintf(&want, "~ %s  v: %d -> %d\n", named, a, b)
		}
	}
	for _, l := range lines {
		random.Shuffle(len(l), func(i, j int) { l[i], l[j] = l[j], l[i] })
	}
	old, next := save(t, "old.csv", "a,b,v\n"+strings.Join(lines[0], "")), save(t, "new.csv.gz", "a,b,v\n"+strings.Join(lines[1], ""))
	for _, limits := range []stage.Limits{{Threads: 1}, {Threads: 3, Grain: 64}, {Threads: 8, Grain: 1000}} {
		if got, _, err := compare(t, Options{Old: old, New: next, Key: []string{"a", "b"}, Limits: limits}); err != nil || got != want.String() {
			t.Errorf("%+v: %v\n%.300s", limits, err, got)
		}
	}
}
