package reader

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/starload/starload/reader/internal/markup"
)

// readWorkbook reads the sheet that the Spec names, or else the first visible one that has a declared name.
func (s *session) readWorkbook(p *Part, content *io.SectionReader) error {
	var w workbook
	defer w.strings.close()
	if err := w.load(content); err != nil {
		return fmt.Errorf("%s: %w", p.Name(), err)
	}
	p.Date1904 = w.date1904
	var names []string
	var firstErr error
	for _, sheet := range w.sheets {
		names = append(names, sheet.name)
		if p.Spec.Sheet == "" && sheet.hidden || p.Spec.Sheet != "" && !strings.EqualFold(p.Spec.Sheet, sheet.name) {
			continue
		}
		p.Sheet = sheet.name
		begun, err := s.readSheet(p, &w, sheet)
		if begun {
			return err
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return cmp.Or(firstErr, fmt.Errorf("%s: there is no sheet %q: set `sheet` to one of %s", p.Name(), p.Spec.Sheet, list(names)))
}

// readSheet reports whether the sheet had a header, as well as any error.
func (s *session) readSheet(p *Part, w *workbook, sheet sheet) (begun bool, err error) {
	content, err := w.open(sheet.file)
	if err != nil {
		return true, fmt.Errorf("%s: %w", p.Name(), err)
	}
	defer content.Close()
	t := &text{rest: content, line: 1}
	if err := t.fill(); err != nil {
		return true, fmt.Errorf("%s: %w", p.Name(), err)
	}
	if err := findSheetHeader(p, w, t); err != nil {
		return false, err
	}
	b, err := s.begin(p)
	if err != nil {
		return true, err
	}
	return true, s.readRecords(b, &layout{
		boundary: func(text []byte) int { return markup.LastStart(text, "row") },
		splitter: func() splitter {
			return &sheetSplitter{workbook: w, part: p, width: len(p.Header), skipLast: p.Spec.SkipLast}
		},
	}, t, nil)
}

func findSheetHeader(p *Part, w *workbook, t *text) error {
	var (
		splitter = sheetSplitter{workbook: w, part: p, width: maxColumns}
		s        survey
		r        record
		rows     []candidate
		search   = headerSearch{columns: p.Spec.Columns}
		width    int
	)
	splitter.survey(t.head, t.whole, &s)
	for _, at := range s.records[:min(len(s.records), maxHeaderLines)] {
		r.reset()
		r.line = t.line + int64(at.line)
		if splitter.split(t.head[at.start:at.end], &r); r.blank {
			continue
		}
		c := newCandidate(r.cells, r.line)
		c.body, width = int(at.end), max(width, len(c.names))
		if rows = append(rows, c); !search.done() && len(search.columns) > 0 {
			search.offer(c)
		}
	}
	if p.byPosition() {
		p.Header = make([]string, cmp.Or(len(p.Spec.Columns), width))
		return nil
	}
	header, err := search.settle(p, func() (candidate, bool) { return plausibleHeader(rows) })
	if err != nil {
		return err
	}
	// Notes beside the table get columns with no name, as they would in a CSV export.
	p.Header, p.HeaderLine = append(header.names, make([]string, width-len(header.names))...), header.line
	t.skip(header.body, header.line)
	return nil
}

// sheetSplitter reads the rows of a worksheet. Its lines are the sheet's row numbers.
type sheetSplitter struct {
	*workbook
	part     *Part
	width    int
	skipLast int
	scratch  record
}

func (x *sheetSplitter) survey(text []byte, last bool, s *survey) {
	scanner := markup.Scanner{Source: text}
	var closing []byte
	for start := 0; scanner.Next(); start = scanner.At {
		if scanner.Kind == markup.Start && string(scanner.Name) == "row" {
			if !scanner.Empty {
				closing = append(append(append(closing[:0], "</"...), text[start+1:scanner.At-len(scanner.Content)-1]...), '>')
				n := bytes.Index(text[scanner.At:], closing)
				if n < 0 {
					break
				}
				scanner.At += n + len(closing)
				s.add(start, scanner.At, s.lines)
			}
			s.lines++
		}
		s.used = scanner.At
	}
	if isBlankLine(text[s.used:]) {
		s.used = len(text)
	} else if last {
		s.fail(s.lines, damaged(errors.New("its sheet ends in the middle of a row")).Error())
	}
	// What may be the last rows is left for the next chunk, and so in the end unread.
	for n := x.skipLast; n > 0 && len(s.records) > 0; {
		at := s.records[len(s.records)-1]
		s.records, s.used, s.lines = s.records[:len(s.records)-1], int(at.start), int(at.line)
		x.scratch.reset()
		x.scratch.line = int64(x.part.Spec.SkipFirst) + 1
		if x.split(text[at.start:at.end], &x.scratch); !x.scratch.blank {
			n--
		}
	}
}

func (x *sheetSplitter) split(text []byte, r *record) {
	var a markup.Attribute
	column := -1
	for scanner := (markup.Scanner{Source: text}); scanner.Next(); {
		if scanner.Kind != markup.Start {
			continue
		}
		isCell := string(scanner.Name) == "c"
		var kind []byte
		style, next := -1, column+1
		for (isCell || string(scanner.Name) == "row") && scanner.NextAttribute(&a) {
			switch {
			case len(a.Name) > 1:
			case a.Name[0] == 'r' && !isCell:
				r.line = int64(atoi(a.Value))
			case a.Name[0] == 'r':
				next = columnNumber(a.Value)
			case a.Name[0] == 's':
				style = atoi(a.Value)
			case a.Name[0] == 't':
				kind = a.Value
			}
		}
		if !isCell {
			continue
		}
		column = next
		c, err := x.cell(&scanner, kind, style, &r.arena)
		if err == nil && (column < len(r.cells) || column >= maxColumns) {
			err = damaged(errors.New("a cell is out of place"))
		}
		if err != nil {
			r.fault = err.Error()
		} else if len(c.text) > 0 {
			r.cells = append(append(r.cells, make([]cell, column-len(r.cells))...), c)
		}
	}
	for len(r.cells) > 0 && r.cells[len(r.cells)-1].isBlank() && len(r.cells) > x.width {
		r.cells = r.cells[:len(r.cells)-1]
	}
	r.blank = r.line <= int64(x.part.Spec.SkipFirst) || len(r.cells) > 0 && isComment(r.cells[0].text, x.part.Spec.Comment) ||
		r.fault == "" && !slices.ContainsFunc(r.cells, func(c cell) bool { return !c.isBlank() })
	if len(r.cells) > x.width {
		r.fault = fmt.Sprintf("a value in column %d, beyond the %d of the table: give that column a heading, or clear it", len(r.cells), x.width)
	}
	if r.fault != "" {
		r.text = x.part.Spec.dialect(",").join(r.cells)
		r.cells = r.cells[:min(1, len(r.cells))]
	}
}

// atoi returns -1 for what is not a small whole number.
func atoi(text []byte) (n int) {
	for _, b := range text {
		if n = n*10 + int(b-'0'); b-'0' > 9 || len(text) > 9 {
			return -1
		}
	}
	return n
}

// columnNumber turns the AB of AB12 into 27.
func columnNumber(reference []byte) (n int) {
	for _, b := range reference[:min(len(reference), 4)] {
		if letter := b | 0x20 - 'a'; letter < 26 {
			n = n*26 + int(letter) + 1
		}
	}
	return n - 1
}

func (x *sheetSplitter) cell(scanner *markup.Scanner, kind []byte, style int, arena *[]byte) (c cell, err error) {
	start, from := len(*arena), scanner.At
	if *arena, _, err = appendCellText(*arena, scanner, "c"); err != nil {
		return cell{}, err
	}
	text := (*arena)[start:]
	switch k := string(kind); {
	case len(text) == 0 && lacksResult(scanner.Source[from:scanner.At], k == "str"):
		return cell{}, errors.New("a formula has no stored result: open the workbook in a spreadsheet program and save it")
	case len(text) == 0:
		return cell{}, nil
	case k == "s":
		text, err = x.strings.at(atoi(text), arena)
		return cell{text, plain}, err
	case k == "b":
		*arena = strconv.AppendBool((*arena)[:start], text[0] == '1' || text[0] == 't')
		return cell{(*arena)[start:], native}, nil
	case k == "d":
		return cell{text, native}, nil
	case k != "" && k != "n":
		return cell{text, plain}, nil
	}
	var format numberStyle
	if style >= 0 && style < len(x.styles) {
		format = x.styles[style]
	}
	start = len(*arena)
	switch {
	case format.isDate:
		*arena = appendSerial(*arena, text, x.part.serialEpoch(), true)
	case len(text) < format.digits && atoi(text) >= 0:
		*arena = append(append(*arena, strings.Repeat("0", format.digits-len(text))...), text...)
	case len(text) > spreadsheetDigits && bytes.IndexByte(text, '.') >= 0 || bytes.IndexByte(text, 'E') >= 0:
		*arena = appendRespelled(*arena, text, 'f', -1) // 4.56 is stored as 4.5599999999999996
	default:
		return cell{text, native}, nil
	}
	return cell{(*arena)[start:], native}, nil
}

var (
	formulaTag       = regexp.MustCompile(`<(\w+:)?f[ >/]`)
	valueTag         = regexp.MustCompile(`<(\w+:)?v[ >/]`)
	escapedCharacter = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)
)

// lacksResult takes an empty cell. The result of a formula may be an empty text.
func lacksResult(content []byte, isText bool) bool {
	return len(content) > 0 && formulaTag.Match(content) && (!isText || !valueTag.Match(content))
}

// appendCellText appends what the v and t elements hold, up to the end of the element
// that the scanner is in. It reports whether it got there.
func appendCellText(dst []byte, scanner *markup.Scanner, element string) (_ []byte, whole bool, err error) {
	start, inText, inPhonetic := len(dst), false, false
	for err == nil && !whole && scanner.Next() {
		switch isStart := scanner.Kind == markup.Start; {
		case isStart || scanner.Kind == markup.End:
			name := scanner.Name
			if string(name) == "rPh" {
				inPhonetic = isStart
			}
			inText = isStart && !inPhonetic && len(name) == 1 && (name[0] == 'v' || name[0] == 't')
			whole = !isStart && string(name) == element
		case inText && scanner.Kind <= markup.CData:
			dst, err = markup.Decode(dst, scanner.Content, scanner.Kind)
		}
	}
	if len(dst)-start >= len("_x000D_") && bytes.Contains(dst[start:], []byte("_x")) {
		dst = append(dst[:start], escapedCharacter.ReplaceAllFunc(dst[start:], func(escape []byte) []byte {
			code, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
			return utf8.AppendRune(nil, rune(code))
		})...)
	}
	return dst, whole, err
}
