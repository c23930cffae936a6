package stage

import (
	"slices"

	"github.com/starload/starload/table"
)

// Finder looks up ascending keys in an index whose layers have at most one record for each.
type Finder struct {
	index   *Index
	cursors []*cursor
}

// NewFinder returns a finder for one goroutine.
func (x *Index) NewFinder() *Finder {
	f := &Finder{index: x}
	for i, run := range x.Runs {
		f.cursors = append(f.cursors, newCursor(run, i))
	}
	return f
}

// Newest returns the value and ordinal of a key's latest record, or nil. Older layers are
// not read, as that record supersedes theirs.
func (f *Finder) Newest(key []byte) (value []byte, ordinal int64, err error) {
	for layer, c := range slices.Backward(f.cursors) {
		if err := c.seek(key); err != nil {
			return nil, 0, err
		}
		if c.record != nil && table.SameKey(c.key(), key) {
			return c.record[c.valueAt:], f.index.firsts[layer] + c.ordinal, nil
		}
	}
	return nil, 0, nil
}
