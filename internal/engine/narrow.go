package engine

import (
	"errors"
	"math"
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
)

// narrowing spares a replay the members of a dimension that it cannot affect. A drop that
// did nothing to a member might as well not have been there, so only the members that a
// withdrawn, replaced or late drop has changed can end up with another history.
type narrowing struct {
	*session
	def      *job.Table
	altered  map[int64]bool   // the times of those drops
	last     int64            // the latest that is to be loaded, which takes every member to find out
	affected []*stage.Segment // name those members
	most     int64            // rows of those, for narrowing to pay
	applied  bool             // the scratch table is right for those members alone
}

// errNeedsAllMembers says that a narrowed night cannot tell whether it deletes too many.
var errNeedsAllMembers = errors.New("the replay needs every member")

// isOnItsOwn reports whether a dimension's members follow from their own rows alone, and no other table needs them.
func isOnItsOwn(j *job.Job, def *job.Table) bool {
	if def.Fact || def.Days != nil || def.Shape.Logged || len(optionalColumns(def)) > 0 {
		return false
	}
	for _, other := range j.Tables {
		for _, fl := range other.Flows {
			if slices.ContainsFunc(fl.Steps, func(s job.Step) bool { return s.Lookup != nil && (other == def || s.Lookup.Dimension == def) }) {
				return false
			}
		}
	}
	return true
}

// narrow prepares to narrow the dimensions that allow it. The steps that the replay goes over
// must have had its job file.
func (t *timeline) narrow() error {
	steps, jobSum := t.manifest.Steps, sumOf(t.job.Recorded())
	if slices.ContainsFunc(steps[t.from:], func(st *step) bool {
		return st.Kind == kindAdopt || !st.Faithful || st.JobSum != jobSum || st.Target != t.job.Target
	}) {
		return nil
	}
	t.narrowings = map[string]*narrowing{}
	for _, def := range t.job.Tables {
		if before := t.before[def.Name]; before != nil && t.manifest.Tables[def.Name].InTarget != nil && isOnItsOwn(t.job, def) && len(t.former[def.Name]) == 0 {
			n := &narrowing{session: t.session, def: def, altered: map[int64]bool{}, last: math.MinInt64, most: max(before.Live/2, 1000)}
			known, err := n.review(t.from)
			if err != nil {
				return err
			}
			if known {
				t.narrowings[def.Name] = n
			}
		}
	}
	return nil
}

// review finds the drops since a step that are not as a run loaded them, and what they changed
// then. It reports whether all of that is on record.
func (n *narrowing) review(from int) (known bool, err error) {
	steps := n.manifest.Steps
	byRun := func(d *dropFile) bool { return d.Step <= len(steps) && steps[d.Step-1].Kind == kindLoad }
	drops := filter(n.manifest.Drops, func(d *dropFile) bool { return d.Source == n.def.Flows[0].Source.Name && d.Step > from })
	for _, d := range drops {
		// What a replay did with a drop is not on record, so that drop must still be as it was then.
		if !byRun(d) && slices.ContainsFunc(drops, func(other *dropFile) bool { return other.Time == d.Time && max(other.Step, other.Retired) > d.Step }) {
			return false, nil
		}
		n.altered[d.Time] = n.altered[d.Time] || !byRun(d) || d.Retired > 0
	}
	added := map[int]bool{}
	for _, d := range filter(drops, func(d *dropFile) bool { return n.altered[d.Time] }) {
		if d.Retired == 0 {
			n.last = max(n.last, d.Time)
		}
		if d.Pruned || byRun(d) && steps[d.Step-1].Pruned {
			return false, nil
		}
		if !byRun(d) || added[d.Step] {
			continue
		}
		var made detail
		if err := n.files.ReadJSON(steps[d.Step-1].Detail, &made); err != nil {
			return false, err
		}
		added[d.Step] = true
		if i := slices.IndexFunc(made.Changes, func(c *change) bool { return c.After.Name == n.def.Name }); i >= 0 {
			n.affected = append(n.affected, made.Changes[i].Segments...)
		}
	}
	return true, nil
}

// covers reports whether a night needs only the affected members. A nil narrowing covers none.
func (n *narrowing) covers(at int64) bool {
	if n != nil && at > n.last && stage.RowsIn(n.affected) <= n.most {
		n.applied = true
	}
	return n != nil && n.applied
}

// needsChanges reports whether it must be told of every member that a night changes.
func (n *narrowing) needsChanges(at int64) bool {
	return n != nil && n.altered[at] && stage.RowsIn(n.affected) <= n.most
}

// note takes account of a night that was loaded for every member.
func (n *narrowing) note(at int64, changes *stage.Segment) {
	if n.needsChanges(at) && changes != nil {
		n.affected = append(n.affected, changes)
	}
}

// load takes a drop through the table for the affected members.
func (n *narrowing) load(t dimension.Table, in *dimension.Input, files []*dropFile) error {
	if in.Only = n.affected; len(in.Only) == 0 {
		return nil
	}
	result, err := t.Load(n.ctx, in)
	if err != nil {
		return err
	}
	return n.checkDeletes(files, result.Absent)
}

// checkDeletes makes sure that the affected members' deletes, with all that the drop's run
// made, are within the limit.
func (n *narrowing) checkDeletes(files []*dropFile, deleted int64) error {
	if !n.def.Flows[0].Source.Full() || slices.ContainsFunc(files, func(d *dropFile) bool { return d.AllowDeletes }) {
		return nil
	}
	var then Summary
	if err := n.files.ReadJSON(n.manifest.Steps[files[0].Step-1].Summary, &then); err != nil {
		return err
	}
	live := -stage.RowsIn(n.affected)
	if i := slices.IndexFunc(then.Tables, func(t TableSummary) bool { return t.Table == n.def.Name }); i >= 0 {
		deleted, live = deleted+then.Tables[i].Deleted, live+then.Tables[i].Deleted+then.Tables[i].Unchanged
	}
	if deletesTooMany(n.def, deleted, max(live, 0)) {
		return errNeedsAllMembers
	}
	return nil
}

// refs lists the files that it needs.
func (n *narrowing) refs() (refs []stage.Ref) {
	for _, segment := range n.affected {
		refs = append(refs, segment.Refs()...)
	}
	return refs
}
