package reader

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/reader/internal/markup"
)

// xmlSplitter takes a record's attributes and the text of the elements inside it as
// cells, named by their path: id, address/city, price/currency.
type xmlSplitter struct {
	keyed
	record string
	path   []byte
	open   []openElement
}

type openElement struct {
	name       []byte
	pathLength int // before its name was added
	textStart  int // in the arena
	isParent   bool
	isNil      bool
	isExact    bool // it has CDATA, so its line ends are not layout
}

func newXMLSplitter(b *binding) *xmlSplitter {
	return &xmlSplitter{keyed: newKeyed(b), record: b.part.Record}
}

func (x *xmlSplitter) survey(text []byte, last bool, s *survey) {
	scanner := markup.Scanner{Source: text}
	depth, counted := 0, 0 // depth is within a record
	lineAt := func(at int) int {
		s.lines, counted = s.lines+countLines(text[counted:at]), at
		return s.lines
	}
	for start := 0; scanner.Next(); start = scanner.At {
		switch isStart := scanner.Kind == markup.Start; {
		case scanner.Kind == markup.Malformed:
			s.fail(lineAt(start), fmt.Sprintf("not valid XML at %.20q: write a < in text as &lt;", text[start:]))
			return
		case isStart && (depth > 0 || string(scanner.Name) == x.record):
			if depth++; depth > maxNesting {
				s.fail(lineAt(start), fmt.Sprintf("elements are nested deeper than the limit of %d, or are never closed", maxNesting))
				return
			}
		case isStart:
			s.depth++
		case scanner.Kind == markup.End && depth == 0:
			s.depth--
		case scanner.Kind == markup.End:
			if depth--; depth == 0 {
				s.add(s.used, scanner.At, lineAt(s.used))
			}
		}
		if depth == 0 {
			s.used = scanner.At
		}
	}
	if isBlankLine(text[s.used:]) {
		s.used = len(text)
	}
	if lineAt(s.used); last && s.used < len(text) {
		s.fail(s.lines, fmt.Sprintf("the XML from %.20q on is not complete: the file is cut short, or a tag is never closed", bytes.TrimSpace(text[s.used:])))
	}
}

func (x *xmlSplitter) split(text []byte, r *record) {
	x.start(r)
	x.path, x.open = x.path[:0], x.open[:0]
	var err error
	for scanner := (markup.Scanner{Source: text}); err == nil && scanner.Next(); {
		switch {
		case scanner.Kind == markup.Start:
			err = x.openElement(&scanner, r)
		case len(x.open) == 0 || scanner.Kind == markup.Other:
		case scanner.Kind == markup.End:
			err = x.closeElement(scanner.Name, r)
		default:
			e := &x.open[len(x.open)-1]
			if e.isExact = e.isExact || scanner.Kind == markup.CData; scanner.Kind == markup.Text && isLayout(scanner.Content) {
				continue
			}
			if e.isParent { // text among elements belongs to no column
				r.keep = r.keep || !isBlankLine(scanner.Content)
			} else {
				r.arena, err = markup.Decode(r.arena, scanner.Content, scanner.Kind)
			}
		}
	}
	if err != nil {
		r.fault = err.Error()
	}
	if r.fault != "" {
		r.cells = r.cells[:0]
	}
}

// isLayout reports whether text is only the line end and indent before a tag.
func isLayout(text []byte) bool { return isLineEnd(text[0]) && isBlankLine(text) }

func (x *xmlSplitter) extendPath(name []byte) {
	if len(x.path) > 0 {
		x.path = append(x.path, '/')
	}
	x.path = append(x.path, name...)
}

func (x *xmlSplitter) openElement(scanner *markup.Scanner, r *record) (err error) {
	e := openElement{name: scanner.Name, pathLength: len(x.path)}
	if n := len(x.open); n > 0 {
		parent := &x.open[n-1]
		r.keep = r.keep || !parent.isParent && !isBlankLine(r.arena[parent.textStart:])
		parent.isParent = true
		x.extendPath(e.name)
	}
	var a markup.Attribute
	for length := len(x.path); len(scanner.Content) > 0 && scanner.NextAttribute(&a); x.path = x.path[:length] {
		if string(a.Name) == "nil" {
			e.isNil = true
		} else if !a.Namespace {
			start := len(r.arena)
			if r.arena, err = markup.Decode(r.arena, a.Value, markup.Text); err != nil {
				return err
			}
			x.extendPath(a.Name)
			x.put(r, x.path, xmlCell(r.arena[start:]))
		}
	}
	if len(scanner.Content) > 0 {
		return fmt.Errorf("not valid XML at %.20q: an attribute is written name=\"value\"", scanner.Content)
	}
	e.textStart = len(r.arena)
	x.open = append(x.open, e)
	return nil
}

func (x *xmlSplitter) closeElement(name []byte, r *record) error {
	e := &x.open[len(x.open)-1]
	if !bytes.Equal(name, e.name) {
		return fmt.Errorf("not valid XML: <%s> is closed by </%s>", e.name, name)
	}
	if !e.isParent {
		text := r.arena[e.textStart:]
		if !e.isExact && len(text) > 0 && text[0] == '\n' { // set on lines of its own
			text = bytes.Trim(text, " \t\n")
		}
		switch {
		case len(x.open) > 1 && e.isNil && len(text) == 0:
			x.put(r, x.path, cell{form: plain})
		case len(x.open) > 1:
			x.put(r, x.path, xmlCell(text))
		case !isBlankLine(text):
			x.put(r, e.name, xmlCell(text))
		}
	}
	x.path, x.open = x.path[:e.pathLength], x.open[:len(x.open)-1]
	return nil
}

// xmlCell makes an empty element count as a quoted empty field does.
func xmlCell(text []byte) cell {
	if len(text) == 0 {
		return cell{form: quoted}
	}
	return cell{text, plain}
}

// element is a name in the head of a document that has attributes or elements inside.
type element struct {
	name         string
	depth, count int
}

// headElements lists those that may be the record, the likeliest first: the
// outermost that repeats, or else the outermost below the root.
func headElements(head []byte) (elements []element, hasTags bool) {
	const most = 100
	var open []string
	var counted []bool
	note := func() {
		depth := len(open) - 1
		i := slices.IndexFunc(elements, func(e element) bool { return e.name == open[depth] })
		if i < 0 && len(elements) < most {
			i, elements = len(elements), append(elements, element{name: open[depth], depth: depth})
		}
		if i >= 0 && !counted[depth] {
			elements[i].count, counted[depth] = elements[i].count+1, true
		}
	}
	for scanner := (markup.Scanner{Source: head}); scanner.Next(); {
		switch {
		case scanner.Kind == markup.Start:
			if hasTags = true; len(open) > 0 {
				note()
			}
			open, counted = append(open, string(scanner.Name)), append(counted, false)
			if len(open) > 1 && !isBlankLine(scanner.Content) {
				note()
			}
		case scanner.Kind == markup.End && len(open) > 0:
			open, counted = open[:len(open)-1], counted[:len(open)-1]
		}
	}
	slices.SortStableFunc(elements, func(a, b element) int {
		return cmp.Or(min(b.count, 2)-min(a.count, 2), min(b.depth, 1)-min(a.depth, 1), a.depth-b.depth, b.count-a.count)
	})
	return elements, hasTags
}

// openXML settles which element is the record.
func openXML(p *Part, t *text) (*layout, error) {
	elements, hasTags := headElements(t.head)
	if !hasTags {
		return nil, fmt.Errorf("%s: not XML: there is no element in its first %d MiB", p.Name(), headBytes>>20)
	}
	named := p.Spec.Record[strings.LastIndexAny(p.Spec.Record, ":/")+1:]
	p.Record = named
	if _, records, _ := headNames(p, t); records == 0 {
		search := headerSearch{columns: p.Spec.Columns}
		for i := 0; i < len(elements) && len(search.columns) > 0 && !search.done(); i++ {
			p.Record = elements[i].name
			names, _, _ := headNames(p, t)
			search.offer(candidate{names: names, line: int64(i)})
		}
		switch {
		case named != "" && search.done():
			return nil, fmt.Errorf("%s: there is no <%s> element, but <%s> has the declared columns: correct `record`", p.Name(), named, elements[search.best.line].name)
		case named != "" || len(elements) == 0:
			p.Record = named
		default:
			p.Record = elements[search.best.line].name
		}
	}
	record := p.Record
	return &layout{boundary: func(text []byte) int { return markup.LastStart(text, record) }}, nil
}
