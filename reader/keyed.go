package reader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// JSON Lines and XML have no header: each record names its own cells. The names in
// the head of the file serve as one. A record with another name is kept whole in
// Block.Raw, and the name goes to Part.Late.

// keyed puts named cells in their places in a record.
type keyed struct {
	binding *binding
	fields  map[string]int // -1 for a name that is not in the header
	filled  []bool
	next    int // the field that is likely to come next
	count   int
}

// firstUse orders names as the file brings them, whichever worker meets them.
type firstUse struct {
	line    int64
	ordinal int
}

func (a firstUse) compare(b firstUse) int {
	return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.ordinal, b.ordinal))
}

func newKeyed(b *binding) keyed {
	k := keyed{binding: b, fields: map[string]int{}, filled: make([]bool, len(b.part.Header))}
	for i, name := range b.part.Header {
		k.fields[name] = i
	}
	return k
}

func (k *keyed) start(r *record) {
	r.spread(len(k.filled))
	clear(k.filled)
	k.next, k.count = 0, 0
}

func (k *keyed) put(r *record, name []byte, c cell) {
	field, header := k.next, k.binding.part.Header
	k.count++
	if field >= len(header) || header[field] != string(name) {
		var known bool
		if field, known = k.fields[string(name)]; !known {
			if field = -1; len(k.fields) <= maxColumns {
				k.fields[string(name)] = field
				k.binding.noteLate(string(name), firstUse{r.line, k.count})
			}
		}
	}
	switch {
	case field < 0 || k.filled[field] && !k.binding.declared[field]:
		r.keep = true
	case k.filled[field]:
		r.fault = fmt.Sprintf("%q comes more than once in the record, and a column holds one value: leave it undeclared, or in XML set `record` to the element that repeats", name)
	default:
		r.cells[field], k.filled[field], k.next = c, true, field+1
	}
}

func (b *binding) noteLate(name string, use firstUse) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if earlier, ok := b.late[name]; !ok || use.compare(earlier) < 0 {
		b.late[name] = use
	}
}

func (b *binding) lateNames() []string {
	return slices.SortedFunc(maps.Keys(b.late), func(x, y string) int {
		return cmp.Or(b.late[x].compare(b.late[y]), strings.Compare(x, y))
	})
}

// nameFinder returns a binding with no columns, to which every name is late.
func nameFinder(p *Part) *binding {
	bare := *p
	bare.Header, bare.Raw = nil, rawSchema(nil)
	return &binding{part: &bare, late: map[string]firstUse{}}
}

// headNames returns the names in the head of a file and the number of records there.
// It fails if they are all broken.
func headNames(p *Part, t *text) (names []string, records int, err error) {
	finder := nameFinder(p)
	var (
		split = finder.textSplitter()
		s     survey
		r     record
	)
	split.survey(t.head, t.whole, &s)
	broken := 0
	for _, at := range s.records {
		r.reset()
		r.line = t.line + int64(at.line)
		if split.split(t.head[at.start:at.end], &r); r.fault != "" {
			if broken++; err == nil {
				err = fmt.Errorf("%s line %d: %s", p.Name(), r.line, r.fault)
			}
		}
	}
	if broken < len(s.records) {
		err = nil
	}
	if s.problem != "" {
		err = fmt.Errorf("%s line %d: %s", p.Name(), t.line+int64(s.problemLine), s.problem)
	}
	return finder.lateNames(), len(s.records), err
}

func openKeyed(p *Part, m *member) (*text, error) {
	t, err := openText(p, m.name, m.content)
	if err != nil {
		return nil, err
	}
	if problem := t.diagnose(t.head); problem != "" {
		return nil, fmt.Errorf("%s: %s", p.Name(), problem)
	}
	return t, t.skipLines(p.Spec.SkipFirst)
}

func (s *session) readKeyed(p *Part, m *member) error {
	t, err := openKeyed(p, m)
	if err != nil {
		return err
	}
	open := openJSON
	if p.Format == XML {
		open = openXML
	}
	l, err := open(p, t)
	if err != nil {
		return err
	}
	if p.Header, _, err = headNames(p, t); err != nil {
		return err
	}
	// Only the whole file can tell whether it lacks a column.
	if columns := p.Spec.Columns; !t.whole && (len(columns) == 0 || matchHeader(p.Header, columns).found < len(columns)) {
		if err := m.again(func(m *member) error { return s.findAllNames(p, m, l) }); err != nil {
			return err
		}
	}
	if len(p.Header) == 0 { // with no records, nothing is missing
		for _, c := range p.Spec.Columns {
			if name := c.headerNames()[0]; !c.Optional && !slices.Contains(p.Header, name) {
				p.Header = append(p.Header, name)
			}
		}
	}
	b, err := s.begin(p)
	if err != nil {
		return err
	}
	if err := s.readRecords(b, l, t, m.file); err != nil {
		return err
	}
	p.Late = b.lateNames()
	p.Undeclared = append(p.Undeclared, p.Late...)
	return p.checkWidth()
}

func (s *session) findAllNames(p *Part, m *member, l *layout) error {
	t, err := openKeyed(p, m)
	if err != nil {
		return err
	}
	finder := nameFinder(p)
	pass := &session{Options: s.Options, ctx: s.ctx, visit: func(int, *Block) error { return nil }}
	if err := pass.readRecords(finder, l, t, nil); err != nil {
		return err
	}
	p.Header = finder.lateNames()
	return nil
}
