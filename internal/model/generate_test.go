package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	firstNight = moment("2027-01-10")
	types      = slices.Sorted(maps.Keys(samples))
)

// story is a job and all the drops that it will get.
type story struct {
	jobFile
	drops []drop
}

func (d dice) randomKey() []column {
	key := []column{{name: "id", typ: pick(d, "int", "int", "text(40)", pick(d, types...))}}
	for len(key) < 3 && d.oneIn(4) {
		key = append(key, column{name: fmt.Sprint("id", len(key)), typ: pick(d, types...)})
	}
	for i := range key {
		if key[i].role = "key"; key[i].isText() {
			key[i].typ = "text(40)" // SQL Server wants a length
		}
	}
	return key
}

// randomDimension draws every option. It says whether the feed may bring revisions late.
func (d dice) randomDimension(name string) (dim dimension, late bool) {
	dim = dimension{
		name: "dim_" + name, where: d.oneIn(5), meta: row{},
		source: source{
			name: name, columns: d.randomKey(), extract: pick(d, "", "full", "changes"),
			duplicates: pick(d, "", "fail", "first", "last"), rejects: d.oneIn(3), quotedEmpty: d.oneIn(3),
		},
		deletes: pick(d, "", "", "tombstone", "close", "flag", "ignore"), overwrite: pick(d, "", "all", "current"),
		onFixedChange: pick(d, "", "keep", "reject"), grain: pick(d, "", "timestamp", "date"), first: pick(d, "", "1970-01-01", "batch"),
		open: pick(d, "", "null", "2199-12-31"), end: pick(d, "", "exclusive", "inclusive"),
	}
	if d.oneIn(2) {
		dim.columns = append(dim.columns, column{name: changedAt, typ: pick(d, "timestamp", "timestamp", "date")})
		if d.oneIn(2) {
			dim.columns = append(dim.columns, column{name: sequence, typ: "int"})
		}
	}
	if d.oneIn(3) || !dim.full() && d.oneIn(2) {
		dim.columns = append(dim.columns, column{name: operation, typ: "text"})
	}
	if late = dim.archive() && !d.oneIn(3); late && dim.onFixedChange == "reject" {
		dim.onFixedChange = "keep" // which revision to reject would depend on the order of arrival
	}
	for i := range 1 + d.IntN(5) {
		dim.columns = append(dim.columns, column{
			name: string(rune('a' + i)), typ: pick(d, "text", pick(d, types...)),
			role: pick(d, "type2", "type1", pick(d, attributeRoles...), pick(d, attributeRoles...)), optional: d.oneIn(6),
		})
	}
	for i, c := range dim.columns {
		if c.role != "" && c.isText() && d.oneIn(4) {
			dim.columns[i].ignoreCase, dim.columns[i].ignoreSpaces = d.oneIn(2), d.oneIn(2)
		}
	}
	dim.columns = append(dim.columns, column{name: weight, typ: "int"})
	if d.oneIn(3) {
		if dim.unknown = (row{}); d.oneIn(2) {
			c := pick(d, dim.with(attributeRoles...)...)
			dim.unknown[c.name] = pick(d, samples[c.typ][:2]...)
		}
	}
	if d.oneIn(2) {
		d.randomMeta(&dim)
	}
	return dim, late
}

func (d dice) randomMeta(dim *dimension) {
	for _, meta := range strings.Fields("sk durable_key previous_sk valid_from valid_to is_current is_deleted is_inferred inserted_at updated_at") {
		if choice := pick(d, "", "my_"+meta, "false"); choice != "" {
			dim.meta[meta] = choice
		}
	}
	if dim.deletes == "tombstone" || dim.deletes == "flag" {
		delete(dim.meta, "is_deleted")
	}
	if dim.deletes == "flag" && len(dim.with("type2", "type6")) == 0 {
		return
	}
	for _, pair := range [][]string{{"sk", "valid_from"}, {"valid_to", "is_current"}} {
		if len(dim.shownAll(pair...)) == 0 {
			delete(dim.meta, pick(d, pair...))
		}
	}
}

// schedule is the times of the batches.
type schedule struct {
	times []time.Time
	timed bool
}

func (d dice) randomSchedule(nights int) schedule {
	s, at := schedule{timed: d.oneIn(3)}, firstNight
	for range nights {
		s.times = append(s.times, at)
		if at = at.Add(pick(d, day, day, 3*day)); s.timed {
			at = at.Add(-time.Duration(d.IntN(24)) * time.Hour)
		}
	}
	return s
}

// feed invents the drops of one dimension.
type feed struct {
	dice
	dimension
	late    bool // revisions may be older than those sent before
	resends bool
	churn   int // one member in so many changes each night
	members []*original
	sent    []row
	taken   map[string]bool // each member's times and sequence numbers
	counter int
}

// original is a member in the system that the drops come from.
type original struct {
	values row
	live   bool
	clock  time.Time
}

func (d dice) newFeed(dim dimension, late bool, members int) *feed {
	f := &feed{dice: d, dimension: dim, late: late, resends: late, churn: pick(d, 2, 3, 10), taken: map[string]bool{}}
	seen := map[string]bool{}
	for range members {
		values := row{}
		for _, c := range dim.with(attributeRoles...) {
			values[c.name] = f.value(c)
		}
		for _, c := range dim.with("key") {
			values[c.name] = d.keyValue(c)
		}
		if id := dim.identify(values, names(dim.with("key"))); !seen[id] {
			seen[id], f.members = true, append(f.members, &original{values: values, live: !d.oneIn(4), clock: firstNight.Add(-3 * day)})
		}
	}
	return f
}

// maybeResend makes an archive that is in order cumulative, where no repeat can lose to
// another row or be rejected, and so come late.
func (f *feed) maybeResend() {
	if f.archive() && !f.rejects && !f.where && f.onFixedChange != "reject" && f.duplicates != "first" && f.duplicates != "last" {
		f.resends = true
	}
}

func (f *feed) value(c column) string {
	switch {
	case f.oneIn(6):
		return null
	case c.isText() && f.quotedEmpty && f.oneIn(6):
		return ""
	case c.loose():
		return pick(f.dice, "a b", "A B", "ab", " a\tb ", "É", "é", "c")
	}
	return pick(f.dice, pick(f.dice, samples[c.typ][:2]...), pick(f.dice, samples[c.typ]...))
}

// altered returns a row with another value, or by chance the same, in an attribute or two.
func (f *feed) altered(r row) row {
	r = maps.Clone(r)
	for range 1 + f.IntN(2) {
		if c := pick(f.dice, f.with(attributeRoles...)...); c.role != "fixed" || f.onFixedChange != "" {
			r[c.name] = f.value(c)
		}
	}
	return r
}

// stamp makes a row of a member's values, at a time that the member has not used.
func (f *feed) stamp(m *original, now time.Time, op string) row {
	r := maps.Clone(m.values)
	r[weight] = "1"
	for _, c := range f.with("key") {
		if c.ignoreCase && f.oneIn(3) {
			r[c.name] = strings.ToUpper(r[c.name])
		}
		if c.ignoreSpaces && f.oneIn(3) {
			r[c.name] = strings.ReplaceAll(r[c.name], " ", "  ")
		}
	}
	if f.has(operation) {
		r[operation] = op
	}
	for tries := 0; f.has(changedAt); tries++ {
		at := latest(m.clock, now.Add(time.Duration(f.IntN(8)-5+tries)*6*time.Hour))
		if f.late && f.oneIn(3) || f.full() && f.oneIn(4) {
			at = now.Add(time.Duration(8+tries-f.IntN(32)) * 6 * time.Hour)
		} else {
			m.clock = at
		}
		if r[changedAt] = at.Format(timestampLayout); slices.Contains(f.columns, column{name: changedAt, typ: "date"}) {
			r[changedAt] = at.Format(dateLayout)
		}
		if f.counter++; f.has(sequence) {
			r[sequence] = strconv.Itoa(f.counter)
			if f.late {
				r[sequence] = strconv.Itoa(f.IntN(20) - 5)
			}
		}
		if slot := f.identify(r, names(f.with("key"))) + r[changedAt] + "/" + r[sequence]; !f.taken[slot] {
			f.taken[slot] = true
			break
		}
	}
	return r
}

// rowsOf moves a member on by a night, and returns its rows.
func (f *feed) rowsOf(m *original, now time.Time, needed bool) (rows []row) {
	steps := 0
	if f.oneIn(f.churn) || needed {
		if steps = 1; f.has(changedAt) && f.oneIn(2) {
			steps += f.IntN(4)
		}
	}
	for range steps {
		if m.live = needed || !f.oneIn(4); m.live && !f.oneIn(5) {
			m.values = f.altered(m.values)
		}
		if m.live {
			rows = append(rows, f.stamp(m, now, pick(f.dice, "I", "U")))
		} else if f.has(operation) {
			rows = append(rows, f.altered(f.stamp(m, now, "D")))
		}
	}
	if steps == 0 && m.live && (f.full() || f.oneIn(4)) {
		rows = append(rows, f.stamp(m, now, "U"))
	}
	return rows
}

func (f *feed) night(now time.Time, timed bool) drop {
	var rows []row
	for i, m := range f.members {
		rows = append(rows, f.rowsOf(m, now, i == 0 && f.full())...)
	}
	if f.resends {
		fresh, share := rows, pick(f.dice, 1, 4, 1000)
		for _, r := range f.sent {
			if f.oneIn(share) {
				rows = append(rows, r)
			}
		}
		f.sent = append(f.sent, fresh...)
	}
	rows = f.withNoise(rows)
	shuffle(f.dice, rows)
	header := names(slices.DeleteFunc(slices.Clone(f.columns), func(c column) bool { return c.optional && f.oneIn(2) }))
	shuffle(f.dice, header)
	for i, r := range rows {
		rows[i] = row{}
		for _, name := range header {
			rows[i][name] = r[name]
		}
	}
	return drop{f.source.name, now, timed, sheet{header, rows}}
}

// withNoise adds repeats and conflicts, and makes rows bad or unwanted. It spares the
// first, so that a full extract is never empty.
func (f *feed) withNoise(rows []row) []row {
	for i := len(rows) - 1; i > 0; i-- {
		other := maps.Clone(rows[i])
		switch kind := f.IntN(40); {
		case kind == 0:
			rows = append(rows, other)
		case kind <= 2 && (f.duplicates == "first" || f.duplicates == "last"):
			rows = append(rows, f.altered(other))
		case kind == 3 && f.rejects:
			other[weight], rows[i] = spoiled, other
		case kind == 4 && f.rejects && f.oneIn(4):
			other["id"], rows[i] = null, other
		case kind == 5 && f.where:
			other[weight], rows[i] = "0", other
		case kind == 6 && f.has(operation) && !f.full():
			other[operation], rows = "X", append(rows, f.altered(other))
			rows[len(rows)-1][operation] = "X"
		}
	}
	return rows
}

func (f *feed) nights(s schedule) (drops []drop) {
	for _, at := range s.times {
		drops = append(drops, f.night(at, s.timed))
	}
	return drops
}

func (d dice) randomSize() (members, nights int) {
	return pick(d, 1, 3, 8, 8, 30, 30, 150), pick(d, 2, 3, 4, 6, 6, 9, 24)
}

func (d dice) dimensionStory() story {
	dim, late := d.randomDimension("things")
	members, nights := d.randomSize()
	f := d.newFeed(dim, late, members)
	f.maybeResend()
	return story{jobFile{dimensions: []dimension{dim}}, f.nights(d.randomSchedule(nights))}
}
