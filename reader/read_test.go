package reader

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/starload/starload/internal/parallel"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

// Quoted text that looks like rows defeats the guess at a chunk's start.
func TestLargeFileReadsTheSameInAnyChunks(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		random := rand.New(rand.NewPCG(1, 2))
		var content strings.Builder
		var want []string
		content.WriteString("id,name" + end)
		for id, line := 0, 2; content.Len() < 2*headBytes; id++ {
			name := []string{"plain", "é,ü", `say "x"`, "two" + end + "lines", `",` + end + `"`}[random.IntN(5)]
			if random.IntN(3000) == 0 {
				name = strings.Repeat("7,row"+end, random.IntN(20000)+1)
			}
			field := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
			if random.IntN(9000) == 0 {
				name, field = `6'2"`, `6'2"`
			}
			fmt.Fprint(&content, id, ",", field, end)
			want = append(want, fmt.Sprintf("%d: %d|%s", line, id, name))
			line += 1 + strings.Count(name, end)
		}
		got := readEveryWay(t, writeFile(t, "f.csv", content.String()), parseSpec(t, idName, ""), pieceSize, 2*pieceSize, 10007)
		requireSame(t, "the file", got, outcome{rows: want})
	}
}

func TestShortRowsMakeSeveralBlocksOfAChunk(t *testing.T) {
	const rows = 3 * MaxBlockRows
	got := readAll(t, writeFile(t, "f.csv", "n\n"+strings.Repeat("1\n", rows)+"\"a\"\"\nb\"\n2\n"), parseSpec(t, "n", ""), Options{ChunkSize: 1 << 20})
	if want := []string{fmt.Sprint(rows+2, ": a\"\nb"), fmt.Sprint(rows+4, ": 2")}; len(got.blocks) != 4 || !slices.Equal(got.rows[rows:], want) {
		t.Errorf("%d blocks, ending in %q", len(got.blocks), got.rows[rows:])
	}
}

func compress(suffix, content string) string {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch suffix {
	case "gz":
		w = gzip.NewWriter(&packed)
	case "xz":
		w = must(xz.NewWriter(&packed))
	default:
		w = must(zstd.NewWriter(&packed))
	}
	must(io.WriteString(w, content))
	check(w.Close())
	return packed.String()
}

// archives packs names and contents, given in turn.
func archives(files ...string) (zipped, tarred string) {
	var zipBytes, tarBytes bytes.Buffer
	z, a := zip.NewWriter(&zipBytes), tar.NewWriter(&tarBytes)
	for file := range slices.Chunk(files, 2) {
		check(a.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		must(io.WriteString(io.MultiWriter(must(z.Create(file[0])), a), file[1]))
	}
	check(errors.Join(z.Close(), a.Close()))
	return zipBytes.String(), tarBytes.String()
}

func TestPackedFiles(t *testing.T) {
	const content, one, both = "id,name\n1,a\n", "2: 1|a", "2: 1|a\n1: 2|b"
	zipped, tarred := archives("in/a.csv", content, "__MACOSX/._a.csv", "junk", "../b.jsonl.gz", compress("gz", `{"id":2,"name":"b"}`))
	gz := compress("gz", content)
	for _, c := range []struct{ name, options, content, want string }{
		{"f.CSV.GZ", "", gz, one},
		{"f.csv.zst", "", compress("zst", content), one},
		{"f.csv.bz2", "", "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xc8\xbb\xe2\xeb\x00\x00\x04\xd9\x00\x00\x10\x00\x04\x20\x00\x26\x23\x20\x00\x31\x06\x4c\x41\x01\xe9\x34\x20\x42\xe7\xc3\x5e\x2e\xe4\x8a\x70\xa1\x21\x91\x77\xc5\xd6", one},
		{"f.zip", "", zipped, both},
		{"f.tar", "", tarred, both},
		{"f.tgz", "", compress("gz", tarred), both},
		{"f.tar.xz", "member: '*.csv'", compress("xz", tarred), one},
		{"f.zip", "member: c.csv", zipped, "refused: f.zip: no file in the archive matches...in/a.csv..."},
		{"f.csv.gz", "", gz[:len(gz)-3], "refused: ...cut short..."},
		{"f.zip", "", zipped[:len(zipped)/2], "refused: ...cut short..."},
		{"f.tar", "", tarred[:512+9], "refused: ...cut short..."},
		{"f.tar", "", tarred[:1024], "refused: ...cut short..."},
	} {
		requireMatch(t, readEveryWay(t, writeFile(t, c.name, c.content), parseSpec(t, idName, c.options)), c.want)
	}
}

func TestLimits(t *testing.T) {
	many := make([]string, 2*maxMembers+2)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	crowded, _ := archives(many...)
	for _, c := range []struct{ name, content, want string }{
		{"open.csv", "id,name\n1,\"" + strings.Repeat("2,b\n", maxRowBytes/3), "line 2: the row is longer than the limit"},
		{"long.csv", "id,name\n1," + strings.Repeat("x", maxRowBytes) + "\n", "line 2: the row is longer than the limit"},
		{"line.csv", strings.Repeat("x", 2*headBytes), "no header ends within 1 MiB"},
		{"late.csv", strings.Repeat("title\n", maxHeaderLines) + "id,name\n", "none of its first 1000 lines"},
		{"tangled.csv", strings.Repeat(`x","`+"\n", headBytes), "no header"},
		{"wide.csv", "id,name" + strings.Repeat(",", maxColumns) + "\n", "limit of 16384 columns"},
		{"many.zip", crowded, "limit of 10000 files"},
		{"bomb.csv.zst", compress("zst", "id,name\n") + strings.Repeat(compress("zst", strings.Repeat("1,"+strings.Repeat("x", 1<<16)+"\n", 64)), 64), "limit of 500 times"},
	} {
		_, err := Read(t.Context(), []string{writeFile(t, c.name, c.content)}, parseSpec(t, idName, ""), Options{Threads: 2}, func(int, *Block) error { return nil })
		requireMatch(t, outcome{err: err}, "refused: ..."+c.want+"...")
	}
}

func manyRows(n int) string { return "id,name\n" + strings.Repeat("1,abcdefghijklm\n", n) }

func TestVisitsMayWaitAndTheEarliestErrorWins(t *testing.T) {
	path := writeFile(t, "f.csv", manyRows(500))
	for _, failing := range []int{0, 7, 40} {
		var turns parallel.Turns
		visited := 0
		_, err := Read(t.Context(), []string{path, path}, parseSpec(t, idName, ""), Options{Threads: 8, ChunkSize: 256}, func(_ int, b *Block) error {
			return turns.Do(b.Seq, func() error {
				if visited++; b.Seq >= failing {
					return fmt.Errorf("block %d", b.Seq)
				}
				return nil
			})
		})
		if fmt.Sprint(err) != fmt.Sprint("block ", failing) || visited != failing+1 {
			t.Errorf("failing at %d: got %v after %d visits", failing, err, visited)
		}
	}
}

func TestCancelProgressAndChange(t *testing.T) {
	content := manyRows(200_000)
	paths, spec := []string{writeFile(t, "f.csv", content)}, parseSpec(t, idName, "")

	var done atomic.Int64
	_, err := Read(t.Context(), paths, spec, Options{Threads: 3, Progress: func(n int) { done.Add(int64(n)) }}, func(int, *Block) error { return nil })
	if err != nil || int(done.Load()) != len(content) {
		t.Errorf("progress is %d of %d bytes: %v", done.Load(), len(content), err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err = Read(ctx, paths, spec, Options{Threads: 3}, func(int, *Block) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel: %v", err)
	}

	_, err = Read(t.Context(), paths, spec, Options{}, func(int, *Block) error { return os.Truncate(paths[0], 2*headBytes) })
	requireMatch(t, outcome{err: err}, "refused: f.csv changed while it was being read...")
}

func TestDescribeAndText(t *testing.T) {
	path, spec := writeFile(t, "f.csv", "id;note;name\r\nx;;a\r\n007;\"n;1\"; b\r\n"), parseSpec(t, idName, "")
	if p := must(Describe(t.Context(), path, spec)); p.Delimiter != ";" || !slices.Equal(p.Undeclared, []string{"note"}) {
		t.Errorf("described as %+v", p)
	}
	must(Read(t.Context(), []string{path}, spec, Options{}, func(_ int, b *Block) error {
		restored := must(must(NewRestorer(b.Part, spec)).Restore(0, b.Raw, b.RawRows))
		for _, b := range []*Block{b, restored} {
			if b.Text(0) != `007;"n;1"; b` || b.Bad[0].Text != "x;;a" || b.Bad[0].Value != "x" {
				t.Errorf("good row %q, bad row %+v", b.Text(0), b.Bad[0])
			}
		}
		return nil
	}))
}

func TestCanonicalValuesCostNoOriginalsOrAllocations(t *testing.T) {
	spec := parseSpec(t, "i int; d decimal(30,2); f float; b bool; day date; at timestamp; u uuid; s", "")
	const row = `-12,0.50,1.25,true,2028-02-29,2027-01-02 03:04:05.5,00112233-4455-6677-8899-aabbccddeeff," ""x"""` + "\n1,,,,,,,\n"
	const rows = 50_000
	paths := []string{writeFile(t, "f.csv", "i,d,f,b,day,at,u,s\n"+strings.Repeat(row, rows))}
	allocations := testing.AllocsPerRun(1, func() {
		must(Read(t.Context(), paths, spec, Options{}, func(_ int, b *Block) error {
			for i, v := range b.Raw {
				if i < len(b.Columns) && v != b.Columns[i] || i >= len(b.Columns) && v != nil && b.Part.Raw[i].Name != "line" {
					return fmt.Errorf("raw column %q takes room of its own", b.Part.Raw[i].Name)
				}
			}
			return nil
		}))
	})
	if allocations > rows/20 {
		t.Errorf("%v allocations for %d rows", allocations, 2*rows)
	}
}

func BenchmarkRead(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	content := []byte("id,name,street,amount,born,seen,active\n")
	for len(content) < 32<<20 {
		content = fmt.Appendf(content, "%d,Zoë %x,\"%d High Street, Leeds\",%d.%02d,19%02d-05-21,2015-11-03 10:%02d:43,%t\n",
			random.IntN(1e8), random.Uint32(), random.IntN(999), random.IntN(1e5), random.IntN(100), random.IntN(100), random.IntN(60), random.IntN(2) == 0)
	}
	paths := []string{writeFile(b, "f.csv", string(content))}
	spec := parseSpec(b, "id int; name; street; amount decimal(12,2); born date; seen timestamp; active bool", "")
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		must(Read(b.Context(), paths, spec, Options{}, func(int, *Block) error { return nil }))
	}
}
