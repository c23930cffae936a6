package job

import (
	"regexp"
	"slices"
	"strings"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// BatchID is the column that says which batch loaded a fact.
var BatchID = table.Field{Name: "batch_id", Type: table.Of(table.Int)}

// FactTable returns a fact table without a key, as the target has it.
func FactTable(name string, columns table.Schema) writer.Table {
	t := writer.Table{Name: name}
	for _, f := range columns {
		t.Columns = append(t.Columns, writer.Column{Field: f})
	}
	t.Columns = append(t.Columns, writer.Column{Field: BatchID, NotNull: true})
	return t
}

// Grouping aggregates a drop's rows.
type Grouping struct {
	Groups    int
	Functions []string // sum, count, min, max or avg
}

var aggregateSyntax = regexp.MustCompile(`(?is)^\s*(sum|count|min|max|avg)\s*\((.*)\)\s*$`)

func (j *Job) compileFact(f *FactFile, at path) (*Table, error) {
	t := &Table{Name: f.Name, Fact: true}
	steps, columns, columnsAt := f.Steps, f.Columns, at.to("columns")
	if len(f.Source) == 0 {
		return nil, j.fail(at, "`source` is missing")
	}
	if len(f.GroupBy)+len(f.Aggregates) > 0 {
		if len(f.Columns) > 0 {
			return nil, j.fail(columnsAt, "with `group_by` and `aggregates`, those are the columns")
		}
		t.Grouping, columns, columnsAt = &Grouping{Groups: len(f.GroupBy)}, slices.Clone(f.GroupBy), at.to("group_by")
		for _, a := range f.Aggregates {
			m := aggregateSyntax.FindStringSubmatch(a.Value)
			if m == nil {
				return nil, j.fail(at.to("aggregates", a.Name), "write sum, count, min, max or avg of a column, as in sum(amount)")
			}
			if m[1], m[2] = strings.ToLower(m[1]), strings.TrimSpace(m[2]); m[1] == "count" && (m[2] == "*" || m[2] == "") {
				m[2] = "1"
			}
			t.Grouping.Functions = append(t.Grouping.Functions, m[1])
			steps.Derive, columns = append(slices.Clip(steps.Derive), Setting{"\x00" + a.Name, m[2]}), append(columns, "\x00"+a.Name)
		}
	}
	for i, source := range f.Source {
		flow, err := j.compileFlow(source, steps, at)
		if err != nil {
			return nil, err
		}
		if slices.Contains(f.Source[:i], source) {
			return nil, j.fail(at.to("source"), "%s is listed twice", source)
		}
		if op := flow.Source.Operation; op != nil && len(op.Delete) > 0 && (len(f.Key) == 0 || t.Grouping != nil) {
			return nil, j.fail(at, "%s has deletes, so the table needs a `key` and no aggregates", source)
		}
		if len(columns) == 0 {
			columns = flow.visible()
		}
		if flow.Outputs, err = j.columns(flow, columnsAt, columns); err != nil {
			return nil, err
		}
		if err := j.unite(t, flow, columnsAt); err != nil {
			return nil, err
		}
	}
	if err := j.setFactColumns(t, at); err != nil || len(f.Key) == 0 {
		return t, err
	}
	return t, j.setFactKey(t, f.Key, at.to("key"))
}

// unite adds a source, and widens the columns to hold its values.
func (j *Job) unite(t *Table, flow *Flow, at path) error {
	schema := flow.Schema.Pick(flow.Outputs)
	for i, f := range t.Schema {
		switch other := schema[i].Type; {
		case f.Type.Holds(other):
			schema[i].Type = f.Type
		case !other.Holds(f.Type):
			return j.fail(at, "%s is %s in %s and %s in %s. Declare them alike", f.Name, f.Type, t.Flows[0].Source.Name, other, flow.Source.Name)
		}
	}
	t.Schema, t.Flows = schema, append(t.Flows, flow)
	return nil
}

// averageScale is the fewest digits after the point that an average has.
const averageScale = 6

func (j *Job) setFactColumns(t *Table, at path) error {
	if t.Columns = slices.Clone(t.Schema); t.Grouping == nil {
		return nil
	}
	for i, function := range t.Grouping.Functions {
		c := &t.Columns[t.Grouping.Groups+i]
		c.Name = c.Name[1:]
		switch kind := c.Type.Kind; {
		case function == "count":
			c.Type = table.Of(table.Int)
		case function == "min" || function == "max" || kind == table.Float || kind == table.Int && function == "sum":
		case kind != table.Int && kind != table.Decimal:
			return j.fail(at.to("aggregates", c.Name), "%s needs numbers, and this is %s", function, c.Type)
		case function == "avg":
			c.Type = table.DecimalOf(table.MaxPrecision, max(c.Type.Scale, averageScale))
		default:
			c.Type = table.DecimalOf(table.MaxPrecision, c.Type.Scale)
		}
	}
	return nil
}

// setFactKey makes the table a dimension without history, whose audit column is batch_id.
func (j *Job) setFactKey(t *Table, key []string, at path) error {
	var order []int
	for _, name := range key {
		i := t.Columns.Index(name)
		if i < 0 || slices.Contains(order, i) || t.Grouping != nil && i >= t.Grouping.Groups {
			return j.fail(at, "%q must be one of the table's columns, once, and no aggregate. %s", name, Suggest(name, t.Columns.Names()))
		}
		order = append(order, i)
	}
	for i := range t.Columns {
		if !slices.Contains(order, i) {
			order = append(order, i)
		}
	}
	t.Shape = plainShape(t.Name, t.Columns.Pick(order), len(key))
	t.Shape.Fact, t.Shape.Order, t.Shape.Rules.Deletes, t.Shape.Meta[dimension.UpdatedAt] = true, t.Columns.Names(), diff.Close, BatchID.Name
	if t.Grouping == nil {
		t.Schema = t.Schema.Pick(order)
		for _, flow := range t.Flows {
			flow.Outputs = table.Pick(flow.Outputs, order)
		}
	}
	return nil
}
