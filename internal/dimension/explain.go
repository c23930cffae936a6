package dimension

import (
	"context"
	"maps"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// Explanation shows people what changes did.
type Explanation struct {
	Samples []Sample `json:"samples,omitempty"`
	// Versions counts, for each column, the new versions in which it differs from the one before.
	Versions map[string]int64 `json:"versions_by_column,omitempty"`
}

// Explain compares a history with the same one before some layers were added to it.
func (s *Shape) Explain(ctx context.Context, files *stage.Files, before, after []*stage.Segment) (*Explanation, error) {
	const samplesOfKind = 3
	p, err := pair(files, s, before, after, allColumns)
	if err != nil {
		return nil, err
	}
	defer p.close()
	type keyed struct {
		key string
		Sample
	}
	samples, counts := make([]map[string][]keyed, files.Threads), make([]map[string]int64, files.Threads)
	for i := range samples {
		samples[i], counts[i] = map[string][]keyed{}, map[string]int64{}
	}
	err = p.run(ctx, func(worker int, t *task, old, next *diff.Member) error {
		s.countVersions(old, next, counts[worker])
		outcome := describeOutcome(old, next)
		if len(t.key) == 0 || outcome == "" || len(samples[worker][outcome]) == samplesOfKind {
			return nil
		}
		was, is := lastOf(old), lastOf(next)
		sample := Sample{Outcome: outcome}
		for _, v := range []*diff.Version{was, is} {
			if v != nil {
				sample.Key = s.Rules.DescribeKey(v.Row)
			}
		}
		if was != nil && is != nil {
			changedColumns(&s.Rules, was.Row, is.Row, func(c *diff.Column, x, y table.Cell) {
				sample.Columns = append(sample.Columns, ColumnChange{c.Name, x.Format(c.Type), y.Format(c.Type)})
			})
		}
		if outcome != "overwritten" || len(sample.Columns) > 0 {
			samples[worker][outcome] = append(samples[worker][outcome], keyed{string(t.key), sample})
		}
		return nil
	})
	e := &Explanation{Versions: map[string]int64{}}
	for _, outcome := range []string{"new", "versioned", "overwritten", "deleted"} {
		byKey := map[string]Sample{}
		for _, found := range samples {
			for _, k := range found[outcome] {
				byKey[k.key] = k.Sample
			}
		}
		for _, key := range slices.Sorted(maps.Keys(byKey))[:min(len(byKey), samplesOfKind)] {
			e.Samples = append(e.Samples, byKey[key])
		}
	}
	addCounts(e.Versions, counts)
	return e, err
}

func addCounts(sum map[string]int64, counts []map[string]int64) {
	for _, byColumn := range counts {
		for column, n := range byColumn {
			sum[column] += n
		}
	}
}

func describeOutcome(old, next *diff.Member) string {
	switch was, is := lastOf(old), lastOf(next); {
	case was == nil && is == nil:
		return ""
	case was == nil:
		return "new"
	case is == nil || present(was) && !present(is):
		return "deleted"
	case len(old.Versions) != len(next.Versions) || was.From != is.From:
		return "versioned"
	}
	return "overwritten"
}

// countVersions counts the historic columns behind the versions that old does not have.
func (s *Shape) countVersions(old, next *diff.Member, counts map[string]int64) {
	for i := 1; i < len(next.Versions); i++ {
		v := &next.Versions[i]
		if _, had := slices.BinarySearchFunc(old.Versions, v.From, func(o diff.Version, from int64) int { return int(max(-1, min(1, o.From-from))) }); had {
			continue
		}
		changedColumns(&s.Rules, next.Versions[i-1].Row, v.Row, func(c *diff.Column, _, _ table.Cell) {
			if c.Role == diff.Historic {
				counts[c.Name]++
			}
		})
	}
}

// VersionsByColumn counts, for each historic column, the versions in which it differs from the one before.
func (s *Snapshot) VersionsByColumn(ctx context.Context, files *stage.Files) (map[string]int64, error) {
	counts, sum := make([]map[string]int64, files.Threads), map[string]int64{}
	for i := range counts {
		counts[i] = map[string]int64{}
	}
	names := s.Shape.fields(s.Shape.ofRoles(diff.Historic, diff.Historic)).Names()
	err := s.Shape.Scan(ctx, files, s.Segments(), names, func(worker int, _ []byte, m *diff.Member) error {
		s.Shape.countVersions(&diff.Member{}, m, counts[worker])
		return nil
	})
	addCounts(sum, counts)
	return sum, err
}
