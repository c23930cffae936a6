package engine

import (
	"errors"
	"math"
	"slices"

	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
)

// narrowing spares a replay the members of a dimension that it cannot affect. A drop that
// did nothing to a member might as well not have been there, so only the members that a
// withdrawn, replaced or late drop has changed can end up with another history.
//
// Where the others' stored history will not do, as its rules have changed or other tables
// need it night by night, each night still needs only the members that its run changed besides.
type narrowing struct {
	*session
	def         *job.Table
	keepsOthers bool             // the other members' stored history will do
	altered     map[int64]bool   // the times of those drops
	last        int64            // the latest that is to be loaded, which takes every member to find out
	affected    []*stage.Segment // name those members
	most        int64            // rows of those, for narrowing to pay
	applied     bool             // the scratch table is right for those members alone
}

// errNeedsAllMembers says that a narrowed night cannot tell whether it deletes too many.
var errNeedsAllMembers = errors.New("the replay needs every member")

// likeness returns how far the job files of the steps that the replay goes over agree with its own on a table.
func (t *timeline) likeness(def *job.Table) (job.Likeness, error) {
	if def.Fact || def.Shape.Logged || len(optionalColumns(def)) > 0 || len(t.former[def.Name]) > 0 {
		return job.Unlike, nil
	}
	least, seen := t.job.Likeness(def.Name, t.job), map[string]bool{}
	for _, st := range t.manifest.Steps[t.from:] {
		if st.Kind == kindAdopt || st.Target != t.job.Target {
			return job.Unlike, nil
		}
		if !seen[st.JobSum] {
			then, err := t.jobOf(t.job, st, nil)
			if err != nil {
				return job.Unlike, err
			}
			least, seen[st.JobSum] = min(least, t.job.Likeness(def.Name, then)), true
		}
	}
	return least, nil
}

// narrow prepares to narrow the dimensions that allow it.
func (t *timeline) narrow() error {
	t.narrowings = map[string]*narrowing{}
	for _, def := range t.job.Tables {
		likeness, err := t.likeness(def)
		if err != nil {
			return err
		}
		now := t.manifest.Tables[def.Name]
		if likeness == job.Unlike || now == nil {
			continue
		}
		n := &narrowing{session: t.session, def: def, altered: map[int64]bool{}, last: math.MinInt64, most: max(now.Snapshot.Live/2, 1000)}
		n.keepsOthers = likeness == job.SameHistory && now.InTarget != nil
		if known, err := n.review(t.from); err != nil {
			return err
		} else if known {
			t.narrowings[def.Name] = n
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
		changes, err := n.changesOf(d.Step)
		if err != nil {
			return false, err
		}
		n.affected, added[d.Step] = append(n.affected, changes...), true
	}
	return true, nil
}

// changesOf returns what a step did to the table.
func (n *narrowing) changesOf(step int) ([]*stage.Segment, error) {
	var made detail
	err := n.files.ReadJSON(n.manifest.Steps[step-1].Detail, &made)
	if i := slices.IndexFunc(made.Changes, func(c *change) bool { return c.After.Name == n.def.Name }); i >= 0 {
		return made.Changes[i].Segments, err
	}
	return nil, err
}

// changing names all the members that a drop can change, if they are known and few.
func (n *narrowing) changing(files []*dropFile) (members []*stage.Segment, known bool, err error) {
	if n == nil || n.altered[files[0].Time] || n.manifest.Steps[files[0].Step-1].Pruned {
		return nil, false, nil
	}
	changes, err := n.changesOf(files[0].Step)
	if members = slices.Concat(n.affected, changes); stage.RowsIn(members) > n.most {
		return nil, false, err
	}
	return members, true, err
}

// covers reports whether a night needs only the affected members. A nil narrowing covers none.
func (n *narrowing) covers(at int64) bool {
	if n != nil && n.keepsOthers && at > n.last && stage.RowsIn(n.affected) <= n.most {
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
