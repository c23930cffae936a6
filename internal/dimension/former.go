package dimension

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
)

// formerKeys tells a replay which keys the members had, for one goroutine and forward by
// member. It reads few columns, and only of the layers that can know.
type formerKeys struct {
	first  int64 // the start of most first versions, which any layer may have
	layers []formerLayer
}

type formerLayer struct {
	*stage.SegmentCursor
	starts  stage.Range
	key     []byte         // of the member that was read last
	changes []formerChange // that member's, by start and then in order
}

// formerChange adds or removes a version.
type formerChange struct {
	from, sk, durable int64
	removes           bool
}

func makesOrRemoves(op diff.Op) bool {
	return op == diff.Insert || op == diff.Repeat || op == diff.Remove
}

func newFormerKeys(shape *Shape, segments []*stage.OpenSegment) *formerKeys {
	k := &formerKeys{first: shape.Rules.First}
	for _, s := range segments {
		k.layers = append(k.layers, formerLayer{starts: s.Noted(), SegmentCursor: s.NewCursor(func(name string) bool {
			return slices.Contains([]int{colOp, colSK, colDurable, colFrom}, s.Schema.Index(name))
		})})
	}
	return k
}

func (k *formerKeys) close() {
	for _, layer := range k.layers {
		layer.Close()
	}
}

func (l *formerLayer) read(key []byte) error {
	if bytes.Equal(l.key, key) {
		return nil
	}
	l.key, l.changes = append(l.key[:0], key...), l.changes[:0]
	if err := l.Seek(key); err != nil {
		return err
	}
	for l.At(key) {
		if err := l.Load(); err != nil {
			return err
		}
		if c, i := l.Columns, l.Row; makesOrRemoves(diff.Op(c[colOp].Ints[i] & opMask)) {
			l.changes = append(l.changes, formerChange{c[colFrom].Ints[i], c[colSK].Ints[i], c[colDurable].Ints[i], diff.Op(c[colOp].Ints[i]&opMask) == diff.Remove})
		}
		l.Next()
	}
	slices.SortStableFunc(l.changes, func(a, b formerChange) int { return cmp.Compare(a.from, b.from) })
	return nil
}

// version returns a member's version that starts at a time, or nil.
func (k *formerKeys) version(key []byte, from int64) (*formerChange, error) {
	for i := len(k.layers) - 1; i >= 0; i-- {
		l := &k.layers[i]
		if from != k.first && !l.starts.Holds(from) {
			continue
		}
		if err := l.read(key); err != nil {
			return nil, err
		}
		if n := sort.Search(len(l.changes), func(i int) bool { return l.changes[i].from > from }); n > 0 && l.changes[n-1].from == from {
			if l.changes[n-1].removes {
				break
			}
			return &l.changes[n-1], nil
		}
	}
	return nil, nil
}

// any returns some version of a member, or nil.
func (k *formerKeys) any(key []byte) (*formerChange, error) {
	for i := range k.layers {
		if err := k.layers[i].read(key); err != nil {
			return nil, err
		}
		for _, c := range k.layers[i].changes {
			if v, err := k.version(key, c.from); v != nil || err != nil {
				return v, err
			}
		}
	}
	return nil, nil
}
