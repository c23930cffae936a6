package model

import (
	"os"
	"slices"
	"testing"
)

// plainStory mostly has a dimension that a replay can narrow, alone or in a star.
func (t *trial) plainStory() story {
	for {
		st := t.starStory(pick(t.dice, 2, 6, 20), 7)
		d := &st.dimensions[len(st.dimensions)-1]
		special := slices.ContainsFunc(d.columns, func(c column) bool { return c.optional || c.loose() || c.name == changedAt })
		if (special || len(st.dimensions) > 1) && !t.oneIn(20) || d.archive() {
			continue
		}
		if d.meta = nil; t.oneIn(2) && len(st.dimensions) == 1 {
			st.feeds, st.facts, d.unknownByLookedUp = nil, nil, false
			st.drops = slices.DeleteFunc(st.drops, func(other drop) bool { return other.source != d.source.name })
		}
		return st
	}
}

// withOtherRules changes how the last dimension keeps its rows, or which it takes, or only another table.
func (t *trial) withOtherRules(j jobFile) jobFile {
	j.dimensions, j.facts = slices.Clone(j.dimensions), slices.Clone(j.facts)
	d := &j.dimensions[len(j.dimensions)-1]
	d.columns = slices.Clone(d.columns)
	switch t.IntN(6) {
	case 0:
		d.where = !d.where
	case 1:
		d.deletes = pick(t.dice, "tombstone", "ignore", "flag")
	case 2:
		for i := range j.facts {
			j.facts[i].where = !j.facts[i].where
		}
	default:
		returned := func(c column) bool {
			return len(j.facts) > 0 && slices.ContainsFunc(j.facts[0].lookups, func(l lookup) bool { return l.returns == c.name })
		}
		for i, c := range d.columns {
			if (c.role == "type1" || c.role == "type2") && !returned(c) {
				d.columns[i].role = pick(t.dice, "type1", "type2")
			}
		}
		d.overwrite = pick(t.dice, d.overwrite, d.overwrite, "all", "current")
	}
	return j
}

// A replay under other rules starts from the stored first night, and goes by what each run
// changed. Both must still serve after other replays, and after runs under other rules.
func TestOneChangeOfRulesAfterAnotherEqualsAFreshLoad(t *testing.T) {
	forSeeds(t, 40, func(t *trial) {
		st := t.plainStory()
		s, keys := t.newSite(st.jobFile), keyWatch{map[string]map[string]string{}, map[string]map[string]string{}}
		var loaded [][]drop
		for _, night := range byDate(st.drops) {
			if len(loaded) > 0 && t.oneIn(6) {
				s.setJob(t.withOtherRules(s.jobFile))
			}
			s.run(night...)
			for _, d := range night {
				t.must(os.Remove(s.path(d.file())))
			}
			keys.check(s)
			if loaded = append(loaded, night); t.oneIn(2) {
				continue
			}
			var without []string
			if i := t.IntN(len(loaded)); len(loaded) > 2 && t.oneIn(3) {
				for _, d := range loaded[i] {
					without = append(without, d.source+"="+d.at.Format(timestampLayout))
				}
				loaded = slices.Delete(loaded, i, i+1)
			}
			if len(without) == 0 || t.oneIn(2) {
				s.setJob(t.withOtherRules(s.jobFile))
			}
			s.replay(without...)
			s.equalsFreshLoad(slices.Concat(loaded...))
			keys.check(s)
			s.verify()
		}
	})
}
