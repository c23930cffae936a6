package model

import (
	"maps"
	"slices"
	"testing"

	"github.com/starload/starload/internal/dbtest"
)

var wider = map[string]string{"text(40)": "text", "int": "decimal(38,10)", "decimal(12,2)": "decimal(38,10)", "decimal(18,0)": "decimal(38,10)", "date": "timestamp"}

// edition is a dimension as one job file has it.
func (d dimension) edition(edit func(c *column) (keep bool)) jobFile {
	columns := d.columns
	d.columns, d.unknown = nil, maps.Clone(d.unknown)
	for _, c := range columns {
		if c.role == "" || c.role == "key" || edit(&c) {
			d.columns = append(d.columns, c)
		}
	}
	clear(d.unknown)
	return jobFile{dimensions: []dimension{d}}
}

// widened respells a drop's values for the types that they will end up in.
func widened(d drop, columns []column) drop {
	d.rows = slices.Clone(d.rows)
	for i, r := range d.rows {
		d.rows[i] = maps.Clone(r)
		for _, c := range columns {
			switch value, ok := r[c.name]; {
			case !ok || value == null || c.role == "":
			case c.typ == "decimal(38,10)":
				d.rows[i][c.name] = number(value).FloatString(10)
			case c.typ == "timestamp":
				d.rows[i][c.name] = moment(value).Format(timestampLayout)
			}
		}
	}
	return d
}

// changeJob adds, removes, widens and re-roles columns halfway through a story.
func (t *trial) changeJob(db *dbtest.DB, byScript bool) {
	dim, _ := t.randomDimension("things")
	dim.deletes = dim.deleteMode()
	delete(dim.meta, "valid_from")
	delete(dim.meta, "valid_to")
	f := t.newFeed(dim, false, pick(t.dice, 2, 10, 40))
	f.maybeResend()
	drops := f.nights(t.randomSchedule(6))
	edits := map[string]string{}
	for i, c := range dim.with(attributeRoles...) {
		if edits[c.name] = pick(t.dice, "widen", "re-role", "none"); i > 0 {
			edits[c.name] = pick(t.dice, "add", "remove", edits[c.name], edits[c.name])
		}
	}
	before := dim.edition(func(c *column) bool { return edits[c.name] != "add" })
	after := dim.edition(func(c *column) bool {
		switch {
		case edits[c.name] == "widen" && wider[c.typ] != "":
			c.typ = wider[c.typ]
		case edits[c.name] == "re-role":
			c.role = pick(t.dice, "type1", "type2", "type3", "type6")
		}
		return edits[c.name] != "remove"
	})
	if db != nil {
		before.target, after.target = db.Dialect, db.Dialect
	}
	s, w, half := t.newSite(before), newWarehouse(before), 1+t.IntN(4)
	for i, d := range drops {
		if i == half {
			s.setJob(after)
			w.change(after)
		}
		s.run(d)
		w.run(widened(d, after.dimensions[0].columns))
	}
	t.same("versions", maintained(s.export(dim.name), after.dimensions[0]), maintained(w.histories[dim.name].export(), after.dimensions[0]))
	if s.verify(); db != nil {
		s.applyTo(db, byScript)
		s.equalsDatabase(db, dim.name)
	}
}

// maintained keeps the versions with their keys and periods, and the values of each
// member's last. What a change of role does to earlier values is left open.
func maintained(s sheet, d dimension) sheet {
	key, attributes := names(d.with("key")), names(d.with(attributeRoles...))
	s.names = slices.Concat(key, attributes, d.shownAll("sk", "durable_key", "previous_sk", "valid_from", "valid_to", "is_current", "is_deleted", "inserted_at"))
	for i := 1; i < len(s.rows); i++ {
		for _, name := range attributes {
			if csvLine(key, s.rows[i-1]) == csvLine(key, s.rows[i]) {
				s.rows[i-1][name] = null
			}
		}
	}
	return s
}

func TestAChangedJobMakesNoFalseVersions(t *testing.T) {
	forSeeds(t, 60, func(t *trial) { t.changeJob(nil, false) })
}

// changeFacts swaps a column of every fact table halfway, while earlier facts are still being re-pointed.
func (t *trial) changeFacts(db *dbtest.DB, byScript bool) {
	st := t.starStory(8, 6)
	if db != nil {
		st.target = db.Dialect
	}
	before := st.jobFile
	before.facts = slices.Clone(st.facts)
	for i, f := range st.facts {
		if f.groupBy == nil {
			last := len(f.columns) - 1
			before.facts[i].columns = append(slices.Clone(f.columns[:last]), when(f.columns[last] == weight, doubled)+when(f.columns[last] != weight, weight))
		}
	}
	s, w, runs := t.newSite(before), newWarehouse(st.jobFile), t.inRuns(st.drops, t.oneIn(2))
	for i, drops := range runs {
		if i == len(runs)/2 {
			s.setJob(st.jobFile)
		}
		s.run(drops...)
		w.run(drops...)
	}
	for _, f := range st.facts {
		got, want := s.export(f.name), w.export(f.name)
		if got.names = want.names; f.groupBy == nil {
			got = got.without("batch_id", f.columns[len(f.columns)-1])
		}
		want.names = got.names
		t.same(f.name, got.sorted(), want.sorted())
	}
	if s.verify(); db != nil {
		s.applyTo(db, byScript)
		s.equalsDatabase(db, s.tables()...)
	}
}

func TestChangedFactsAreStillRepointed(t *testing.T) {
	forSeeds(t, 15, func(t *trial) { t.changeFacts(nil, false) })
}

func TestDatabasesFollowChangedFacts(t *testing.T) {
	forSeeds(t, 4, func(t *trial) { t.changeFacts(t.database(0)) })
}

func TestDatabasesFollowAChangedJob(t *testing.T) {
	forSeeds(t, 8, func(t *trial) { t.changeJob(t.database(0)) })
}
