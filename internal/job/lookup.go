package job

import (
	"cmp"
	"slices"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/table"
)

// Lookup finds columns in a dimension, or in another source.
type Lookup struct {
	Dimension *Table
	Source    *Source
	// Rules has the key columns of what is looked in, and makes their sort key.
	Rules *diff.Rules
	Key   []int
	At    int // -1 for the batch time
	// Returns gives, for each column made, its place in an answer. A dimension answers with
	// sk, durable_key and then Table.Returns; a source with Answer.
	Returns []int
	Missing string

	On, Answer []int // columns of the source
}

// The keys that a dimension's answer starts with.
var answerKeys = []string{"sk", "durable_key"}

// AnswerKeys is the number of those.
const AnswerKeys = 2

func (j *Job) addLookup(f *Flow, name string, d *draft) (err error) {
	written := d.lookup
	l := &Lookup{At: -1}
	if l.Key, err = j.columns(f, d.at.to("key"), written.Key); err != nil {
		return err
	}
	var returned []table.Type
	switch {
	case (written.Dimension == "") == (written.Source == ""):
		return j.fail(d.at, "give either `dimension` or `source`")
	case written.Source != "":
		returned, err = j.aimAtSource(l, written, d.at)
	default:
		returned, err = j.aimAtDimension(l, written, d.at)
	}
	if err != nil {
		return err
	}
	if err := j.checkLookupKey(f, l, d.at.to("key")); err != nil {
		return err
	}
	step := Step{Name: name, Lookup: l, Reads: l.Key}
	if written.At != "" {
		at, err := j.columns(f, d.at.to("at"), []string{written.At})
		if err != nil {
			return err
		}
		if l.At, step.Reads = at[0], append(slices.Clone(l.Key), at[0]); !isMoment(f.Schema[l.At].Type) {
			return j.fail(d.at.to("at"), "the column must be a date or a timestamp")
		}
	}
	for i, t := range returned {
		step.Makes = append(step.Makes, f.add(d.makes[i], t, step.Reads))
	}
	f.Steps = append(f.Steps, step)
	return nil
}

func (j *Job) checkLookupKey(f *Flow, l *Lookup, at path) error {
	wanted := l.Rules.Schema()[:l.Rules.Count(diff.Key)]
	if len(l.Key) != len(wanted) {
		return j.fail(at, "it has %d columns, and the key that it looks for has %d: %v", len(l.Key), len(wanted), wanted.Names())
	}
	for i, want := range wanted {
		have := f.Schema[l.Key[i]]
		isDay := l.Dimension != nil && l.Dimension.Days != nil && isMoment(have.Type)
		if !isDay && !want.Type.Holds(have.Type) && (want.Type.Kind != table.Text || have.Type.Kind != table.Text) {
			return j.fail(at, "%s is %s, and the key %s is %s. Declare them alike, or derive a cast", have.Name, have.Type, want.Name, want.Type)
		}
	}
	return nil
}

func (j *Job) aimAtDimension(l *Lookup, written *LookupFile, at path) (returned []table.Type, err error) {
	t := j.Table(written.Dimension)
	if t == nil || t.Fact {
		known := names(j.File.Dimensions, func(d DimensionFile) string { return d.Name })
		return nil, j.fail(at.to("dimension"), "there is no dimension %q. %s", written.Dimension, Suggest(written.Dimension, known))
	}
	l.Dimension, l.Rules, l.Missing = t, &t.Shape.Rules, cmp.Or(written.Missing, "infer")
	switch {
	case l.Missing == "null" || len(written.On) > 0:
		return nil, j.fail(at, "`missing: null` and `on` are for lookups in a source")
	case t.Days != nil && written.Missing == "infer":
		return nil, j.fail(at.to("missing"), "a calendar cannot infer days. Use fail, reject or unknown")
	case t.Days != nil:
		l.Missing = cmp.Or(written.Missing, "fail")
	}
	attributes, returns := t.Shape.Rules.Schema(), written.Returns
	if len(returns) == 0 {
		returns = answerKeys[:1]
	}
	for _, name := range returns {
		place := slices.IndexFunc([]int{dimension.SK, dimension.DurableKey}, func(m int) bool { return name == answerKeys[m] || name == t.Shape.Meta[m] })
		if place >= 0 && t.Days != nil {
			name, place = calendarKey, -1
		}
		switch i := attributes.Index(name); {
		case place >= 0 && t.Shape.Meta[place] == "":
			return nil, j.fail(at.to("returns"), "`meta` of %s drops %s. Keep it, or return an attribute", t.Name, name)
		case place >= 0:
			returned, t.ReturnsDurable = append(returned, table.Of(table.Int)), t.ReturnsDurable || place == dimension.DurableKey
		case i < 0:
			return nil, j.fail(at.to("returns"), "%s has no column %q. %s", t.Name, name, Suggest(name, append(attributes.Names(), answerKeys...)))
		default:
			if !slices.Contains(t.Returns, name) {
				t.Returns = append(t.Returns, name)
			}
			place, returned = AnswerKeys+slices.Index(t.Returns, name), append(returned, attributes[i].Type)
		}
		l.Returns = append(l.Returns, place)
	}
	if t.Days != nil {
		t.Unknown = dimension.Values{calendarKey: table.Cell(table.Row(nil).AppendInt(dimension.UnknownKey))}
	} else if t.Unknown == nil && t.Shape.Meta[dimension.SK]+t.Shape.Meta[dimension.DurableKey] != "" {
		t.Unknown = dimension.Values{}
	}
	return returned, nil
}

func (j *Job) aimAtSource(l *Lookup, written *LookupFile, at path) (returned []table.Type, err error) {
	l.Source, l.Missing = j.Source(written.Source), cmp.Or(written.Missing, "fail")
	switch {
	case l.Source == nil:
		return nil, j.fail(at.to("source"), "there is no source %q. %s", written.Source, Suggest(written.Source, j.SourceNames()))
	case l.Missing == "infer" || l.Missing == "unknown":
		return nil, j.fail(at.to("missing"), "for a source it is fail, reject or null")
	case written.At != "":
		return nil, j.fail(at.to("at"), "a source has no versions to choose from")
	case len(written.Returns) == 0:
		return nil, j.fail(at, "`returns` is missing. Name the columns to take from %s", l.Source.Name)
	}
	other, on := &Flow{Source: l.Source, Schema: l.Source.Schema()}, written.On
	if len(on) == 0 {
		on = written.Key
	}
	if l.On, err = j.columns(other, at.to("on"), on); err != nil {
		return nil, err
	}
	if l.Answer, err = j.columns(other, at.to("returns"), written.Returns); err != nil {
		return nil, err
	}
	l.Rules = &diff.Rules{}
	for _, field := range other.Schema.Pick(l.On) {
		l.Rules.Columns = append(l.Rules.Columns, diff.Column{Field: field})
	}
	l.Rules.Prepare()
	for i, field := range other.Schema.Pick(l.Answer) {
		l.Returns, returned = append(l.Returns, i), append(returned, field.Type)
	}
	return returned, nil
}
