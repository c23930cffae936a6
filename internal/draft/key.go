package draft

import (
	"cmp"
	"context"
	"math/bits"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// The key is the likeliest set of columns that is unique in the first rows of the
// samples. It is then checked on all rows; two that share it join those first rows,
// and the search starts again. Values are compared by hash, so a collision can only
// rule a key out. As in a load, rows that are the same throughout count as one.
const (
	sampleCells   = 1 << 21
	sampleRows    = 50_000
	keyColumns    = 4  // the most in a key
	keyCandidates = 16 // columns tried together
	keyRounds     = 8
	rowsPerPass   = 1 << 22 // larger files are checked a share of the keys at a time
	maxPasses     = 16
)

// hashedRow is a hash of each value of a row, and last of the file that it is from.
type hashedRow []uint64

func mix(sum, x uint64) uint64 {
	high, low := bits.Mul64(sum^0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
	return (high ^ low) + x
}

// digest is the hash of a row's key and that of the whole row.
type digest struct{ key, row uint64 }

func (r hashedRow) digest(key []int) (d digest) {
	d.key = r[len(r)-1]
	for _, c := range key {
		d.key = mix(d.key, r[c])
	}
	for _, x := range r {
		d.row = mix(d.row, x)
	}
	return digest{mix(d.key, 0), d.row}
}

// eachBlock hands the hashed rows of a sample to use, one block at a time and in no set order.
func (s *source) eachBlock(ctx context.Context, file int, use func(b *reader.Block, rows []hashedRow)) error {
	var mutex sync.Mutex
	width := len(s.spec.Columns) + 1
	hashes, rows := make([][]uint64, s.threads), make([][]hashedRow, s.threads)
	_, err := s.read(ctx, s.files[file], &s.spec, func(w int, b *reader.Block) error {
		hashes[w], rows[w] = table.Resize(hashes[w], b.Rows*width), rows[w][:0]
		for i := range b.Rows {
			row := hashes[w][i*width:][:width]
			for c, v := range b.Columns {
				switch {
				case v == nil || v.IsNull(i):
					row[c] = 0
				case v.Type.IsBytes():
					row[c] = xxh3.Hash(v.At(i))
				default:
					row[c] = mix(uint64(v.Ints[i]), 0)
				}
			}
			row[width-1], rows[w] = uint64(file), append(rows[w], row)
		}
		mutex.Lock()
		defer mutex.Unlock()
		use(b, rows[w])
		return nil
	})
	return err
}

// keySearch is what the samples show about keys.
type keySearch struct {
	sample  []hashedRow
	hasNull []bool
	rows    []int // by file
}

// sampleKeys reads the samples under the finished Spec, which also counts their bad rows.
func (s *source) sampleKeys(ctx context.Context) (*keySearch, error) {
	k := &keySearch{hasNull: make([]bool, len(s.spec.Columns)), rows: make([]int, len(s.files))}
	share := int64(min(sampleRows, sampleCells/len(s.spec.Columns))/len(s.files) + 1)
	var firstBad reader.BadRow
	for file := range s.files {
		bad, firstSeq, limit := 0, -1, len(k.sample)+2*int(share)
		var first reader.BadRow
		err := s.eachBlock(ctx, file, func(b *reader.Block, rows []hashedRow) {
			for c, v := range b.Columns {
				k.hasNull[c] = k.hasNull[c] || v == nil || slices.Contains(v.Nulls, true)
			}
			for i := 0; i < len(rows) && b.Lines[i] <= share && len(k.sample) < limit; i++ {
				k.sample = append(k.sample, slices.Clone(rows[i]))
			}
			if len(b.Bad) > 0 && (firstSeq < 0 || b.Seq < firstSeq) {
				first, firstSeq = b.Bad[0], b.Seq
			}
			bad, k.rows[file] = bad+len(b.Bad), k.rows[file]+b.Rows
		})
		if err != nil {
			return nil, err
		}
		if bad > s.rejects {
			s.rejects, firstBad = bad, first
		}
		if k.rows[file] == 0 {
			s.note("%s has no rows, and a full extract with none is refused: pass over it with `starload skip`", filepath.Base(s.files[file]))
		}
	}
	if s.rejects > 0 {
		s.note("`max_rejects` lets the samples' bad rows through to rejects.csv: remove it once they are fixed. One is %v", firstBad)
	}
	return k, nil
}

var keyLikeName = regexp.MustCompile(`id$|(^|_)(key|code|no|nr|num|number|sku|symbol)$`)

// candidates returns the columns that may be part of a key: those named like one, then the rest.
func (s *source) candidates(hasNull []bool) (named, all []int) {
	var others []int
	for i, c := range s.spec.Columns {
		switch kind := c.Type.Kind; {
		case hasNull[i] || kind == table.Float || kind == table.Bool || kind == table.Decimal && c.Type.Scale > 0:
		case keyLikeName.MatchString(c.Name) || i == 0:
			named = append(named, i)
		default:
			others = append(others, i)
		}
	}
	return named, slices.Concat(named, others)
}

// likeliest returns the smallest set of columns that is unique in the sample, or nil.
func (k *keySearch) likeliest(columns []int) []int {
	seen := map[uint64]uint64{}
	isUnique := func(key []int) bool {
		clear(seen)
		for _, row := range k.sample {
			d := row.digest(key)
			if other, ok := seen[d.key]; ok && other != d.row {
				return false
			}
			seen[d.key] = d.row
		}
		return true
	}
	var extend func(key, rest []int, size int) []int
	extend = func(key, rest []int, size int) []int {
		if len(key) == size {
			if isUnique(key) {
				return slices.Sorted(slices.Values(key))
			}
			return nil
		}
		for i, c := range rest {
			if found := extend(append(key, c), rest[i+1:], size); found != nil {
				return found
			}
		}
		return nil
	}
	for size := 1; size <= keyColumns && isUnique(columns); size++ {
		if key := extend(nil, columns, size); key != nil {
			return key
		}
		columns = columns[:min(len(columns), keyCandidates)]
	}
	return nil
}

// check reports whether a key is unique in one whole sample. If not, two rows that show it join k.sample.
func (s *source) check(ctx context.Context, k *keySearch, file int, key []int) (bool, error) {
	passes := k.rows[file]/rowsPerPass + 1
	digests := make([]digest, 0, k.rows[file]/passes*101/100)
	for pass := range min(passes, maxPasses) {
		digests = digests[:0]
		if err := s.eachBlock(ctx, file, func(_ *reader.Block, rows []hashedRow) {
			for _, row := range rows {
				if d := row.digest(key); d.key%uint64(passes) == uint64(pass) && len(digests) < 2*rowsPerPass {
					digests = append(digests, d)
				}
			}
		}); err != nil {
			return false, err
		}
		slices.SortFunc(digests, func(a, b digest) int { return cmp.Compare(a.key, b.key) })
		for i := 1; i < len(digests); i++ {
			if wanted := []digest{digests[i-1], digests[i]}; wanted[0].key == wanted[1].key && wanted[0].row != wanted[1].row {
				return false, s.eachBlock(ctx, file, func(_ *reader.Block, rows []hashedRow) {
					for _, row := range rows {
						if at := slices.Index(wanted, row.digest(key)); at >= 0 {
							k.sample, wanted = append(k.sample, slices.Clone(row)), slices.Delete(wanted, at, at+1)
						}
					}
				})
			}
		}
	}
	if passes > maxPasses {
		s.note("%s is so large that the key was checked on only %d%% of its rows", filepath.Base(s.files[file]), 100*maxPasses/passes)
	}
	return true, nil
}

func (s *source) findKey(ctx context.Context) error {
	k, err := s.sampleKeys(ctx)
	if err != nil {
		return err
	}
	named, all := s.candidates(k.hasNull)
	for range keyRounds {
		key := k.likeliest(named)
		if key == nil {
			key = k.likeliest(all)
		}
		unique := key != nil
		for file := 0; file < len(s.files) && unique; file++ {
			if unique, err = s.check(ctx, k, file, key); err != nil {
				return err
			}
		}
		if key == nil {
			break
		}
		if unique {
			s.key = key
			if slices.ContainsFunc(key, func(c int) bool { return !keyLikeName.MatchString(s.spec.Columns[c].Name) }) || len(key) > 1 {
				s.note("the key %s is unique in the samples, but may be so by chance: check that it identifies a member", s.names(key))
			}
			return nil
		}
	}
	s.note("no key of up to %d columns without NULLs is unique, so the rows load as facts: if it has a key, make it a dimension and set `duplicates`", keyColumns)
	return nil
}
