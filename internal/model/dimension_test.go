package model

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

type member struct {
	key      row
	durable  int
	arrived  time.Time // the date of the batch that brought or inferred it
	versions []version
	log      []revision // of an archive
}

// history is the model of one dimension.
type history struct {
	dimension
	members map[string]*member
	arrived map[string]bool
	lastKey int
	created time.Time
}

func newHistory(d dimension) *history {
	return &history{dimension: d, members: map[string]*member{}, arrived: map[string]bool{}}
}

// identify returns the name of the member whose key is in the given columns, or "" if it has a NULL.
func (d dimension) identify(r row, columns []string) string {
	id := ""
	for i, c := range d.with("key") {
		if r[columns[i]] == null {
			return ""
		}
		id += c.compared(r[columns[i]]) + null
	}
	return id
}

func (h *history) inKeyOrder(ids []string) []string {
	key := h.with("key")
	slices.SortFunc(ids, func(a, b string) int {
		as, bs := strings.Split(a, null), strings.Split(b, null)
		for i, c := range key {
			if order := compareValues(c.typ, as[i], bs[i]); order != 0 {
				return order
			}
		}
		return 0
	})
	return ids
}

func compareRevisions(a, b revision) int {
	if a.values[sequence] == "" || !a.at.Equal(b.at) {
		return a.at.Compare(b.at)
	}
	return compareValues("int", a.values[sequence], b.values[sequence])
}

// file puts a revision in its place in a log, settling a tie as `duplicates` says. It reports
// whether that changed the past.
func (h *history) file(revisions []revision, r revision) (filed []revision, late bool) {
	i, tie := slices.BinarySearchFunc(revisions, r, compareRevisions)
	if !tie {
		return slices.Insert(revisions, i, r), i < len(revisions)
	}
	if !h.conflict(r, revisions[i]) { // a repeat may have more columns
		fuller := maps.Clone(r.values)
		maps.Copy(fuller, revisions[i].values)
		revisions[i].values = fuller
	} else if late = h.duplicates == "last"; late {
		revisions[i] = r
	}
	return revisions, late
}

func (d dimension) conflict(a, b revision) bool {
	return a.deletes() != b.deletes() || !a.deletes() && d.differs(a.values, b.values, attributeRoles...)
}

func (h *history) load(d drop) {
	key := names(h.with("key"))
	incoming, present, deletesAllowed := map[string][]revision{}, map[string]bool{}, h.full()
	for _, r := range d.rows {
		id := h.identify(r, key)
		switch {
		case id == "":
			deletesAllowed = false
		case r[weight] == spoiled:
			present[id] = true
		case r[operation] == "X" || h.where && r[weight] == "0":
		default:
			at := d.at
			if h.has(changedAt) {
				at = moment(r[changedAt])
			}
			present[id] = true
			i, tie := slices.BinarySearchFunc(incoming[id], revision{at, r}, compareRevisions)
			if !tie {
				incoming[id] = slices.Insert(incoming[id], i, revision{at, r})
			} else if h.duplicates == "last" {
				incoming[id][i] = revision{at, r}
			}
		}
	}
	for _, c := range h.with(attributeRoles...) {
		h.arrived[c.name] = h.arrived[c.name] || !c.optional || len(d.rows) > 0 && slices.Contains(d.names, c.name)
	}
	for id := range h.members {
		if deletesAllowed && !present[id] {
			incoming[id] = []revision{{d.at, row{operation: "D"}}}
		}
	}
	var unnumbered []string
	for id, revisions := range incoming {
		if h.members[id] == nil {
			h.members[id] = &member{}
		}
		m := h.members[id]
		spelled := csvLine(key, m.key)
		versions := h.fold(m, revisions, d)
		if h.settle(m, versions, d.at, csvLine(key, m.key) != spelled); slices.ContainsFunc(m.versions, func(v version) bool { return v.sk == 0 }) {
			unnumbered = append(unnumbered, id)
		}
	}
	h.number(unnumbered)
}

// fold returns the versions that a member has after a drop.
func (h *history) fold(m *member, revisions []revision, d drop) []version {
	t := &timeline{dimension: &h.dimension, versions: slices.Clone(m.versions), arrived: h.arrived}
	for i := range t.versions {
		t.versions[i].values = maps.Clone(t.versions[i].values)
	}
	if h.archive() {
		late, logged := false, len(m.log)
		for _, r := range revisions {
			var changedPast bool
			m.log, changedPast = h.file(m.log, r)
			late = late || changedPast
		}
		// A repeat of the latest revision may bring a column's first value.
		repeat := slices.DeleteFunc(revisions, func(r revision) bool {
			return logged == 0 || compareRevisions(r, m.log[logged-1]) != 0 || h.conflict(r, m.log[logged-1])
		})
		if revisions = append(repeat, m.log[logged:]...); late {
			if t.versions, revisions = nil, m.log; len(m.versions) > 0 && m.versions[0].inferred {
				t.versions = []version{{from: m.versions[0].from, inferred: true, values: row{}}}
			} else if len(m.versions) > 0 {
				t.begun = m.versions[0].from
			}
		}
	}
	var boundary time.Time
	if len(t.versions) > 0 && !t.last().inferred {
		boundary = t.boundary()
	}
	for i, r := range revisions {
		if h.full() {
			stale := !r.at.After(boundary)
			if stale && i < len(revisions)-1 {
				continue
			}
			if stale || r.at.After(d.at) && (!d.at.Equal(d.at.Truncate(day)) || !r.at.Before(d.at.Add(day))) {
				r.at = d.at
			}
		}
		if r.deletes() {
			t.remove(r.at)
			continue
		}
		if len(t.versions) == 0 || t.last().inferred {
			m.key = r.values
		}
		t.revise(r.values, r.at)
	}
	return t.versions
}

// settle gives versions the keys and audit times of those that began at the same time.
// Rows whose key is respelled are inserted anew.
func (h *history) settle(m *member, versions []version, now time.Time, respelled bool) {
	if len(m.versions) == 0 {
		m.arrived = now
	}
	for i := range versions {
		v := &versions[i]
		if v.inserted, v.updated = now, now; i > 0 || len(m.versions) == 0 || !m.versions[0].inferred ||
			slices.ContainsFunc(versions, func(other version) bool { return other.from.Equal(m.versions[0].from) }) {
			v.sk = 0
		} else { // a placeholder keeps its key even if its start moves
			v.sk = m.versions[0].sk
		}
		if k := slices.IndexFunc(m.versions, func(old version) bool { return old.from.Equal(v.from) }); k >= 0 {
			v.sk, v.inserted, v.updated = m.versions[k].sk, m.versions[k].inserted, m.versions[k].updated
			if old := m.versions[k]; old.deleted != v.deleted || old.inferred != v.inferred || old.ended != v.ended || v.ended && !old.to.Equal(v.to) ||
				previousKey(versions, i) != previousKey(m.versions, k) || !maps.Equal(h.show(m, versions, i), h.show(m, m.versions, k)) {
				v.updated = now
			}
			if respelled {
				v.inserted, v.updated = now, now
			}
		}
	}
	m.versions = versions
}

func (h *history) number(ids []string) {
	for _, id := range h.inKeyOrder(ids) {
		m := h.members[id]
		for i := range m.versions {
			if m.versions[i].sk == 0 {
				h.lastKey++
				m.versions[i].sk, m.durable = h.lastKey, cmp.Or(m.durable, h.lastKey)
			}
		}
	}
}

func (h *history) spell(at time.Time) string {
	if h.grain == "date" {
		return at.Format(dateLayout)
	}
	return at.Format(timestampLayout)
}

func (h *history) validTo(v version) string {
	switch {
	case !v.ended && h.open == "null":
		return null
	case !v.ended:
		return h.spell(moment(cmp.Or(h.open, "9999-12-31")))
	case h.end == "inclusive":
		return h.spell(v.to.Add(-time.Microsecond))
	}
	return h.spell(v.to)
}

func (d dimension) header() []string {
	header := append(d.shownAll("sk", "durable_key", "previous_sk"), names(d.with("key"))...)
	for _, c := range d.with(attributeRoles...) {
		header = append(header, c.name)
		if prefix := (row{"type3": "previous_", "type6": "current_"})[c.role]; prefix != "" {
			header = append(header, prefix+c.name)
		}
	}
	return append(header, d.shownAll("valid_from", "valid_to", "is_current", "is_deleted", "is_inferred", "inserted_at", "updated_at")...)
}

// previousKey is negative if the version before is yet to be numbered.
func previousKey(versions []version, i int) int {
	if i == 0 {
		return 0
	}
	return cmp.Or(versions[i-1].sk, -2)
}

// show returns what the table shows of a version.
func (h *history) show(m *member, versions []version, i int) row {
	v, r := versions[i], row{}
	for _, name := range h.header() {
		r[name] = get(v.values, name)
	}
	for _, c := range h.with("key") {
		r[c.name] = get(m.key, c.name)
	}
	for meta, value := range (row{
		"sk": strconv.Itoa(v.sk), "durable_key": strconv.Itoa(m.durable), "previous_sk": strconv.Itoa(previousKey(versions, i)),
		"valid_from": h.spell(v.from), "valid_to": h.validTo(v), "is_current": strconv.FormatBool(!v.ended),
		"is_deleted": strconv.FormatBool(v.deleted), "is_inferred": strconv.FormatBool(v.inferred),
		"inserted_at": v.inserted.Format(timestampLayout), "updated_at": v.updated.Format(timestampLayout),
	}) {
		if h.shows(meta) {
			r[h.shown(meta)] = value
		}
	}
	return r
}

func (h *history) export() sheet {
	s := sheet{names: h.header()}
	if h.unknown != nil || h.unknownByLookedUp {
		values := row{}
		for name, value := range h.unknown {
			values[name], values["current_"+name] = value, value
		}
		unknown := version{sk: -1, values: values, from: h.start(moment("1900-01-01")), inserted: h.created, updated: h.created}
		s.rows = append(s.rows, h.show(&member{durable: -1}, []version{unknown}, 0))
	}
	for _, id := range h.inKeyOrder(slices.Collect(maps.Keys(h.members))) {
		m := h.members[id]
		for i := range m.versions {
			s.rows = append(s.rows, h.show(m, m.versions, i))
		}
	}
	return s
}
