package stage

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/internal/parallel"
)

// Fingerprint is the 128-bit hash of a row. The zero value matches no row.
type Fingerprint = xxh3.Uint128

const fingerprintSize = 16

func appendFingerprint(dst []byte, f Fingerprint) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, f.Lo), f.Hi)
}

func readFingerprint(b []byte) Fingerprint {
	return Fingerprint{Lo: binary.LittleEndian.Uint64(b), Hi: binary.LittleEndian.Uint64(b[8:])}
}

// Bits is a set of ordinals that goroutines may add to at once.
type Bits []uint64

// NewBits returns an empty set for the ordinals below n.
func NewBits(n int64) Bits { return make(Bits, (n+63)/64) }

// Add puts i in the set.
func (b Bits) Add(i int64) { atomic.OrUint64(&b[i>>6], 1<<(i&63)) }

// Has reports whether i is in the set.
func (b Bits) Has(i int64) bool { return i>>6 < int64(len(b)) && b[i>>6]>>(i&63)&1 != 0 }

// Count returns the size of the set.
func (b Bits) Count() (n int64) {
	for _, word := range b {
		n += int64(bits.OnesCount64(word))
	}
	return n
}

// AppendTo appends the ordinals of a small set, in order.
func (b Bits) AppendTo(list []int32) []int32 {
	for i := b.next(0, math.MaxInt32); i >= 0; i = b.next(i+1, math.MaxInt32) {
		list = append(list, int32(i))
	}
	return list
}

// next returns the first ordinal of the set from i up to end, or -1.
func (b Bits) next(i, end int64) int64 {
	for end = min(end, int64(len(b))*64); i < end; i = i&^63 + 64 {
		if word := b[i>>6] >> (i & 63); word != 0 {
			if i += int64(bits.TrailingZeros64(word)); i < end {
				return i
			}
			break
		}
	}
	return -1
}

// IndexLayer is a stored run with a fingerprint for each record.
type IndexLayer struct {
	Records Ref   `json:"records"` // the run, then its marks
	Size    int64 `json:"size"`    // of the run
	Count   int64 `json:"count"`
	// Prints holds the fingerprints, then the ordinals of the older layers' records
	// that this layer supersedes, as varint steps.
	Prints Ref `json:"prints"`
}

// Refs lists the layer's files. A nil layer has none.
func (l *IndexLayer) Refs() []Ref {
	if l == nil {
		return nil
	}
	return []Ref{l.Records, l.Prints}
}

// IndexChunk is consecutive records for an IndexWriter.
type IndexChunk struct{ records, prints []byte }

// Add appends a record.
func (c *IndexChunk) Add(key, rank, value []byte, print Fingerprint) {
	c.records = appendRecord(c.records, key, rank, value)
	c.prints = appendFingerprint(c.prints, print)
}

// IndexWriter writes a layer.
type IndexWriter struct {
	Superseded Bits

	files           *Files
	kind            string
	records, prints *Writer
	run             *runWriter
}

// NewIndexWriter starts a layer above the given number of older records.
func (f *Files) NewIndexWriter(kind string, older int64) *IndexWriter {
	return &IndexWriter{Superseded: NewBits(older), files: f, kind: kind}
}

// Write appends a chunk and empties it.
func (w *IndexWriter) Write(c *IndexChunk) (err error) {
	if len(c.records) == 0 {
		return nil
	}
	if w.run == nil {
		if w.records, err = w.files.Create(w.kind); err != nil {
			return err
		}
		if w.prints, err = w.files.Create(w.kind + "-prints"); err != nil {
			return err
		}
		w.run = newRunWriter(w.records, w.files.Limits)
		w.run.spacing = min(extent, 2*w.run.spacing)
	}
	_, err = w.prints.Write(c.prints)
	err = errors.Join(err, w.run.write(c.records))
	c.records, c.prints = c.records[:0], c.prints[:0]
	return err
}

// Finish closes the layer. It is nil if it has no records.
func (w *IndexWriter) Finish() (*IndexLayer, error) {
	if w.run == nil {
		return nil, nil
	}
	var steps []byte
	var last int64
	for i := w.Superseded.next(0, 1<<62); i >= 0; i = w.Superseded.next(i+1, 1<<62) {
		steps, last = binary.AppendUvarint(steps, uint64(i-last)), i
		if len(steps) >= writeUnit {
			if _, err := w.prints.Write(steps); err != nil {
				return nil, err
			}
			steps = steps[:0]
		}
	}
	_, err := w.prints.Write(steps)
	if err == nil {
		_, err = w.records.Write(w.run.marks.appendTo(nil))
	}
	layer := &IndexLayer{Size: w.run.size, Count: w.run.count}
	if err == nil {
		layer.Records, err = w.records.Finish()
	}
	if err == nil {
		layer.Prints, err = w.prints.Finish()
	}
	return layer, err
}

// Index is open layers, oldest first. Its records are numbered through all of them.
type Index struct {
	Runs  Runs
	Count int64

	files  *Files
	prints []*Reader
	firsts []int64
}

// OpenIndex opens layers, passing over nil ones.
func (f *Files) OpenIndex(layers []*IndexLayer) (*Index, error) {
	x := &Index{files: f}
	for _, layer := range layers {
		if layer == nil {
			continue
		}
		if err := x.open(layer); err != nil {
			x.Close()
			return nil, err
		}
	}
	return x, nil
}

func (x *Index) open(layer *IndexLayer) error {
	records, err := x.files.Open(layer.Records)
	if err != nil {
		return err
	}
	run := &Run{reader: records, size: layer.Size, count: layer.Count}
	x.Runs, x.firsts, x.Count = append(x.Runs, run), append(x.firsts, x.Count), x.Count+layer.Count
	encoded, err := records.Window().Slice(layer.Size, int(layer.Records.Size-layer.Size))
	if err != nil {
		return err
	}
	run.marks.read(encoded)
	prints, err := x.files.Open(layer.Prints)
	x.prints = append(x.prints, prints)
	return err
}

// Close frees the files.
func (x *Index) Close() {
	for _, run := range x.Runs {
		run.reader.Close()
	}
	for _, prints := range x.prints {
		prints.Close()
	}
}

// Ordinal returns the number of the record that a merger of x.Runs is on.
func (x *Index) Ordinal(m *Merger) int64 {
	run, ordinal := m.Source()
	return x.firsts[run] + ordinal
}

// superseded returns the records that the layers from first on supersede.
func (x *Index) superseded(first int) (Bits, error) {
	dead := NewBits(x.Count)
	for i := first; i < len(x.Runs); i++ {
		window, size := x.prints[i].Window(), x.prints[i].size
		var ordinal int64
		for offset := x.Runs[i].count * fingerprintSize; offset < size; {
			data, err := window.Slice(offset, int(min(binary.MaxVarintLen64, size-offset)))
			if err != nil {
				return nil, err
			}
			step, n := binary.Uvarint(data)
			ordinal, offset = ordinal+int64(step), offset+int64(n)
			dead[ordinal>>6] |= 1 << (ordinal & 63)
		}
	}
	return dead, nil
}

// eachStretch divides the records into stretches of one layer, and visits them in parallel.
func (x *Index) eachStretch(ctx context.Context, visit func(worker, layer int, from, to int64) error) error {
	const length = 1 << 14
	type stretch struct {
		layer int
		from  int64
	}
	var stretches []stretch
	for layer, run := range x.Runs {
		for from := int64(0); from < run.count; from += length {
			stretches = append(stretches, stretch{layer, from})
		}
	}
	return parallel.Each(ctx, x.files.Threads, len(stretches), func(worker, i int) error {
		s := stretches[i]
		return visit(worker, s.layer, s.from, min(s.from+length, x.Runs[s.layer].count))
	})
}

// Each visits the chosen records in parallel, in no order.
func (x *Index) Each(ctx context.Context, chosen Bits, visit func(worker int, ordinal int64, key, value []byte) error) error {
	cursors := make([]*cursor, x.files.Threads)
	return x.eachStretch(ctx, func(worker, layer int, from, to int64) error {
		first := x.firsts[layer]
		if cursors[worker] == nil || cursors[worker].order != layer {
			cursors[worker] = newCursor(x.Runs[layer], layer)
		}
		c := cursors[worker]
		for i := chosen.next(first+from, first+to); i >= 0; i = chosen.next(i+1, first+to) {
			if err := c.seekOrdinal(i - first); err != nil {
				return err
			}
			if err := visit(worker, i, c.key(), c.record[c.valueAt:]); err != nil {
				return err
			}
		}
		return nil
	})
}

// Merge writes the layers from first on as one, without the records that they supersede.
func (x *Index) Merge(ctx context.Context, kind string, first int) (*IndexLayer, error) {
	if first >= len(x.Runs) {
		return nil, nil
	}
	dead, err := x.superseded(first)
	if err != nil {
		return nil, err
	}
	w := x.files.NewIndexWriter(kind, x.firsts[first])
	for i := dead.next(0, x.firsts[first]); i >= 0; i = dead.next(i+1, x.firsts[first]) {
		w.Superseded.Add(i)
	}
	type worker struct {
		merger *Merger
		prints []*Window
		chunk  IndexChunk
	}
	runs, workers := x.Runs[first:], make([]worker, x.files.Threads)
	for i := range workers {
		workers[i].merger = runs.NewMerger()
		for _, prints := range x.prints[first:] {
			workers[i].prints = append(workers[i].prints, prints.Window())
		}
	}
	spans := runs.Spans(x.files.SpanSize())
	var turns parallel.Turns
	err = turns.Each(ctx, x.files.Threads, len(spans), func(worker, i int) error {
		m, chunk := workers[worker].merger, &workers[worker].chunk
		err := m.Enter(spans[i])
		for ; err == nil && m.Valid; err = m.Next() {
			if run, ordinal := m.Source(); !dead.Has(x.firsts[first+run] + ordinal) {
				print, err := workers[worker].prints[run].Slice(ordinal*fingerprintSize, fingerprintSize)
				if err != nil {
					return err
				}
				chunk.Add(m.Key, m.Rank, m.Value, readFingerprint(print))
			}
		}
		if err != nil {
			return err
		}
		return turns.Do(i, func() error { return w.Write(chunk) })
	})
	if err != nil {
		return nil, err
	}
	return w.Finish()
}
