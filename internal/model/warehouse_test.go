package model

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
)

// warehouse is the model of a whole job. Facts are kept as they came, and looked up only
// when they are exported, so that no re-pointing is needed.
type warehouse struct {
	jobFile
	histories map[string]*history
	records   map[string][]record // by fact table
	latest    map[string]drop     // by source
	batches   int
}

type record struct {
	values row
	at     time.Time
	batch  int
	found  map[string]bool // the lookups whose member was there when it came
}

func newWarehouse(j jobFile) *warehouse {
	w := &warehouse{histories: map[string]*history{}, records: map[string][]record{}, latest: map[string]drop{}}
	w.change(j)
	return w
}

func (w *warehouse) change(j jobFile) {
	w.jobFile = j
	for _, d := range j.dimensions {
		if w.histories[d.name] == nil {
			w.histories[d.name] = newHistory(d)
		}
		w.histories[d.name].dimension = d
	}
}

// byDate groups drops into batches, oldest first.
func byDate(drops []drop) (batches [][]drop) {
	for _, d := range slices.SortedStableFunc(slices.Values(drops), func(a, b drop) int { return a.at.Compare(b.at) }) {
		if n := len(batches); n == 0 || !batches[n-1][0].at.Equal(d.at) {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], d)
	}
	return batches
}

func (w *warehouse) run(drops ...drop) {
	for _, batch := range byDate(drops) {
		w.load(batch, batch[0].at)
	}
}

func (w *warehouse) load(batch []drop, now time.Time) {
	w.batches++
	arrived := map[string]drop{}
	for _, d := range batch {
		arrived[d.source], w.latest[d.source] = d, d
	}
	for _, d := range w.dimensions {
		h := w.histories[d.name]
		h.created = cmp.Or(h.created, now)
		if delivered, ok := arrived[d.source.name]; ok {
			h.load(w.lookUpAttributes(d, delivered))
		}
	}
	for _, f := range w.facts {
		for _, source := range f.sources {
			inferred := map[string][]string{}
			for _, r := range arrived[source].rows {
				if rec, ok := w.receive(f, r, now, inferred); ok {
					w.records[f.name] = append(w.records[f.name], rec)
				}
			}
			for name, ids := range inferred {
				w.histories[name].number(ids)
			}
		}
	}
}

func (w *warehouse) lookUpAttributes(d dimension, delivered drop) drop {
	delivered.rows = slices.Clone(delivered.rows)
	for _, l := range d.lookups {
		var inferred []string
		for _, r := range delivered.rows {
			if r[weight] == "1" && r[operation] != "D" && r[operation] != "X" {
				inferred = append(inferred, w.infer(l, r, delivered.at)...)
			}
		}
		w.histories[l.dimension].number(inferred)
		for i, r := range delivered.rows {
			delivered.rows[i] = maps.Clone(r)
			delivered.rows[i][l.name] = w.answer(l, w.member(l, r), delivered.at)
		}
	}
	return delivered
}

func (w *warehouse) member(l lookup, r row) *member {
	h := w.histories[l.dimension]
	if m := h.members[h.identify(r, l.key)]; m != nil && len(m.versions) > 0 {
		return m
	}
	return nil
}

// infer adds the placeholder that a row needs, if any, and returns its name.
func (w *warehouse) infer(l lookup, r row, now time.Time) []string {
	h := w.histories[l.dimension]
	id := h.identify(r, l.key)
	if id == "" || w.member(l, r) != nil || cmp.Or(l.missing, "infer") != "infer" {
		return nil
	}
	m := cmp.Or(h.members[id], &member{})
	m.key, m.arrived, m.versions = row{}, now, []version{{from: h.start(now), inferred: true, values: row{}, inserted: now, updated: now}}
	for i, c := range h.with("key") {
		m.key[c.name] = r[l.key[i]]
	}
	h.members[id] = m
	return []string{id}
}

// receive joins a row to other sources, and notes which of its members are known.
func (w *warehouse) receive(f fact, r row, now time.Time, inferred map[string][]string) (rec record, ok bool) {
	if r[weight] == spoiled || f.where && r[weight] == "0" {
		return rec, false
	}
	rec = record{maps.Clone(r), now, w.batches, map[string]bool{}}
	n, _ := strconv.Atoi(r[weight])
	rec.values[doubled] = strconv.Itoa(2 * n)
	for _, l := range f.lookups {
		if l.source == "" {
			inferred[l.dimension] = append(inferred[l.dimension], w.infer(l, rec.values, now)...)
			rec.found[l.name] = w.member(l, rec.values) != nil
			continue
		}
		others := w.latest[l.source].rows
		if i := slices.IndexFunc(others, func(other row) bool { return other[l.key[0]] == r[l.key[0]] }); i >= 0 {
			rec.values[l.name] = others[i][l.returns]
		} else if rec.values[l.name] = null; l.missing == "reject" {
			return rec, false
		}
	}
	return rec, true
}

// answer returns a column of the version that holds at a time; with no member, the unknown's.
func (w *warehouse) answer(l lookup, m *member, at time.Time) string {
	returns := cmp.Or(l.returns, "sk")
	if m == nil {
		return cmp.Or(row{"sk": "-1", "durable_key": "-1"}[returns], get(w.histories[l.dimension].unknown, returns))
	}
	found := m.versions[0]
	for _, v := range m.versions {
		if !v.from.After(at) {
			found = v
		}
	}
	return cmp.Or(row{"sk": strconv.Itoa(found.sk), "durable_key": strconv.Itoa(m.durable)}[returns], get(found.values, returns))
}

// resolve returns a record with its lookups done, or nil if it is rejected.
func (w *warehouse) resolve(f fact, rec record) row {
	r := maps.Clone(rec.values)
	r["batch_id"] = strconv.Itoa(rec.batch)
	for _, l := range f.lookups {
		if l.source != "" {
			continue
		}
		m, at := w.member(l, r), rec.at
		if m != nil && cmp.Or(l.missing, "infer") != "infer" && m.arrived.Truncate(day).After(rec.at) {
			m = nil
		}
		if m == nil && l.missing == "reject" && w.histories[l.dimension].identify(r, l.key) != "" {
			return nil
		}
		if l.at != "" && r[l.at] != null {
			at = moment(r[l.at])
		}
		r[l.name] = w.answer(l, m, at)
	}
	return r
}

func (w *warehouse) exportFact(f fact) sheet {
	s, places := sheet{names: append(slices.Clone(f.columns), "batch_id")}, map[string]int{}
	for _, rec := range w.records[f.name] {
		r := w.resolve(f, rec)
		if r == nil {
			continue
		}
		key := csvLine(f.key, r)
		if i, seen := places[key]; seen && f.key != nil {
			s.rows[i] = r
		} else {
			places[key], s.rows = len(s.rows), append(s.rows, r)
		}
	}
	if f.groupBy != nil {
		return aggregate(s.rows, f.groupBy)
	}
	return s
}

func aggregate(rows []row, groupBy []string) sheet {
	s, groups := sheet{names: append(slices.Clone(groupBy), "total", "lines", "least", "most", "batch_id")}, map[string][]row{}
	for _, r := range rows {
		group := r["batch_id"] + "," + csvLine(groupBy, r)
		groups[group] = append(groups[group], r)
	}
	for _, members := range groups {
		var weights []int
		total, r := 0, members[0]
		for _, m := range members {
			n, _ := strconv.Atoi(m[weight])
			total, weights = total+n, append(weights, n)
		}
		r["total"], r["lines"] = strconv.Itoa(total), strconv.Itoa(len(weights))
		r["least"], r["most"] = strconv.Itoa(slices.Min(weights)), strconv.Itoa(2*slices.Max(weights))
		s.rows = append(s.rows, r)
	}
	return s
}

func (w *warehouse) export(name string) sheet {
	if h := w.histories[name]; h != nil {
		return h.export()
	}
	return w.exportFact(w.facts[slices.IndexFunc(w.facts, func(f fact) bool { return f.name == name })])
}
