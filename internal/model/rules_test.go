package model

import (
	"cmp"
	"maps"
	"time"
)

type version struct {
	sk                int
	values            row // the attributes that have had a value, with previous_X and current_X
	from, to          time.Time
	ended             bool
	deleted, inferred bool
	inserted, updated time.Time
}

type revision struct {
	at     time.Time
	values row
}

func (r revision) deletes() bool { return r.values[operation] == "D" }

// timeline is one member's versions, and the rules that change them.
type timeline struct {
	*dimension
	versions []version
	begun    time.Time       // where the history began before a late revision, perhaps as a placeholder
	arrived  map[string]bool // the columns that some drop has had
}

func (t *timeline) last() *version { return &t.versions[len(t.versions)-1] }

// boundary is the last time at which a version began or ended.
func (t *timeline) boundary() time.Time {
	if t.last().ended {
		return t.last().to
	}
	return t.last().from
}

func (d dimension) truncate(at time.Time) time.Time {
	if d.grain == "date" {
		return at.Truncate(day)
	}
	return at
}

func (d dimension) start(at time.Time) time.Time {
	if d.first == "batch" {
		return d.truncate(at)
	}
	return moment(cmp.Or(d.first, "1900-01-01"))
}

func (d dimension) deleteMode() string {
	switch {
	case d.deletes != "":
		return d.deletes
	case !d.shows("is_deleted"):
		return "close"
	case len(d.with("type2", "type6")) == 0:
		return "flag"
	}
	return "tombstone"
}

func has(r row, name string) bool {
	_, ok := r[name]
	return ok
}

func get(r row, name string) string {
	if value, ok := r[name]; ok {
		return value
	}
	return null
}

func (d dimension) differs(incoming, stored row, roles ...string) bool {
	for _, c := range d.with(roles...) {
		if value, ok := incoming[c.name]; ok && has(stored, c.name) && c.compared(value) != c.compared(stored[c.name]) {
			return true
		}
	}
	return false
}

// revise applies one row at a time.
func (t *timeline) revise(incoming row, at time.Time) {
	if len(t.versions) == 0 {
		t.versions, t.begun = []version{{from: cmp.Or(t.begun, t.start(at)), inferred: true}}, time.Time{}
	}
	if first := t.last(); first.inferred {
		first.inferred, first.values = false, row{}
		if t.start(at).Before(first.from) {
			first.from = t.start(at)
		}
		for _, c := range t.with(attributeRoles...) {
			if _, given := incoming[c.name]; given || t.arrived[c.name] && c.role != "fixed" && !t.archive() {
				first.values[c.name], first.values["current_"+c.name] = get(incoming, c.name), get(incoming, c.name)
			}
		}
	}
	if t.onFixedChange == "reject" && t.differs(incoming, t.last().values, "fixed") {
		return
	}
	if t.deleteMode() == "flag" {
		t.last().deleted = false
	}
	if t.last().ended || t.last().deleted || t.differs(incoming, t.last().values, "type2", "type6") {
		t.startVersion(incoming, t.truncate(at))
	}
	t.fill(incoming)
	t.overwriteWith(incoming)
}

// fill gives columns their first values, with no new version.
func (t *timeline) fill(from row) {
	for _, c := range t.with(attributeRoles...) {
		if value, given := from[c.name]; given && !has(t.last().values, c.name) {
			t.last().values[c.name] = value
		}
	}
}

func (t *timeline) startVersion(incoming row, at time.Time) {
	next := version{values: maps.Clone(t.last().values), from: latest(at, t.boundary())}
	for _, c := range t.with("type2", "type6") {
		if has(incoming, c.name) {
			next.values[c.name] = incoming[c.name]
		}
	}
	t.end(next.from)
	if len(t.versions) == 0 || !t.last().to.Equal(next.from) || t.last().deleted || t.differs(next.values, t.last().values, "type2", "type6") {
		t.versions = append(t.versions, next)
		return
	}
	for _, c := range t.with("type2", "type6") {
		if has(t.last().values, c.name) {
			next.values[c.name] = t.last().values[c.name]
		}
	}
	t.last().ended, t.last().values = false, next.values
}

// end closes the current version, or removes it if that would leave it empty.
func (t *timeline) end(at time.Time) {
	switch last := t.last(); {
	case last.ended:
	case at.After(last.from):
		last.ended, last.to = true, at
	default:
		t.versions = t.versions[:len(t.versions)-1]
	}
}

// overwriteWith sets the overwritten columns. A change to one that all versions share
// gives every version the current values of all such columns.
func (t *timeline) overwriteWith(incoming row) {
	var shared []string
	spread := false
	for _, c := range t.with("type1", "type3", "type6") {
		name := when(c.role == "type6", "current_") + c.name
		old, everywhere := get(t.last().values, name), c.role == "type6" || t.overwrite != "current"
		if value, ok := incoming[c.name]; ok && (!has(t.last().values, name) || c.compared(value) != c.compared(old)) {
			if t.last().values[name], spread = value, spread || everywhere; c.role == "type3" {
				t.last().values["previous_"+name] = old
			}
		}
		if everywhere {
			shared = append(shared, name, "previous_"+name)
		}
	}
	for _, v := range t.versions {
		for _, name := range shared {
			if spread && has(t.last().values, name) {
				v.values[name] = t.last().values[name]
			}
		}
	}
}

func (t *timeline) remove(at time.Time) {
	if len(t.versions) == 0 || t.last().ended || t.last().deleted || t.last().inferred {
		return
	}
	at = latest(t.truncate(at), t.boundary())
	switch t.deleteMode() {
	case "flag":
		t.last().deleted = true
	case "close":
		t.end(at)
	case "tombstone":
		tombstone := version{values: maps.Clone(t.last().values), from: at, deleted: true}
		if t.end(at); len(t.versions) > 0 && t.last().deleted {
			t.last().ended = false
		} else {
			t.versions = append(t.versions, tombstone)
		}
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
