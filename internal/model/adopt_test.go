package model

import (
	"slices"
	"strconv"
	"testing"

	"github.com/starload/starload/internal/dbtest"
	"github.com/starload/starload/internal/engine"
)

// adoptable draws a story whose export holds all that the next nights depend on: no
// revision comes late, and no column waits for its first value.
func (t *trial) adoptable(nights int) story {
	dim, _ := t.randomDimension("things")
	for i := range dim.columns {
		dim.columns[i].optional = false
	}
	if dim.has(changedAt) || dim.grain == "date" {
		delete(dim.meta, "valid_from")
		delete(dim.meta, "valid_to")
	}
	return story{jobFile{dimensions: []dimension{dim}}, t.newFeed(dim, false, pick(t.dice, 3, 10, 60)).nights(t.randomSchedule(nights))}
}

// moveHouse loads some nights, adopts their export in a new folder, and loads the rest there.
func (t *trial) moveHouse(st story, db *dbtest.DB, byScript bool) {
	dim, stay := st.dimensions[0], 1+t.IntN(len(st.drops)-1)
	old, w := t.newSite(st.jobFile), newWarehouse(st.jobFile)
	old.run(st.drops[:stay]...)
	w.run(st.drops[:stay]...)
	file, h := old.export(dim.name), w.histories[dim.name]
	if len(file.rows) == 0 {
		t.Skip("the nights left nothing to adopt")
	}
	var unknowable []string
	if db != nil {
		old.applyTo(db, byScript)
	} else if t.oneIn(2) {
		derived := dim.shownAll("durable_key", "previous_sk", "is_inferred", "inserted_at", "updated_at")
		if dim.shows("valid_to") {
			derived = append(derived, dim.shownAll("is_current")...)
		}
		file, unknowable = file.without(derived...), dim.shownAll("inserted_at", "updated_at")
	}
	if !h.showsItsKeys() {
		unknowable = append(unknowable, dim.shownAll("sk", "durable_key", "previous_sk")...)
	}
	shuffle(t.dice, file.rows)
	s := t.newSite(st.jobFile)
	s.write("export.csv", file.String())
	config := s.config("adopt")
	config.AsOf = new(st.drops[stay-1].at.UnixMicro())
	t.must(engine.Adopt(t.Context(), config, dim.name, s.path("export.csv")))
	t.same("as adopted", s.export(dim.name).without(unknowable...), h.export().without(unknowable...))
	for _, drops := range t.inRuns(st.drops[stay:], false) {
		s.run(drops...)
	}
	w.run(st.drops[stay:]...)
	t.same("after more nights", s.export(dim.name).without(unknowable...), h.export().without(unknowable...))
	if t.oneIn(2) {
		gone, fresh := stay+t.IntN(len(st.drops)-stay), newWarehouse(st.jobFile)
		s.replay(st.drops[gone].at.Format(timestampLayout))
		fresh.run(slices.Delete(slices.Clone(st.drops), gone, gone+1)...)
		numbered := dim.shownAll("sk", "durable_key", "previous_sk", "inserted_at", "updated_at")
		t.same("after a replay", s.export(dim.name).without(numbered...), fresh.export(dim.name).without(numbered...))
	}
	if s.verify(); db != nil {
		s.applyTo(db, byScript)
		s.equalsDatabase(db, dim.name)
	}
}

// showsItsKeys reports whether an export tells the highest key given and every durable key.
func (h *history) showsItsKeys() bool {
	for _, m := range h.members {
		if m.durable != 0 && (len(m.versions) == 0 || m.versions[0].sk != m.durable) {
			return false
		}
	}
	return slices.ContainsFunc(h.export().rows, func(r row) bool { return r[h.shown("sk")] == strconv.Itoa(h.lastKey) })
}

func TestAdoptingAnExportIsLikeNeverLeaving(t *testing.T) {
	forSeeds(t, 60, func(t *trial) { t.moveHouse(t.adoptable(6), nil, false) })
}

func TestAnAdoptedDatabaseTableCarriesOn(t *testing.T) {
	forSeeds(t, 8, func(t *trial) {
		st := t.adoptable(4)
		db, byScript := t.database(0)
		st.target = db.Dialect
		t.moveHouse(st, db, byScript)
	})
}
