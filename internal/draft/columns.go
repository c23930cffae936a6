package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// column is one column as all of a source's samples show it.
type column struct {
	profile
	header string
	parts  int // how many have it
}

// survey is the outcome of reading the samples with no columns declared.
type survey struct {
	columns []*column
	parts   []*reader.Part
	badRows int
}

var errBadRow = errors.New("a row is bad")

// survey reads every sample. A strict one stops at the first bad row.
func (s *source) survey(ctx context.Context, spec *reader.Spec, strict bool) (*survey, error) {
	result := &survey{}
	for _, file := range s.files {
		var mutex sync.Mutex
		profiles := map[*reader.Part][]profile{}
		read, err := s.read(ctx, file, spec, func(_ int, b *reader.Block) error {
			if strict && len(b.Bad) > 0 {
				return errBadRow
			}
			mutex.Lock()
			if profiles[b.Part] == nil {
				profiles[b.Part] = make([]profile, len(b.Columns))
			}
			own := slices.Clone(profiles[b.Part]) // what is ruled out need not be tried again
			mutex.Unlock()
			profileBlock(b, own)
			mutex.Lock()
			defer mutex.Unlock()
			for i := range own {
				profiles[b.Part][i].merge(&own[i])
			}
			result.badRows += len(b.Bad)
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, part := range read.Parts {
			result.addPart(part, profiles[part])
		}
	}
	return result, nil
}

func profileBlock(b *reader.Block, profiles []profile) {
	var into scratch
	for i, v := range b.Columns {
		p := &profiles[i]
		p.values = 0
		for row := 0; row < b.Rows && v.Type.Kind == table.Text; row++ {
			if !v.IsNull(row) {
				p.add(v.At(row), &into)
			}
		}
	}
}

func (s *survey) addPart(part *reader.Part, profiles []profile) {
	s.parts = append(s.parts, part)
	exact, folded := map[string]*column{}, map[string]*column{}
	for _, c := range s.columns {
		exact[c.header], folded[reader.Fold(c.header)] = c, c
	}
	names := part.Schema.Names()
	for i, f := range part.Schema {
		if part.Header[i] == "" && part.HeaderLine > 0 && (profiles == nil || profiles[i].values == 0) {
			continue // only a separator at the end of each line
		}
		c := exact[f.Name]
		if alike := folded[reader.Fold(f.Name)]; c == nil && alike != nil && !slices.Contains(names, alike.header) {
			c = alike
		}
		if c == nil {
			c = &column{header: f.Name}
			s.columns = append(s.columns, c)
		}
		if c.parts++; profiles != nil {
			c.merge(&profiles[i])
		}
		if part.Types != nil {
			c.fileTypes = append(c.fileTypes, f.Type)
		}
	}
}

// otherDialects returns the options that may explain why samples did not read cleanly.
func otherDialects(found *survey) []reader.Spec {
	switch {
	case found.badRows == 0 || found.parts[0].Format != reader.Delimited:
		return nil
	case found.parts[0].Delimiter == "\t": // tab-separated text often has no quoting
		return []reader.Spec{{Escape: `\`}, {Comment: "#"}, {Quote: "none"}}
	}
	return []reader.Spec{{Escape: `\`}, {Comment: "#"}}
}

// findLayout settles the options that split the samples, and surveys them.
func (s *source) findLayout(ctx context.Context) (*survey, error) {
	found, err := s.survey(ctx, &s.spec, false)
	if errors.Is(err, reader.ErrSingleQuotes) {
		s.spec.Quote = "'"
		found, err = s.survey(ctx, &s.spec, false)
	}
	if err != nil {
		return nil, err
	}
	for _, spec := range otherDialects(found) {
		spec.Quote = cmp.Or(spec.Quote, s.spec.Quote)
		if other, err := s.survey(ctx, &spec, true); err == nil {
			s.spec, found = spec, other
			break
		}
	}
	first := found.parts[0]
	if first.HeaderLine > 0 && found.headerIsData() {
		s.spec.Header, s.spec.SkipFirst, s.spec.Delimiter = new(bool), int(first.HeaderLine-1), first.Delimiter
		s.note("line %d looks like data and not like a header, so the columns are numbered: give them names", first.HeaderLine)
		if found, err = s.survey(ctx, &s.spec, false); err != nil {
			return nil, err
		}
	}
	if s.spec.Record = first.Record; first.Format == reader.XLSX {
		s.note("the table is read from the first sheet that has these columns, here %q: set `sheet` for another", first.Sheet)
	}
	return found, nil
}

// headerIsData reports whether the header's names would fit in every column that is not text.
func (s *survey) headerIsData() bool {
	style, typed := s.numberStyle(), 0
	var into scratch
	for _, c := range s.columns {
		if t, _, _ := c.choose(style); t.Kind != table.Text && slices.Contains(s.parts[0].Header, c.header) {
			with := c.profile
			with.add([]byte(c.header), &into)
			if t, _, _ = with.choose(style); t.Kind == table.Text {
				return false
			}
			typed++
		}
	}
	return typed > 0
}

// numberStyle returns the style in which the most columns are numbers. Where commas
// could mark either decimals or thousands it stays with the default, which reads neither.
func (s *survey) numberStyle() (best int) {
	const decimalComma, thousandsComma = 1, 2
	var counts [len(numberStyles)]int
	for style := range numberStyles {
		for _, c := range s.columns {
			if _, ok := c.numberType(style); ok {
				counts[style]++
			}
		}
		if counts[style] > counts[best] {
			best = style
		}
	}
	if best == decimalComma && counts[thousandsComma] == counts[best] {
		return 0
	}
	return best
}

// choose returns a column's type and format, and any doubt about them.
func (p *profile) choose(style int) (t table.Type, format, doubt string) {
	if len(p.fileTypes) > 0 {
		widest := p.fileTypes[0]
		for _, other := range p.fileTypes {
			if other.Holds(widest) {
				widest = other
			} else if !widest.Holds(other) {
				return t, "", "has different types in the samples, so it is text"
			}
		}
		return widest, "", ""
	}
	if p.values == 0 {
		return t, "", "has no values in the samples, so it is text"
	}
	if number, ok := p.numberType(style); ok {
		return number, "", ""
	}
	if left := p.spellingsLeft(); left != 0 {
		s := spellings[bits.TrailingZeros64(left)]
		if next := bits.TrailingZeros64(left) + 1; s.dayFirst && left>>next&1 != 0 {
			return t, "", fmt.Sprintf("may be %s or %s, so it is text: make it a %s with the right `format`", s.format, spellings[next].format, s.kind)
		}
		return table.Of(s.kind), s.format, ""
	}
	for other := range numberStyles {
		if _, ok := p.numberType(other); ok {
			return t, "", "has numbers whose marks may stand for decimals or thousands, so it is text: set `decimal` or `thousands` and give it a type"
		}
	}
	if p.nullWord != "" {
		return t, "", fmt.Sprintf("has the word %s, which is kept as text: list it in `nulls` if it means no value", p.nullWord)
	}
	return t, "", ""
}

// findColumns fills in the source's Spec.
func (s *source) findColumns(ctx context.Context) error {
	found, err := s.findLayout(ctx)
	if err != nil {
		return err
	}
	if len(found.columns) == 0 {
		return fmt.Errorf("%s has no records to take columns from: name a sample that has some", s.files[0])
	}
	style := found.numberStyle()
	if s.spec.Thousands = numberStyles[style].thousands; numberStyles[style].decimal != "." {
		s.spec.Decimal = numberStyles[style].decimal
	}
	taken, alike := map[string]bool{}, map[string]int{}
	for _, name := range reserved {
		taken[name] = true
	}
	for _, c := range found.columns {
		alike[reader.Fold(c.header)]++
	}
	for i, c := range found.columns {
		declared := reader.Column{Optional: c.parts < len(found.parts)}
		name := identifier(c.header, fmt.Sprint("column", i+1), map[string]bool{})
		if slices.Contains(reserved, name) {
			name = "source_" + name
		}
		declared.Name = identifier(name, "", taken)
		if folded := reader.Fold(c.header); declared.Name != c.header && (reader.Fold(declared.Name) != folded || alike[folded] > 1) {
			declared.From = []string{c.header}
		}
		var doubt string
		if declared.Type, declared.Format, doubt = c.choose(style); doubt != "" {
			s.note("%s %s", declared.Name, doubt)
		}
		if declared.Optional {
			s.note("%s is not in every sample, so it is optional: if it was renamed, list its names in `from` instead", declared.Name)
		}
		s.spec.Columns = append(s.spec.Columns, declared)
	}
	return nil
}
