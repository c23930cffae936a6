package job

import (
	"slices"
	"strings"

	"github.com/starload/starload/internal/expr"
	"github.com/starload/starload/table"
)

// Flow turns one source's rows into a table's.
type Flow struct {
	Source *Source
	// Schema is the source's columns, then those that the steps make. A column whose
	// name a later one has taken has none.
	Schema table.Schema
	Steps  []Step
	// Outputs gives, for each column of Table.Schema, the one that it comes from.
	Outputs []int
	// Optional marks the columns that a drop may lack, and those made from them.
	Optional []bool
}

// Step is a derived column, a lookup, or with neither a name nor a lookup, the condition.
type Step struct {
	Name    string
	Program *expr.Program
	Lookup  *Lookup
	Reads   []int
	Makes   []int
}

// whereStep is the condition's name among the steps, which no column can have.
const whereStep = "\x00where"

// column finds a name as expressions do: exactly, or else without regard to case.
func (f *Flow) column(name string) int {
	if i := f.Schema.Index(name); i >= 0 {
		return i
	}
	return slices.IndexFunc(f.Schema, func(field table.Field) bool { return strings.EqualFold(field.Name, name) })
}

func (f *Flow) visible() []string {
	return slices.DeleteFunc(f.Schema.Names(), func(name string) bool { return name == "" || name[0] == 0 })
}

// add appends a column that a step makes from others.
func (f *Flow) add(name string, t table.Type, reads []int) int {
	if i := f.Schema.Index(name); i >= 0 {
		f.Schema[i].Name = ""
	}
	f.Schema = append(f.Schema, table.Field{Name: name, Type: t})
	f.Optional = append(f.Optional, slices.ContainsFunc(reads, func(i int) bool { return f.Optional[i] }))
	return len(f.Schema) - 1
}

// columns finds the named columns.
func (j *Job) columns(f *Flow, at path, names []string) ([]int, error) {
	positions := make([]int, len(names))
	for i, name := range names {
		if positions[i] = f.Schema.Index(name); positions[i] < 0 {
			return nil, j.fail(at, "%q is not a column of %s, nor derived. %s", name, f.Source.Name, Suggest(name, f.visible()))
		}
	}
	return positions, nil
}

// draft is a step before its types are known.
type draft struct {
	at           path
	syntax       *expr.Syntax
	lookup       *LookupFile
	reads, makes []string
}

func (j *Job) compileFlow(sourceName string, steps Steps, at path) (*Flow, error) {
	source := j.Source(sourceName)
	if source == nil {
		return nil, j.fail(at.to("source"), "there is no source %q. %s", sourceName, Suggest(sourceName, j.SourceNames()))
	}
	f := &Flow{Source: source, Schema: source.Schema()}
	for _, c := range source.Columns {
		f.Optional = append(f.Optional, c.Optional && c.Default == nil)
	}
	order, drafts, err := j.draftSteps(f, steps, at)
	if err != nil {
		return nil, err
	}
	order, cycle := inOrder(order, func(name string) (needs []string) {
		for _, read := range drafts[name].reads {
			// A step that makes a column of the source's name reads the source's.
			maker := makerOf(read, order, drafts)
			exact := f.Schema.Index(read) >= 0 && (maker == "" || !slices.Contains(drafts[maker].makes, read))
			if !exact && (maker != name || f.column(read) < 0) {
				needs = append(needs, maker)
			}
		}
		return needs
	})
	if cycle != nil {
		return nil, j.fail(drafts[cycle[0]].at, "these columns need each other: %s", strings.Join(cycle, " -> "))
	}
	for _, name := range order {
		add := j.addExpression
		if drafts[name].lookup != nil {
			add = j.addLookup
		}
		if err := add(f, name, drafts[name]); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// draftSteps lists the condition first, so that it runs as early as it can and the rows
// that it drops can neither fail nor infer members.
func (j *Job) draftSteps(f *Flow, steps Steps, at path) (order []string, drafts map[string]*draft, err error) {
	drafts = map[string]*draft{}
	expressions := steps.Derive
	if steps.Where != "" {
		expressions = append([]Setting{{whereStep, steps.Where}}, expressions...)
	}
	for _, e := range expressions {
		d := &draft{at: at.to("derive", e.Name), makes: []string{e.Name}}
		if e.Name == whereStep {
			d.at = at.to("where")
		} else if strings.HasPrefix(e.Name, "\x00") {
			d.at = at.to("aggregates", e.Name[1:])
		}
		if d.syntax, err = expr.Parse(e.Value); err != nil {
			return nil, nil, j.fail(d.at, "%v", err)
		}
		d.reads, drafts[e.Name], order = d.syntax.Columns(), d, append(order, e.Name)
	}
	taken := slices.Concat(f.Schema.Names(), order, names(steps.Lookups, func(l LookupFile) string { return l.Name }))
	for i, l := range steps.Lookups {
		d := &draft{at: at.to("lookups", l.Name), lookup: &steps.Lookups[i], reads: append(slices.Clone(l.Key), l.At), makes: []string{l.Name}}
		if drafts[l.Name] != nil {
			return nil, nil, j.fail(d.at, "a derived column has the same name")
		}
		if len(l.Returns) > 1 {
			d.makes = nil
			for _, returned := range l.Returns {
				switch {
				case returned == "sk" && l.Dimension != "":
					returned = l.Name
				case slices.Contains(taken, returned):
					returned = l.Name + "_" + returned
				}
				d.makes, taken = append(d.makes, returned), append(taken, returned)
			}
		}
		drafts[l.Name], order = d, append(order, l.Name)
	}
	return order, drafts, nil
}

func makerOf(column string, order []string, drafts map[string]*draft) string {
	for _, same := range []func(string) bool{func(s string) bool { return s == column }, func(s string) bool { return strings.EqualFold(s, column) }} {
		for _, name := range order {
			if slices.ContainsFunc(drafts[name].makes, same) {
				return name
			}
		}
	}
	return ""
}

func (j *Job) addExpression(f *Flow, name string, d *draft) error {
	program, err := d.syntax.Compile(expr.Env{Columns: slices.Clone(f.Schema), Variables: j.variables})
	if err != nil {
		return j.fail(d.at, "%v", err)
	}
	step := Step{Program: program}
	for _, read := range d.reads {
		step.Reads = append(step.Reads, f.column(read))
	}
	if name != whereStep {
		step.Name, step.Makes = strings.TrimPrefix(name, "\x00"), []int{f.add(name, program.Type(), step.Reads)}
	} else if program.Type().Kind != table.Bool {
		return j.fail(d.at, "the condition must be true or false, and this is %s", program.Type())
	}
	f.Steps = append(f.Steps, step)
	return nil
}
