package dimension

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// keyLedger finds a surrogate or durable key that two owners have.
type keyLedger struct {
	files  *stage.Files
	sorter *stage.Sorter
}

func newKeyLedger(files *stage.Files) *keyLedger {
	return &keyLedger{files, files.NewSorter(files.Memory / 8)}
}

// add records a member's keys.
func (l *keyLedger) add(worker int, key []byte, m *diff.Member) error {
	var buffer [9]byte
	if err := l.sorter.Add(worker, table.AppendIntKey(append(buffer[:0], DurableKey), m.Durable), nil, key); err != nil {
		return err
	}
	return l.addVersions(worker, key, m.Versions)
}

func (l *keyLedger) addVersions(worker int, key []byte, versions []diff.Version) (err error) {
	var buffer [9]byte
	for i := 0; err == nil && i < len(versions); i++ {
		err = l.sorter.Add(worker, table.AppendIntKey(append(buffer[:0], SK), versions[i].SK), nil, key)
	}
	return err
}

func (l *keyLedger) check(ctx context.Context, shape *Shape) error {
	runs, err := l.sorter.Finish(ctx)
	if err != nil {
		return err
	}
	spans := runs.Spans(8 * l.files.SpanSize())
	return parallel.Each(ctx, l.files.Threads, len(spans), func(_, i int) error {
		var key, owner []byte
		m := runs.NewMerger()
		err := m.Enter(spans[i])
		for ; err == nil && m.Valid; err = m.Next() {
			if m.At(key) {
				return fmt.Errorf("the %s %d belongs to both %s and %s", DefaultMeta[key[0]], table.IntKey(key[1:]), shape.describe(owner), shape.describe(m.Value))
			}
			key, owner = append(key[:0], m.Key...), append(owner[:0], m.Value...)
		}
		return err
	})
}

// describe spells a sort key for a message.
func (s *Shape) describe(key []byte) string {
	if len(key) == 0 {
		return "the unknown member"
	}
	return s.Rules.DescribeKey(s.Rules.AppendKeyCells(nil, key))
}

// checkPeriods says what is wrong with a member's periods, or is empty.
func checkPeriods(versions []diff.Version) string {
	for i, v := range versions {
		switch {
		case v.To <= v.From:
			return fmt.Sprintf("has a version that starts at %s and does not end after that", table.Moment(v.From))
		case i == 0:
		case versions[i-1].To == diff.Open && v.To == diff.Open:
			return "has two current versions"
		case versions[i-1].To > v.From:
			return fmt.Sprintf("has versions that overlap at %s", table.Moment(v.From))
		}
	}
	return ""
}

// Verify checks that periods are sound, that no key was given out twice or lies beyond
// the next, and that the index agrees with the history.
func (s *Snapshot) Verify(ctx context.Context, files *stage.Files, nextKey int64) error {
	heads, err := files.OpenIndex(data(s.Heads))
	if err != nil {
		return err
	}
	defer heads.Close()
	ledger := newKeyLedger(files)
	defer ledger.sorter.Close()
	finders := make([]*stage.Finder, files.Threads)
	for i := range finders {
		finders[i] = heads.NewFinder()
	}
	var live, versions atomic.Int64
	err = s.Shape.scanSpans(ctx, files, s.Segments(), allColumns, func(worker int, h *history, span stage.Span) error {
		var earlier int64        // versions in the member's earlier pieces
		var joint []diff.Version // the last of those
		return h.eachPiece(ctx, files, span, func(key []byte, m *diff.Member, more bool) error {
			defer h.arena.Reset()
			problem := cmp.Or(checkPeriods(append(joint, m.Versions[0])), checkPeriods(m.Versions))
			for _, v := range m.Versions {
				if v.SK >= nextKey {
					problem = fmt.Sprintf("has the key %d, which has not been given out", v.SK)
				}
			}
			if versions.Add(int64(len(m.Versions))); problem == "" && len(key) > 0 && !more {
				if lastOf(m).Live() {
					live.Add(1)
				}
				if agrees, err := s.headAgrees(finders[worker], key, m, earlier); err != nil {
					return err
				} else if !agrees {
					problem = "is not in the index as it is in the history"
				}
			}
			if problem != "" {
				return fmt.Errorf("%s %s", s.Shape.describe(key), problem)
			}
			if joint = append(joint[:0], *lastOf(m)); more {
				earlier += int64(len(m.Versions))
				return cmp.Or(context.Cause(ctx), ledger.addVersions(worker, key, m.Versions))
			}
			earlier, joint = 0, joint[:0]
			return ledger.add(worker, key, m)
		})
	})
	if err == nil && (live.Load() != s.Live || versions.Load() != s.Versions) {
		err = fmt.Errorf("it has %d versions and %d live members, and should have %d and %d", versions.Load(), live.Load(), s.Versions, s.Live)
	}
	if err == nil {
		err = ledger.check(ctx, s.Shape)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Shape.Name, err)
	}
	return nil
}

func (s *Snapshot) headAgrees(heads *stage.Finder, key []byte, m *diff.Member, earlier int64) (bool, error) {
	encoded, _, err := heads.Newest(key)
	if encoded == nil {
		return false, err
	}
	var stored diff.Head
	stored.Read(encoded)
	want := s.Shape.Rules.HeadOf(m)
	if want.Count += earlier; stored.Epoch != want.Epoch { // its hashes are of other columns
		return stored.SK == want.SK && stored.Durable == want.Durable && stored.Count == want.Count && stored.To == want.To, nil
	}
	want.Logged, want.LastRevision = stored.Logged, stored.LastRevision
	return bytes.Equal(stored.Append(nil), want.Append(nil)), nil
}
