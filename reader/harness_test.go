package reader

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/starload/starload/table"
)

// parseSpec reads options in YAML, and columns as "id int; born date format: dd/MM/yyyy".
func parseSpec(t testing.TB, columns, options string) *Spec {
	t.Helper()
	decode := func(text string, into any) {
		if err := yaml.UnmarshalWithOptions([]byte("{"+text+"}"), into, yaml.Strict()); err != nil {
			t.Fatal(err)
		}
	}
	spec := &Spec{}
	decode(options, spec)
	for column := range strings.SplitSeq(columns, ";") {
		words := append(strings.SplitN(strings.TrimSpace(column), " ", 3), "", "")
		if words[0] == "" {
			continue
		}
		var c Column
		decode(words[2], &c)
		if c.Name = words[0]; words[1] != "" {
			if err := c.Type.UnmarshalText([]byte(words[1])); err != nil {
				t.Fatal(err)
			}
		}
		spec.Columns = append(spec.Columns, c)
	}
	return spec
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// describeRows spells a block's rows in file order: "2: 7|Ada", or for a bad one
// "3 bad: 8|NULL: column: reason".
func describeRows(b *Block) (rows []string) {
	values := func(vectors []*table.Vector, row int) string {
		texts := make([]string, len(vectors))
		for i, v := range vectors {
			if texts[i] = "absent"; v != nil {
				texts[i] = v.String(row)
			}
		}
		return strings.Join(texts, "|")
	}
	for good, bad := 0, 0; good < b.Rows || bad < len(b.Bad); {
		if bad == len(b.Bad) || good < b.Rows && !isBadRow(b, good+bad) {
			rows = append(rows, fmt.Sprintf("%d: %s", b.Lines[good], values(b.Columns, good)))
			good++
		} else {
			rows = append(rows, fmt.Sprintf("%d bad: %s: %s: %s", b.Bad[bad].Line, values(b.Salvage, bad), b.Bad[bad].Column, b.Bad[bad].Reason))
			bad++
		}
	}
	return rows
}

func isBadRow(b *Block, rawRow int) bool {
	_, good := slices.BinarySearch(b.good, int32(rawRow))
	return !good
}

// stagedBlock is what a caller keeps of a block.
type stagedBlock struct {
	part *Part
	raw  []*table.Vector
	size int
	rows []string
}

type outcome struct {
	*Result
	blocks []stagedBlock
	rows   []string
	err    error
}

func readAll(t testing.TB, path string, spec *Spec, opts Options) (o outcome) {
	t.Helper()
	var mutex sync.Mutex
	blocks := map[int]stagedBlock{}
	o.Result, o.err = Read(t.Context(), []string{path}, spec, opts, func(_ int, b *Block) error {
		staged := stagedBlock{b.Part, make([]*table.Vector, len(b.Raw)), b.RawRows, describeRows(b)}
		for i, v := range b.Raw {
			if v != nil && (len(v.Nulls) == 0 || slices.Contains(v.Nulls, false)) {
				staged.raw[i] = &table.Vector{Type: v.Type, Ints: slices.Clone(v.Ints), Offsets: slices.Clone(v.Offsets), Bytes: slices.Clone(v.Bytes), Nulls: slices.Clone(v.Nulls)}
			}
			if v != nil && (v.Len() != b.RawRows || v.Type != b.Part.Raw[i].Type || b.RawRows > MaxBlockRows) {
				t.Errorf("raw column %d is %d rows of %s, in a block of %d", i, v.Len(), v.Type, b.RawRows)
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		blocks[b.Seq] = staged
		return nil
	})
	for i, seq := range slices.Sorted(maps.Keys(blocks)) {
		if seq != i {
			t.Fatalf("block %d is missing", i)
		}
		o.blocks, o.rows = append(o.blocks, blocks[seq]), append(o.rows, blocks[seq].rows...)
	}
	return o
}

func (o outcome) String() string {
	if o.err != nil {
		return "refused: " + o.err.Error()
	}
	return strings.Join(o.rows, "\n")
}

// restore replays what a read staged, with its parts passed through JSON.
func (o outcome) restore(t testing.TB, spec *Spec) (restored outcome) {
	t.Helper()
	for _, part := range o.Parts {
		var stored Part
		encoded, err := json.Marshal(part)
		if err != nil || json.Unmarshal(encoded, &stored) != nil {
			t.Fatalf("the part does not survive JSON: %v", err)
		}
		r, err := NewRestorer(&stored, spec)
		if err != nil {
			return outcome{err: err}
		}
		for seq, staged := range o.blocks {
			if staged.part == part {
				b, err := r.Restore(seq, staged.raw, staged.size)
				if err != nil {
					t.Fatal(err)
				}
				restored.rows = append(restored.rows, describeRows(b)...)
			}
		}
	}
	return restored
}

// readEveryWay fails unless all chunk sizes and thread counts, and a restore, agree.
func readEveryWay(t testing.TB, path string, spec *Spec, chunkSizes ...int) outcome {
	t.Helper()
	first := readAll(t, path, spec, Options{})
	if chunkSizes == nil {
		chunkSizes = []int{1, 2, 3, 7, 16, 64}
	}
	for i, size := range chunkSizes {
		other := readAll(t, path, spec, Options{Threads: 1 + i%3*2, ChunkSize: size})
		requireSame(t, fmt.Sprint("chunks of ", size), other, first)
		if first.err == nil && other.Inputs[0] != first.Inputs[0] {
			t.Fatalf("chunks of %d give %v, want %v", size, other.Inputs, first.Inputs)
		}
	}
	if first.err == nil {
		requireSame(t, "restored", first.restore(t, spec), first)
		if input, err := Checksum(path); err != nil || input != first.Inputs[0] {
			t.Fatalf("Checksum gives %v, %v, and Read %v", input, err, first.Inputs[0])
		}
	}
	return first
}

func requireSame(t testing.TB, what string, got, want outcome) {
	t.Helper()
	a, b := strings.Split(got.String(), "\n"), strings.Split(want.String(), "\n")
	for i := range max(len(a), len(b)) {
		if i >= len(a) || i >= len(b) || a[i] != b[i] {
			t.Fatalf("%s differs at row %d:\n got %.300q\nwant %.300q", what, i, a[i:min(i+2, len(a))], b[i:min(i+2, len(b))])
		}
	}
}

// requireMatch compares an outcome with a pattern in which ... stands for any text.
func requireMatch(t testing.TB, got outcome, pattern string) {
	t.Helper()
	rest, ok := got.String(), true
	pieces := strings.Split(pattern, "...")
	for i, piece := range pieces {
		at := strings.Index(rest, piece)
		if i == len(pieces)-1 && strings.HasSuffix(rest, piece) {
			at = len(rest) - len(piece)
		}
		if ok = at == 0 || at > 0 && i > 0; !ok {
			break
		}
		rest = rest[at+len(piece):]
	}
	if !ok || rest != "" {
		t.Errorf("got:\n%.2000s\nwant:\n%s", got, pattern)
	}
}
