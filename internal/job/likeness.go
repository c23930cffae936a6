package job

import (
	"encoding/json"
	"slices"

	"github.com/starload/starload/diff"
)

// Likeness is how far two job files agree on a dimension.
type Likeness int

// The degrees, from least.
const (
	Unlike Likeness = iota
	// SameChanges says that a drop changes the same members under both, if perhaps in other ways.
	SameChanges
	// SameHistory says that its own drops give the same table under both, and that no other table adds to it or needs it.
	SameHistory
)

// Likeness compares a table with its namesake in another job. Only dimensions whose members
// follow from their own rows alone can be alike.
func (j *Job) Likeness(name string, other *Job) Likeness {
	a, b := j.recipe(name), other.recipe(name)
	switch {
	case a == nil || b == nil:
		return Unlike
	case a.equals(b) && !j.isLookedUp(name) && !other.isLookedUp(name):
		return SameHistory
	case a.changesFollowRows() && a.withoutRoles().equals(b.withoutRoles()):
		return SameChanges
	}
	return Unlike
}

// recipe is all that decides what such a dimension holds.
type recipe struct {
	Variables []Variable
	Source    Source
	Dimension DimensionFile
	Deletes   diff.Deletes // whose default depends on other settings
}

func (j *Job) recipe(name string) *recipe {
	file := j.recorded()
	i := slices.IndexFunc(file.Dimensions, func(d DimensionFile) bool { return d.Name == name })
	if i < 0 || file.Dimensions[i].Calendar != nil || len(file.Dimensions[i].Lookups) > 0 {
		return nil
	}
	t := j.Table(name)
	source := slices.IndexFunc(file.Sources, func(s Source) bool { return s.Name == t.Flows[0].Source.Name })
	return &recipe{file.Variables, file.Sources[source], file.Dimensions[i], t.Shape.Rules.Deletes}
}

func (r *recipe) equals(other *recipe) bool {
	a, _ := json.Marshal(r) // plain data
	b, _ := json.Marshal(other)
	return string(a) == string(b)
}

// changesFollowRows reports whether a member changes just when its row does. Whether one of
// several revisions counts, or a row is rejected for a fixed column, depends on its history too.
func (r *recipe) changesFollowRows() bool {
	return r.Source.ChangedAt == "" && r.Source.Sequence == "" && r.Dimension.OnFixedChange != "reject"
}

// withoutRoles leaves out what decides only which versions a change reaches.
func (r recipe) withoutRoles() *recipe {
	d := &r.Dimension
	d.Type1, d.Type2, d.Overwrite = slices.Sorted(slices.Values(slices.Concat(d.Type1, d.Type2))), nil, ""
	return &r
}

func (j *Job) isLookedUp(name string) bool {
	for _, t := range j.Tables {
		for _, fl := range t.Flows {
			if slices.ContainsFunc(fl.Steps, func(s Step) bool {
				return s.Lookup != nil && s.Lookup.Dimension != nil && s.Lookup.Dimension.Name == name
			}) {
				return true
			}
		}
	}
	return false
}
