package model

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/internal/dbtest"
	"github.com/starload/starload/internal/engine"
)

// versionNames names each surrogate key of a dimension by its member and start.
func versionNames(d dimension, s sheet) map[string]string {
	named := map[string]string{}
	for _, r := range s.rows {
		named[r[d.shown("sk")]] = d.identify(r, names(d.with("key"))) + " from " + r[d.shown("valid_from")]
	}
	return named
}

// withoutNumbers returns every table with keys replaced by the names of what they point
// to, and no audit columns.
func withoutNumbers(j jobFile, export func(name string) sheet) map[string]sheet {
	tables, meanings := map[string]sheet{}, map[string]map[string]string{}
	rename := func(s sheet, column string, meaning map[string]string) {
		for _, r := range s.rows {
			if name, ok := meaning[r[column]]; ok {
				r[column] = name
			}
		}
	}
	follow := func(s sheet, lookups []lookup) {
		for _, l := range lookups {
			rename(s, l.name, meanings[l.dimension+"."+when(l.returns != "sk", l.returns)])
		}
	}
	for _, d := range j.dimensions {
		s, members := export(d.name), map[string]string{}
		for _, r := range s.rows {
			members[r[d.shown("durable_key")]] = "member " + d.identify(r, names(d.with("key")))
		}
		meanings[d.name+"."], meanings[d.name+".durable_key"] = versionNames(d, s), members
		rename(s, d.shown("previous_sk"), meanings[d.name+"."])
		rename(s, d.shown("durable_key"), members)
		follow(s, d.lookups)
		if s = s.without(d.shownAll("sk", "inserted_at", "updated_at")...); !d.shows("sk") {
			s = s.without(d.shown("previous_sk"))
		}
		tables[d.name] = s
	}
	for _, f := range j.facts {
		s := export(f.name)
		follow(s, f.lookups)
		tables[f.name] = s.without("batch_id").sorted()
	}
	return tables
}

func (s *site) equalsFreshLoad(drops []drop) {
	s.Helper()
	w := newWarehouse(s.jobFile)
	w.run(drops...)
	got, want := withoutNumbers(s.jobFile, s.export), withoutNumbers(s.jobFile, w.export)
	for _, name := range s.tables() {
		s.same(name+" against a fresh load", got[name], want[name])
	}
}

// keyWatch remembers every surrogate key that a site has shown.
type keyWatch struct {
	ever, last map[string]map[string]string // dimension, then key, to version
}

func (k keyWatch) check(s *site) {
	s.Helper()
	for _, d := range s.dimensions {
		if !d.shows("sk") || !d.shows("valid_from") {
			continue
		}
		now, keyOf := versionNames(d, s.export(d.name)), map[string]string{}
		delete(now, "-1") // its start follows the job file
		for sk, name := range k.last[d.name] {
			keyOf[name] = sk
		}
		for sk, name := range now {
			if before, ok := k.ever[d.name][sk]; ok && before != name && !movedPlaceholder(d, before, name) {
				s.Fatalf("%s: key %s was %q and is now %q", d.name, sk, before, name)
			}
			if before, ok := keyOf[name]; ok && before != sk {
				s.Fatalf("%s: %q had key %s and now has %s", d.name, name, before, sk)
			}
		}
		k.last[d.name] = maps.Clone(now)
		maps.Copy(now, k.ever[d.name])
		k.ever[d.name] = now
	}
}

// movedPlaceholder reports whether a version may be an inferred one whose start was moved back.
func movedPlaceholder(d dimension, before, now string) bool {
	member, _, _ := strings.Cut(before, null+" from ")
	return d.unknownByLookedUp && d.first == "batch" && strings.HasPrefix(now, member+null+" from ") && now < before
}

// mistaken returns a job file as it might have been before someone put it right.
func (t *trial) mistaken(j jobFile) jobFile {
	j.dimensions = slices.Clone(j.dimensions)
	d := &j.dimensions[len(j.dimensions)-1]
	d.columns = slices.Clone(d.columns)
	for i, c := range d.columns {
		switch {
		case c.role == "" || c.role == "key" || d.unknown[c.name] != "" || !t.oneIn(2):
		case t.oneIn(2):
			d.columns[i].role = pick(t.dice, "type1", "type2")
		case t.oneIn(2):
			d.columns[i].typ, d.columns[i].ignoreCase, d.columns[i].ignoreSpaces = "text", false, false
		case c.name != "a":
			d.columns[i].name = ""
		}
	}
	d.columns = slices.DeleteFunc(d.columns, func(c column) bool { return c.name == "" })
	d.onFixedChange, d.where = cmp.Or(d.onFixedChange, "keep"), pick(t.dice, d.where, d.where, !d.where)
	if t.oneIn(3) {
		d.first, d.open, d.end, d.overwrite = pick(t.dice, d.first, ""), pick(t.dice, "", "null"), pick(t.dice, "", "inclusive"), pick(t.dice, "", "current")
	}
	if t.oneIn(3) {
		d.deletes = pick(t.dice, "close", "ignore")
	}
	if len(d.shownAll("sk", "valid_from")) == 0 || len(d.shownAll("valid_to", "is_current")) == 0 || t.oneIn(6) {
		d.meta = nil
	}
	d.duplicates = "last" // as text, two spellings of a value differ
	if len(j.facts) > 0 {
		j.facts = slices.Clone(j.facts[:1+t.IntN(len(j.facts))])
		j.facts[0].lookups, j.facts[0].columns, j.facts[0].where = j.facts[0].lookups[:2], j.facts[0].columns[:5], t.oneIn(2)
	}
	return j
}

// mishaps is how a story's drops went astray.
type mishaps struct {
	first, afterwards, right []drop
	withdrawn                []string
	earliest                 time.Time
}

func (t *trial) goAstray(nights [][]drop) (m mishaps) {
	calm := t.IntN(len(nights))
	m.earliest = nights[calm][0].at
	for i, night := range nights {
		if i >= calm && i > 0 && t.oneIn(6) {
			m.first, m.withdrawn = append(m.first, night...), append(m.withdrawn, night[0].at.Format(timestampLayout))
			if !night[0].timed {
				m.withdrawn[len(m.withdrawn)-1] = night[0].at.Format(dateLayout)
			}
			continue
		}
		m.right = append(m.right, night...)
		late := t.oneIn(4) && i > 0
		for _, d := range night {
			joined := d.source == "orders" || d.source == "lines" // so these go astray together
			switch {
			case i < calm:
				m.first = append(m.first, d)
			case late && (joined || t.oneIn(2)):
				m.afterwards = append(m.afterwards, d)
			case t.oneIn(4) && d.source != "orders" && len(d.rows) > 0:
				m.first, m.afterwards = append(m.first, t.garbled(d)), append(m.afterwards, d)
			default:
				m.first = append(m.first, d)
			}
		}
	}
	return m
}

// garbled returns a drop with some rows lost.
func (t *trial) garbled(d drop) drop {
	spared := slices.IndexFunc(d.rows, func(r row) bool { return r[weight] == "1" && r["id"] != null })
	rows := d.rows
	d.rows = nil
	for i, r := range rows {
		if i == spared || t.oneIn(2) {
			d.rows = append(d.rows, r)
		}
	}
	return d
}

func (t *trial) putRight(st story, db *dbtest.DB, byScript bool) {
	nights := byDate(st.drops)
	past := max(2, len(nights)-2)
	m, firstJob, jobChanges := t.goAstray(nights[:past]), st.jobFile, t.oneIn(3)
	if jobChanges {
		firstJob = t.mistaken(firstJob)
	}
	s, keys := t.newSite(firstJob), keyWatch{map[string]map[string]string{}, map[string]map[string]string{}}
	for _, drops := range t.inRuns(m.first, t.oneIn(3)) {
		s.run(drops...)
	}
	keys.check(s)
	for _, d := range m.first {
		t.must(os.Remove(s.path(d.file())))
	}
	if t.oneIn(3) {
		t.must(engine.Pack(t.Context(), s.config("pack")))
	}
	if before := m.earliest.Format(dateLayout); !jobChanges && t.oneIn(3) {
		t.must(engine.Prune(t.Context(), s.config("prune "+before), before))
	}
	s.setJob(st.jobFile)
	s.deliver(m.afterwards...)
	s.replay(m.withdrawn...)
	keys.check(s)
	if batches := len(s.batchFolders()); len(m.afterwards) > 0 { // a held-back drop may be its source's newest
		if s.run(); len(s.batchFolders()) > batches {
			keys.check(s)
			s.replay()
		}
	}
	s.equalsFreshLoad(m.right)
	keys.check(s)

	batches := len(s.batchFolders())
	if s.replay(); len(s.batchFolders()) != batches {
		t.Fatal("a second replay wrote a batch")
	}
	for _, drops := range nights[past:] {
		s.run(drops...)
		keys.check(s)
	}
	s.equalsFreshLoad(slices.Concat(m.right, slices.Concat(nights[past:]...)))
	if s.verify(); db != nil {
		s.applyTo(db, byScript)
		s.equalsDatabase(db, s.tables()...)
	}
}

func (t *trial) replayStory() story {
	if t.oneIn(2) {
		return t.dimensionStory()
	}
	st := t.starStory(pick(t.dice, 2, 6, 20), pick(t.dice, 4, 7))
	delete(st.dimensions[len(st.dimensions)-1].meta, "valid_from")
	return st
}

func TestReplayEqualsAFreshLoad(t *testing.T) {
	forSeeds(t, 80, func(t *trial) { t.putRight(t.replayStory(), nil, false) })
}

// A replay of a lone dimension works out only some members, from what earlier runs changed.
// That record must still serve after other replays.
func TestOneCorrectionAfterAnotherEqualsAFreshLoad(t *testing.T) {
	forSeeds(t, 60, func(t *trial) {
		dim, _ := t.randomDimension("things")
		for i := range dim.columns {
			dim.columns[i].optional = false
		}
		members, _ := t.randomSize()
		s, keys := t.newSite(jobFile{dimensions: []dimension{dim}}), keyWatch{map[string]map[string]string{}, map[string]map[string]string{}}
		var loaded, heldBack []drop
		for i, d := range t.newFeed(dim, false, members).nights(t.randomSchedule(12)) {
			if i > 0 && t.oneIn(5) {
				heldBack = append(heldBack, d)
				continue
			}
			s.run(d)
			t.must(os.Remove(s.path(d.file())))
			loaded = append(loaded, d)
			keys.check(s)
			switch chosen := t.IntN(len(loaded)); {
			case len(loaded) < 3 || t.oneIn(2):
				continue
			case len(heldBack) > 0 && t.oneIn(2):
				s.deliver(heldBack[0])
				loaded, heldBack = append(loaded, heldBack[0]), heldBack[1:]
				slices.SortFunc(loaded, func(a, b drop) int { return a.at.Compare(b.at) })
				s.replay()
			case t.oneIn(2) && len(loaded[chosen].rows) > 0:
				loaded[chosen] = t.garbled(loaded[chosen])
				s.deliver(loaded[chosen])
				s.replay()
			default:
				s.replay(loaded[chosen].at.Format(timestampLayout))
				loaded = slices.Delete(loaded, chosen, chosen+1)
			}
			s.equalsFreshLoad(loaded)
			keys.check(s)
			s.verify()
		}
		s.equalsFreshLoad(loaded)
	})
}

func TestDatabasesFollowAReplay(t *testing.T) {
	forSeeds(t, 8, func(t *trial) {
		st := t.replayStory()
		db, byScript := t.database(0)
		st.target = db.Dialect
		t.putRight(st, db, byScript)
	})
}
