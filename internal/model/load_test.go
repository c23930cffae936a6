package model

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/internal/engine"
)

// tell loads a story run by run, and checks it against the model now and then.
func (t *trial) tell(st story, lag bool) {
	s, w := t.newSite(st.jobFile), newWarehouse(st.jobFile)
	runs := t.inRuns(st.drops, lag)
	for i, drops := range runs {
		s.run(drops...)
		if w.run(drops...); i == len(runs)-1 || t.oneIn(3) {
			s.equalsModel(w)
		}
	}
	s.verify()
}

func TestDimensionsEqualTheModel(t *testing.T) {
	forSeeds(t, 200, func(t *trial) { t.tell(t.dimensionStory(), false) })
}

// A member with thousands of versions is written out as it is folded.
func TestALongHistoryEqualsTheModel(t *testing.T) {
	forSeeds(t, 3, func(t *trial) {
		dim := dimension{name: "dim_things", meta: row{"updated_at": "false"}, overwrite: pick(t.dice, "all", "current"), source: source{
			name: "things", extract: "changes", columns: []column{
				{name: "id", typ: "int", role: "key"}, {name: changedAt, typ: "timestamp"}, {name: "a", typ: "int", role: "type2"}, {name: "b", typ: "int", role: "type1"},
			},
		}}
		st, minutes := story{jobFile: jobFile{dimensions: []dimension{dim}}}, t.Perm(2400)
		if t.seed%2 == 0 {
			slices.Sort(minutes)
		}
		for night, some := range slices.Collect(slices.Chunk(minutes, 1200)) {
			d := drop{source: "things", at: firstNight.AddDate(0, 0, night), sheet: sheet{names: names(dim.columns)}}
			for _, minute := range some {
				at := firstNight.Add(time.Duration(minute-3000) * time.Minute).Format(timestampLayout)
				d.rows = append(d.rows, row{"id": "7", changedAt: at, "a": strconv.Itoa(t.IntN(20)), "b": strconv.Itoa(minute / 500)})
			}
			st.drops = append(st.drops, d)
		}
		t.tell(st, false)
	})
}

func TestStarsEqualTheModel(t *testing.T) {
	forSeeds(t, 60, func(t *trial) { t.tell(t.starStory(pick(t.dice, 2, 6, 25), pick(t.dice, 2, 4, 7)), !t.oneIn(3)) })
}

func TestDatabasesEqualExport(t *testing.T) {
	forSeeds(t, 16, func(t *trial) {
		st := t.starStory(12, 5)
		if t.oneIn(3) {
			st = t.dimensionStory()
		}
		nights := byDate(st.drops)
		nights = nights[:min(len(nights), 6)]
		s := t.newSite(jobFile{})
		for turn, part := range [][][]drop{nights[:len(nights)-1], nights[len(nights)-1:]} {
			db, byScript := t.database(turn)
			st.target = db.Dialect
			s.setJob(st.jobFile)
			for _, drops := range t.inRuns(slices.Concat(part...), turn == 0) {
				s.run(drops...)
			}
			s.applyTo(db, byScript)
			s.equalsDatabase(db, s.tables()...)
		}
	})
}

func TestSQLServerBatchesAreWritten(t *testing.T) {
	forSeeds(t, 6, func(t *trial) {
		st := t.starStory(8, 4)
		st.target = "sqlserver"
		t.tell(st, true)
	})
}

func TestAMissingMemberCanFailTheBatch(t *testing.T) {
	forSeeds(t, 10, func(t *trial) {
		st := t.starStory(6, 4)
		for _, f := range st.facts {
			for i, l := range f.lookups {
				if l.dimension != "" {
					f.lookups[i].missing = "fail"
				}
			}
		}
		s, w := t.newSite(st.jobFile), newWarehouse(st.jobFile)
		for night, drops := range byDate(st.drops) {
			before := newWarehouse(st.jobFile)
			before.run(slices.Concat(byDate(st.drops)[:night]...)...)
			w.run(drops...)
			s.deliver(drops...)
			err := engine.Run(t.Context(), s.config("run"))
			if !w.lacksMember() {
				t.must(err)
				s.equalsModel(w)
				continue
			}
			if err == nil || !strings.Contains(err.Error(), "dim_customers") {
				t.Fatalf("a member is missing, and the run gave %v", err)
			}
			if night > 0 {
				s.equalsModel(before)
			}
			return
		}
	})
}

func (w *warehouse) lacksMember() bool {
	for _, f := range w.facts {
		for _, rec := range w.records[f.name] {
			if !rec.found["customer_sk"] && rec.values["id"] != null {
				return true
			}
		}
	}
	return false
}
