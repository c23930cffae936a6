package job

import (
	"encoding/json"
	"slices"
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
	case a.withoutRules().equals(b.withoutRules()):
		return SameChanges
	}
	return Unlike
}

// recipe is all that decides what such a dimension holds.
type recipe struct {
	Variables []Variable
	Source    Source
	Dimension DimensionFile
}

func (j *Job) recipe(name string) *recipe {
	file := j.recorded()
	i := slices.IndexFunc(file.Dimensions, func(d DimensionFile) bool { return d.Name == name })
	if i < 0 || file.Dimensions[i].Calendar != nil || len(file.Dimensions[i].Lookups) > 0 {
		return nil
	}
	source := j.Table(name).Flows[0].Source.Name
	return &recipe{file.Variables, file.Sources[slices.IndexFunc(file.Sources, func(s Source) bool { return s.Name == source })], file.Dimensions[i]}
}

func (r *recipe) equals(other *recipe) bool {
	a, _ := json.Marshal(r) // plain data
	b, _ := json.Marshal(other)
	return string(a) == string(b)
}

// withoutRules leaves out what decides only how a change is kept. Where a drop can have
// several revisions of a member, those rules also decide whether they cancel out.
func (r recipe) withoutRules() *recipe {
	if d := &r.Dimension; r.Source.ChangedAt == "" && r.Source.Sequence == "" {
		d.Type1 = slices.Sorted(slices.Values(slices.Concat(d.Type1, d.Type2, d.Type3, d.Type6)))
		d.Type2, d.Type3, d.Type6, d.Overwrite = nil, nil, nil, ""
		d.MaxDeletes, d.Validity, d.Meta, d.Unknown = nil, Validity{}, nil, nil
	}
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
