package stage

import (
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/table"
)

func printOf(n int64) Fingerprint { return xxh3.Hash128(table.AppendIntKey(nil, n)) }

func finishLayer(t *testing.T, w *IndexWriter, chunk *IndexChunk) *IndexLayer {
	t.Helper()
	must(t, w.Write(chunk))
	layer, err := w.Finish()
	must(t, err)
	return layer
}

// The index holds 0 to 5999 in two layers, of which the second supersedes the multiples
// of 5 in the first. A drop then has the even numbers up to 7998.
func TestSieve(t *testing.T) {
	const layerSize, stored, blockRows = 3000, 6000, 1000
	files := NewFiles(OS{}, t.TempDir(), Limits{Threads: 2, Memory: 64 << 20})
	defer files.Abandon()
	live := func(n int64) bool { return n < stored && (n >= layerSize || n%5 != 0) }
	var layers []*IndexLayer
	for first := int64(0); first < stored; first += layerSize {
		w := files.NewIndexWriter("test", first)
		var chunk IndexChunk
		for n := first; n < first+layerSize; n++ {
			if chunk.Add(table.AppendIntKey(nil, n), nil, nil, printOf(n)); first > 0 && !live(n-first) {
				w.Superseded.Add(n - first)
			}
		}
		layers = append(layers, finishLayer(t, w, &chunk))
	}
	index, err := files.OpenIndex(layers)
	must(t, err)
	defer index.Close()
	for memory, immediate := range map[int64]bool{1 << 20: true, 20_000: false} {
		sieve, err := index.NewSieve(t.Context(), stored, memory, nil)
		if must(t, err); sieve.Immediate() != immediate {
			t.Fatalf("with %d bytes, Immediate is %v", memory, !immediate)
		}
		found := make([]bool, 4*blockRows)
		for block := range 4 {
			var prints []Fingerprint
			var positions []int64
			for row := range blockRows {
				prints, positions = append(prints, printOf(int64(block*blockRows+row)*2)), append(positions, Position(block, row))
			}
			if immediate {
				for row := 0; row < blockRows; row += 100 {
					sieve.Probe(block%2, prints[row:][:100], found[block*blockRows+row:][:100])
				}
			} else {
				must(t, sieve.Defer(block%2, blockRows, prints, positions))
			}
		}
		if !immediate {
			must(t, sieve.Settle(t.Context()))
			for i := range found {
				found[i] = !sieve.Passed(i / blockRows).Has(int64(i % blockRows))
			}
		}
		sieve.Finish()
		unseen := sieve.Unseen()
		for n := range int64(2 * len(found)) {
			if even := n%2 == 0; even && found[n/2] != live(n) || sieve.Seen().Has(n) != (even && live(n)) || unseen.Has(n) != (!even && live(n)) {
				t.Fatalf("immediate %v: %d is found %v, seen %v, unseen %v", immediate, n, found[n/2], sieve.Seen().Has(n), unseen.Has(n))
			}
		}
		sieve.Close()
	}
}

func TestASpareSieveForgetsWhatIsSuperseded(t *testing.T) {
	const stored, perLayer = 3000, 100
	files := NewFiles(OS{}, t.TempDir(), Limits{Threads: 2, Memory: 64 << 20})
	defer files.Abandon()
	memory := int64(1 << 20)
	spare, reused := &SpareSieve{Memory: &memory}, 0
	var layers []*IndexLayer
	ordinals, count := map[int64]int64{}, int64(0) // of each live fingerprint's record
	for night := range int64(12) {
		w := files.NewIndexWriter("test", count)
		var chunk IndexChunk
		for key := int64(0); key < stored && (night == 0 || key < perLayer); key++ {
			value := key + night%2*stored // it flips back and forth
			if night > 0 {
				w.Superseded.Add(ordinals[key+(night+1)%2*stored])
				delete(ordinals, key+(night+1)%2*stored)
			}
			chunk.Add(table.AppendIntKey(nil, key), nil, nil, printOf(value))
			ordinals[value], count = count, count+1
		}
		layers = append(layers, finishLayer(t, w, &chunk))
		index, err := files.OpenIndex(layers)
		must(t, err)
		sieve, err := index.NewSieve(t.Context(), stored, 1<<20, spare)
		if must(t, err); sieve.filled > stored {
			reused++
		}
		for value := range int64(2 * stored) {
			var found [1]bool
			sieve.Probe(0, []Fingerprint{printOf(value)}, found[:])
			if _, live := ordinals[value]; found[0] != live {
				t.Fatalf("night %d: %d is found %v", night, value, found[0])
			}
		}
		if sieve.Finish(); sieve.Seen().Count() != stored || sieve.Unseen().Count() != 0 {
			t.Fatalf("night %d: %d seen", night, sieve.Seen().Count())
		}
		sieve.Close()
		index.Close()
	}
	if spare.Close(); reused == 0 || reused > 10 || memory != 1<<20 {
		t.Errorf("the table was reused %d times, and %d bytes are left", reused, memory)
	}
}
