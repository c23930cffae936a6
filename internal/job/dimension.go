package job

import (
	"cmp"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/table"
)

func (j *Job) compileDimension(d *DimensionFile, at path) (*Table, error) {
	if d.Calendar != nil {
		return j.compileCalendar(d, at)
	}
	if d.Source == "" || len(d.Key) == 0 {
		return nil, j.fail(at, "a dimension needs a `source` and a `key`")
	}
	flow, err := j.compileFlow(d.Source, d.Steps, at)
	if err != nil {
		return nil, err
	}
	shape := &dimension.Shape{Name: d.Name, Logged: !flow.Source.Full() && flow.Source.ChangedAt != ""}
	t := &Table{Name: d.Name, Flows: []*Flow{flow}, Shape: shape, MaxDeletes: Share{10, true}, RejectFixed: d.OnFixedChange == "reject"}
	if d.MaxDeletes != nil {
		t.MaxDeletes = *d.MaxDeletes
	}
	shape.Rules.OverwriteCurrent, shape.Rules.KeepFixed = d.Overwrite == "current", d.OnFixedChange == "keep"
	for _, step := range []func(*Table, *DimensionFile, path) error{j.setColumns, j.setComparisons, j.setValidity, j.setMeta, j.setDeletes, j.setUnknown} {
		if err := step(t, d, at); err != nil {
			return nil, err
		}
		shape.Rules.Prepare()
	}
	return t, nil
}

// setColumns lays the columns out by role, and lists them for users in the source's order.
func (j *Job) setColumns(t *Table, d *DimensionFile, at path) error {
	flow, rules := t.Flows[0], &t.Shape.Rules
	type listed struct {
		key, prefix string
		names       []string
		role        diff.Role
	}
	roleOf, companions := map[string]string{}, map[string]string{}
	for _, list := range []listed{
		{"key", "", d.Key, diff.Key}, {"type2", "", d.Type2, diff.Historic}, {"type6", "", d.Type6, diff.Historic},
		{"type1", "", d.Type1, diff.Overwritten}, {"type3", "", d.Type3, diff.Overwritten}, {"type6", "current_", d.Type6, diff.Mirror},
		{"fixed", "", d.Fixed, diff.Fixed}, {"type3", "previous_", d.Type3, diff.Previous},
	} {
		positions, err := j.columns(flow, at.to(list.key), list.names)
		if err != nil {
			return err
		}
		if list.role != diff.Key {
			slices.Sort(positions) // so that reordering a list changes nothing
		}
		for _, position := range positions {
			c := diff.Column{Field: flow.Schema[position], Role: list.role}
			if list.prefix != "" {
				c.Name, c.Of, companions[c.Name] = list.prefix+c.Name, c.Name, list.prefix+c.Name
			} else if other, twice := roleOf[c.Name]; twice {
				return j.fail(at.to(list.key), "%s is already under `%s`. A column has one role", c.Name, other)
			}
			if roleOf[c.Name], rules.Columns = list.key, append(rules.Columns, c); list.role <= diff.Fixed {
				flow.Outputs, t.Schema = append(flow.Outputs, position), append(t.Schema, c.Field)
			}
		}
	}
	t.Shape.Order = slices.Clone(d.Key)
	for position, f := range flow.Schema {
		if slices.Contains(flow.Outputs[len(d.Key):], position) {
			if t.Shape.Order = append(t.Shape.Order, f.Name); companions[f.Name] != "" {
				t.Shape.Order = append(t.Shape.Order, companions[f.Name])
			}
		}
	}
	return nil
}

func (j *Job) setComparisons(t *Table, d *DimensionFile, at path) error {
	for _, comparison := range d.Compare {
		i := t.Schema.Index(comparison.Name)
		if i < 0 {
			return j.fail(at.to("compare", comparison.Name), "the dimension has no such column. %s", Suggest(comparison.Name, t.Schema.Names()))
		}
		if t.Schema[i].Type.Kind != table.Text {
			return j.fail(at.to("compare", comparison.Name), "only text can be compared loosely")
		}
		for k := range t.Schema {
			if c := &t.Shape.Rules.Columns[k]; c.Name == comparison.Name || c.Of == comparison.Name {
				c.IgnoreCase, c.IgnoreSpaces = slices.Contains(comparison.Options, "ignore_case"), slices.Contains(comparison.Options, "ignore_spaces")
			}
		}
	}
	return nil
}

// Moment reads a date or a timestamp.
func Moment(text string) (int64, error) {
	v, err := Constant(text, table.Of(table.Timestamp))
	if err != nil {
		return 0, err
	}
	if v.IsNull(0) {
		return Moment("nothing")
	}
	return v.Ints[0], nil
}

func (j *Job) setValidity(t *Table, d *DimensionFile, at path) (err error) {
	v, shape, rules := d.Validity, t.Shape, &t.Shape.Rules
	at = at.to("validity")
	rules.Days, shape.Inclusive, rules.FirstAtChange = v.Grain == "date", v.End == "inclusive", v.First == "batch"
	if v.First == "" || rules.FirstAtChange {
		v.First = "1900-01-01"
	}
	if rules.First, err = Moment(v.First); err != nil {
		return j.fail(at.to("first"), "%q is neither a date nor batch", v.First)
	}
	if rules.First = rules.Grain(rules.First); slices.Contains([]string{"null", "Null", "NULL", "~"}, v.Open) {
		return nil
	}
	open, err := Moment(cmp.Or(v.Open, "9999-12-31"))
	if err != nil || rules.Grain(open) <= rules.First {
		return j.fail(at.to("open"), "%q is neither null nor a date after `first`", v.Open)
	}
	shape.OpenEnd = new(rules.Grain(open))
	return nil
}

func (j *Job) setMeta(t *Table, d *DimensionFile, at path) error {
	t.Shape.Meta = dimension.DefaultMeta
	for _, m := range d.Meta {
		switch i := slices.Index(dimension.DefaultMeta[:], m.Name); {
		case i < 0:
			return j.fail(at.to("meta", m.Name), "starload has no such column. %s", Suggest(m.Name, dimension.DefaultMeta[:]))
		case slices.Contains([]string{"false", "False", "FALSE", "null", "~"}, m.Value):
			t.Shape.Meta[i] = ""
		case m.Value != "true":
			t.Shape.Meta[i] = m.Value
		}
	}
	return nil
}

func (j *Job) setDeletes(t *Table, d *DimensionFile, at path) error {
	meta, rules := t.Shape.Meta, &t.Shape.Rules
	hasHistory := rules.Count(diff.Historic) > 0
	showsEnd := meta[dimension.ValidTo]+meta[dimension.IsCurrent] != ""
	tellsVersions := meta[dimension.SK]+meta[dimension.ValidFrom] != ""
	switch rules.Deletes = diff.Deletes(d.Deletes); {
	case d.Deletes != "":
	case meta[dimension.IsDeleted] == "" && (!showsEnd || !tellsVersions):
		rules.Deletes = diff.Ignore
	case meta[dimension.IsDeleted] == "":
		rules.Deletes = diff.Close
	case hasHistory:
		rules.Deletes = diff.Tombstone
	default:
		rules.Deletes = diff.Flag
	}
	hasVersions := hasHistory || rules.Deletes == diff.Tombstone || rules.Deletes == diff.Close
	switch {
	case meta[dimension.IsDeleted] == "" && (rules.Deletes == diff.Tombstone || rules.Deletes == diff.Flag):
		return j.fail(at.to("deletes"), "%s needs is_deleted, which `meta` drops. Keep it, or use close or ignore", rules.Deletes)
	case hasVersions && !tellsVersions:
		return j.fail(at.to("meta"), "a member can have several versions, so keep sk or valid_from to tell them apart")
	case hasVersions && !showsEnd:
		return j.fail(at.to("meta"), "versions can end, so keep valid_to or is_current to show it")
	}
	return nil
}

func (j *Job) setUnknown(t *Table, d *DimensionFile, at path) error {
	if d.Unknown == nil || !d.Unknown.Wanted {
		return nil
	}
	t.Unknown = dimension.Values{}
	for _, value := range d.Unknown.Values {
		i := t.Schema.Index(value.Name)
		if i < 0 {
			return j.fail(at.to("unknown", value.Name), "the dimension has no such column. %s", Suggest(value.Name, t.Schema.Names()))
		}
		v, err := Constant(value.Value, t.Schema[i].Type)
		if err != nil {
			return j.fail(at.to("unknown", value.Name), "%q is not of type %s: %v", value.Value, t.Schema[i].Type, err)
		}
		t.Unknown[value.Name] = table.Cell(table.Row(nil).AppendValue(v, 0))
	}
	return nil
}

// plainShape returns a table of keys and overwritten columns, with none of starload's own.
func plainShape(name string, schema table.Schema, keys int) *dimension.Shape {
	shape := &dimension.Shape{Name: name, Order: schema.Names()}
	for i, f := range schema {
		role := diff.Overwritten
		if i < keys {
			role = diff.Key
		}
		shape.Rules.Columns = append(shape.Rules.Columns, diff.Column{Field: f, Role: role})
	}
	shape.Rules.Prepare()
	return shape
}
