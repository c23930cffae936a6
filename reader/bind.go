package reader

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/starload/starload/table"
)

// binding ties the columns of a Spec to those of one part.
type binding struct {
	part     *Part
	readings []reading // the columns of Part.Schema, then the undeclared ones
	declared []bool    // by column of the file

	mutex sync.Mutex
	late  map[string]firstUse // names that the header search did not meet
}

// reading is one column of the file, read by one rule.
type reading struct {
	*rule
	field  int // -1 if the file lacks it
	form   form
	fast   kernel
	others []kernel // for spellings that need an original
	staged bool     // its values go to Block.Raw
}

// Fold reduces a name to what header matching compares: its letters and digits, in lower case.
func Fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) {
			return unicode.ToLower(unicode.ToUpper(r))
		}
		return -1
	}, norm.NFC.String(name))
	if folded == "" {
		return strings.TrimSpace(name)
	}
	return folded
}

// Names returns a distinct name for each column of the file, which `from` can use:
// column3 if the third has none, and price_2 for a second price.
func (p *Part) Names() []string { return distinctNames(p.Header) }

func distinctNames(header []string) []string {
	taken, next := map[string]bool{}, map[string]int{}
	for _, name := range header {
		taken[name] = true
	}
	names := make([]string, len(header))
	for i, base := range header {
		if base == "" {
			base = fmt.Sprintf("column%d", i+1)
		}
		names[i] = base
		if next[base] > 0 || header[i] == "" {
			for taken[names[i]] {
				next[base] = max(next[base], 1) + 1
				names[i] = fmt.Sprintf("%s_%d", base, next[base])
			}
		}
		taken[names[i]], next[header[i]] = true, max(next[header[i]], 1)
	}
	return names
}

// byPosition reports whether the file's columns have no names to be matched by.
func (p *Part) byPosition() bool {
	return p.Format == Fixed || p.Spec.headerless() && (p.Format == Delimited || p.Format == XLSX)
}

func (c *Column) headerNames() []string {
	if len(c.From) > 0 {
		return c.From
	}
	return []string{c.Name}
}

// match is how a header answers to the declared columns.
type match struct {
	fields  []int    // by declared column; -1 if the header lacks it
	rivals  [][]int  // by declared column: other fields that fit as well
	found   int      // declared columns that the header has
	missing []string // those that it lacks and must have
}

func matchHeader(header []string, columns []Column) match {
	exact, folded := map[string][]int{}, map[string][]int{}
	for i, name := range distinctNames(header) {
		exact[name] = append(exact[name], i)
		folded[Fold(name)] = append(folded[Fold(name)], i)
		if own := header[i]; own != name && own != "" {
			exact[own] = append(exact[own], i)
			folded[Fold(own)] = append(folded[Fold(own)], i)
		}
	}
	m := match{fields: make([]int, len(columns)), rivals: make([][]int, len(columns))}
	for i, c := range columns {
		m.fields[i] = -1
		for _, name := range c.headerNames() {
			fits := exact[name]
			if len(fits) == 0 {
				fits = folded[Fold(name)]
			}
			if len(fits) > 0 {
				m.fields[i], m.rivals[i] = fits[0], fits[1:]
				m.found++
				break
			}
		}
		if m.fields[i] < 0 && !c.Optional {
			m.missing = append(m.missing, strings.Join(c.headerNames(), " or "))
		}
	}
	return m
}

// list spells names for a message, leaving out those that would swamp it.
func list(names []string) string {
	const most = 30
	shown := make([]string, min(len(names), most))
	for i := range shown {
		shown[i] = fmt.Sprintf("%.60q", names[i])
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

// where names the part's header in a message.
func (p *Part) where() string {
	name := p.Name()
	if p.Sheet != "" {
		name += fmt.Sprintf(" `sheet` %q", p.Sheet)
	}
	if p.HeaderLine == 0 {
		return name
	}
	return fmt.Sprintf("%s line %d", name, p.HeaderLine)
}

// fields returns the column of the file that each of columns takes, or -1.
func (p *Part) fields(columns []Column) ([]int, error) {
	if p.byPosition() || len(p.Spec.Columns) == 0 {
		fields := make([]int, len(columns))
		for i := range fields {
			fields[i] = i
		}
		return fields, nil
	}
	m := matchHeader(p.Header, columns)
	if len(m.missing) > 0 {
		return nil, fmt.Errorf("%s: missing column %s: the file has %s. If it was renamed, list its names in `from`; if it may be absent, mark it `optional`",
			p.where(), list(m.missing), list(p.Header))
	}
	for i, rivals := range m.rivals {
		for _, rival := range rivals {
			if !slices.Contains(m.fields, rival) {
				names := p.Names()
				return nil, fmt.Errorf("%s: columns %d and %d both fit the name %s: declare both, with `from: %s` and `from: %s`",
					p.where(), m.fields[i]+1, rival+1, columns[i].Name, names[m.fields[i]], names[rival])
			}
		}
	}
	return m.fields, nil
}

// usualForm returns the form that most cells of a column will have, if it is read as kind.
func (p *Part) usualForm(field int, kind table.Kind) form {
	switch {
	case p.Types != nil:
		return p.Forms[field]
	case p.Format == JSONLines && (isNumeric(kind) || kind == table.Bool),
		p.Format == XLSX && kind != table.Text && kind != table.UUID:
		return native
	}
	return plain
}

func (p *Part) checkWidth() error {
	if len(p.Header)+len(p.Late) > maxColumns {
		return fmt.Errorf("%s: the file has more than the limit of %d columns", p.where(), maxColumns)
	}
	return nil
}

// bind completes a part whose header is known.
func bind(p *Part) (*binding, error) {
	if err := p.checkWidth(); err != nil {
		return nil, err
	}
	names, columns := p.Names(), p.Spec.Columns
	if len(columns) == 0 {
		columns = make([]Column, len(names))
		for i, name := range names {
			if columns[i].Name = name; p.Types != nil {
				columns[i].Type = p.Types[i]
			}
		}
	}
	fields, err := p.fields(columns)
	if err != nil {
		return nil, err
	}
	b := &binding{part: p, declared: make([]bool, len(names)), late: map[string]firstUse{}}
	forms, values := make([]byte, len(names)), make(table.Schema, len(names))
	add := func(r *rule, field int) {
		r.serialEpoch = p.serialEpoch()
		next := reading{rule: r, field: field, form: plain}
		if field >= 0 {
			if next.staged = forms[field] == 0; next.staged {
				forms[field], values[field] = p.usualForm(field, r.Type.Kind), table.Field{Name: names[field], Type: r.Type}
			}
			next.form, next.fast, next.others = forms[field], r.kernel(forms[field]), r.patternKernels(forms[field])
		}
		b.readings = append(b.readings, next)
	}
	p.Schema, p.Undeclared = nil, nil
	for i, c := range columns {
		r, err := newRule(p.Spec, c)
		if err != nil {
			return nil, err
		}
		add(r, fields[i])
		if p.Schema = append(p.Schema, r.Field); fields[i] >= 0 {
			b.declared[fields[i]] = true
		}
	}
	for field, name := range names {
		if b.declared[field] {
			continue
		}
		add(&rule{Field: table.Field{Name: name}, keepsEmpty: true}, field)
		if p.Header[field] != "" {
			p.Undeclared = append(p.Undeclared, name)
		}
	}
	p.Undeclared = append(p.Undeclared, p.Late...)
	p.Forms, p.Raw = string(forms), rawSchema(values)
	return b, nil
}
