package reader

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// readText reads content from memory, which keeps fuzzing quick.
func readText(t *testing.T, name, content string, spec *Spec, chunkSize int) (o outcome) {
	s := must(newSession(t.Context(), spec, Options{ChunkSize: chunkSize}, func(_ int, b *Block) error {
		rows := describeRows(b)
		restored := must(must(NewRestorer(b.Part, spec)).Restore(b.Seq, b.Raw, b.RawRows))
		requireSame(t, "restored", outcome{rows: describeRows(restored)}, outcome{rows: rows})
		o.rows = append(o.rows, rows...)
		return nil
	}))
	o.err = s.readPart(name, &member{name: name, content: strings.NewReader(content)})
	return o
}

// readInAnyChunks fails unless two chunk sizes agree on the rows, or on refusing.
func readInAnyChunks(t *testing.T, name, content string, spec *Spec, chunkSize uint8) outcome {
	whole, pieces := readText(t, name, content, spec, 0), readText(t, name, content, spec, int(chunkSize)+1)
	if whole.err == nil || pieces.err == nil {
		requireSame(t, "in small chunks", pieces, whole)
	}
	return whole
}

func FuzzDelimited(f *testing.F) {
	for _, seed := range []string{"1,2\n", "\"a\"\"b\",\"c\nd\"\r\n,\n", "a\"b, \"c\" \r", "\"x\"y,z\n\"", strings.Repeat("\"é,\",\"\"\"\"\n", 20)} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(checkDelimited)
}

func TestRandomDelimited(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dialects := parseSpec(t, "a; b", `escape: '\', comment: '#'`)
	for range 5000 {
		content, end := "", pick(random, "\n", "\n", "\r\n", "\r")
		for range random.IntN(8) {
			for _, after := range []string{",", end} {
				content += pick(random, "", "a", "b", " ", "é ", `""`, `"a"`, `""""`, `",`+end+`"`, `" x"""`) + after
				if random.IntN(20) == 0 {
					content += pick(random, `"`, "\r", "\n", ",", " ", `\`, "#")
				}
			}
		}
		chunkSize := uint8(random.IntN(30))
		checkDelimited(t, content, chunkSize)
		readInAnyChunks(t, "f.csv", "a,b\n"+content, dialects, chunkSize)
	}
}

func checkDelimited(t *testing.T, content string, chunkSize uint8) {
	spec := &Spec{Columns: []Column{{Name: "a"}, {Name: "b"}}, Header: new(bool), Delimiter: ",", Trim: new(bool)}
	content = "x,y\n" + content
	got := readInAnyChunks(t, "f.csv", content, spec, chunkSize)

	// A long separator keeps the vector scan out, so this compares it with the tolerant path.
	if long := *spec; !strings.Contains(content, "~") && got.err == nil {
		long.Delimiter = ",~"
		tolerant := readText(t, "f.csv", strings.ReplaceAll(content, ",", ",~"), &long, 0)
		requireSame(t, "the tolerant path", outcome{rows: strings.Split(strings.ReplaceAll(tolerant.String(), ",~", ","), "\n")}, got)
	}

	// encoding/csv rewrites CRs, and knows nothing of padding before a quote.
	standard := csv.NewReader(strings.NewReader(content))
	records, err := standard.ReadAll()
	if err != nil || strings.Contains(content, "\r") || !utf8.ValidString(content) {
		return
	}
	var want []string
	for _, r := range records {
		if !isBlankLine([]byte(r[0] + r[1])) {
			for i := range r {
				if r[i] == "" {
					r[i] = "NULL"
				}
			}
			want = append(want, strings.Join(r, "|"))
		}
	}
	requireSame(t, "against encoding/csv", outcome{rows: withoutLines(got), err: got.err}, outcome{rows: want})
}

// FuzzKernels checks that each fast path takes only what the parser reads alike and spells back.
func FuzzKernels(f *testing.F) {
	for _, seed := range append(oddValues, "-999999999999.99", "0.000001", "2100-02-29", "0000-01-01", "2027-01-02 24:00:00", "false", "29022028 23.59", "2027-01-02T03:04:05Z", "1234567890123456") {
		f.Add(seed)
	}
	spec := parseSpec(f, "a text(5); b int; c decimal(14,2); d decimal(38,8); e decimal(3,3); f float; g bool; h date; i timestamp; j date format: MM/dd/yyyy; k timestamp format: ddMMyyyy HH.mm", "")
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range spec.Columns {
			r := must(newRule(spec, c))
			var w cellWriter
			w.reset()
			w.add(cell{[]byte(text), plain}, plain)
			column := w.column(0, 1, plain)
			fast, slow := table.NewVector(c.Type), table.NewVector(c.Type)
			fast.Ints, fast.Offsets = slices.Grow(fast.Ints, 1), slices.Grow(fast.Offsets, 1)
			state, kernels := columnState{values: fast}, reading{fast: r.kernel(plain), others: r.patternKernels(plain)}
			if !utf8.ValidString(text) || kernels.runKernels(&column, &state, 0, 1) == 0 {
				continue
			}
			null, err := r.read(slow, cell{[]byte(text), plain})
			if null || fast.String(0) != slow.String(0) || !state.originals.used && fast.String(0) != text {
				t.Errorf("%q as %s: the kernel gives %s, the parser %v, %v", text, c.Type, fast.String(0), slow, err)
			}
		}
	})
}

func FuzzFixedWidth(f *testing.F) {
	f.Add("ab  øå 12\r\n\nx\n", uint8(1), uint8(4), uint8(2))
	f.Fuzz(func(t *testing.T, content string, start, length, chunkSize uint8) {
		spec := &Spec{Header: new(bool), Columns: []Column{{Name: "a", At: fmt.Sprintf("%d-%d", int(start)+1, int(start)+1+int(length))}}}
		content = "x\n" + content + "\n"
		got := readInAnyChunks(t, "f.txt", content, spec, chunkSize)
		if !utf8.ValidString(content) {
			requireMatch(t, got, "refused: ...`encoding`...")
			return
		}
		var want []string
		for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n") {
			if characters := []rune(line); strings.Trim(line, " \t\x1a") != "" {
				characters = characters[min(int(start), len(characters)):]
				value := strings.Trim(string(characters[:min(int(length)+1, len(characters))]), " ")
				if value == "" {
					value = "NULL"
				}
				want = append(want, fmt.Sprintf("%d: %s", i+1, value))
			}
		}
		requireSame(t, "against slicing runes", got, outcome{rows: want})
	})
}

func FuzzJSONLines(f *testing.F) {
	for _, seed := range []string{`"x\u00e9\n"`, `-1.5e3`, `[1,{"b":"]"}]`, `null`, `1,"a":2`, `"\ud800"`} {
		f.Add(seed, uint8(5))
	}
	spec := parseSpec(f, "a", "quoted_empty: text")
	f.Fuzz(func(t *testing.T, value string, chunkSize uint8) {
		got := readInAnyChunks(t, "f.jsonl", "{\"a\":0}\n{\"a\":"+value+"}\n", spec, chunkSize)
		var text string
		if json.Unmarshal([]byte(value), &text) != nil {
			text = string(bytes.TrimSpace([]byte(value)))
		} else if strings.TrimSpace(value) == "null" {
			text = "NULL"
		}
		// encoding/json turns half a surrogate pair into U+FFFD, which here is a bad row.
		if json.Valid([]byte(value)) && !strings.ContainsAny(value, "\r\n") && !strings.ContainsRune(text, utf8.RuneError) && !strings.Contains(value, "\x00") {
			requireSame(t, "against encoding/json", got, outcome{rows: []string{"1: 0", "2: " + text}})
		}
	})
}

func FuzzXML(f *testing.F) {
	f.Add(`<x b='1'><a>t&amp;<![CDATA[<x>]]></a></x><!-- <x> --><x><x/></x>`, uint8(5))
	spec := parseSpec(f, "a; b text optional: true", "record: x")
	f.Fuzz(func(t *testing.T, content string, chunkSize uint8) {
		readInAnyChunks(t, "f.xml", "<r><x><a/></x>"+content+"</r>", spec, chunkSize)
	})
}
