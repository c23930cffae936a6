package reader

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// positions are the characters of a fixed-width column, from 0 and without the end.
type positions struct{ start, end int }

const toLineEnd = math.MaxInt

var positionsSyntax = regexp.MustCompile(`^(\d{1,7})(-(\d{1,7})?)?$`)

func parsePositions(at string) (positions, error) {
	if at == "" {
		return positions{}, errors.New("every column of a fixed-width file needs its positions, such as 1-10")
	}
	if m := positionsSyntax.FindStringSubmatch(strings.ReplaceAll(at, " ", "")); m != nil {
		first, _ := strconv.Atoi(m[1])
		last, _ := strconv.Atoi(m[3])
		switch m[2] {
		case "":
			last = first
		case "-":
			last = toLineEnd
		}
		if first >= 1 && last >= first {
			return positions{first - 1, last}, nil
		}
	}
	return positions{}, fmt.Errorf("%q is not a range of characters: write 1-10, or 11- for the rest of the line, counting from 1", at)
}

// fixedSplitter keeps every line whole in Block.Raw, so that other positions can be tried later.
type fixedSplitter struct {
	lineSurveyor
	columns  []positions
	padded   []bool // by column: its padding is part of the value
	shortest int    // a last line with no line end is cut short if it has fewer characters
	starts   []int
}

func newFixedSplitter(b *binding) *fixedSplitter {
	f := &fixedSplitter{lineSurveyor: lineSurveyor{b.part.Spec.Comment}}
	for i, c := range b.part.Spec.Columns {
		at, _ := parsePositions(c.At) // Check has seen it
		f.columns, f.padded = append(f.columns, at), append(f.padded, b.readings[i].keepsPadding)
		if f.shortest = max(f.shortest, at.start+1); c.Type.Kind != table.Text && at.end != toLineEnd {
			f.shortest = max(f.shortest, at.end)
		}
	}
	return f
}

func (f *fixedSplitter) split(text []byte, r *record) {
	line := trimLineEnd(text)
	length := utf8.RuneCount(line)
	if f.starts = f.starts[:0]; length != len(line) {
		for i, b := range line {
			if utf8.RuneStart(b) {
				f.starts = append(f.starts, i)
			}
		}
	}
	offset := func(character int) int {
		switch {
		case character >= length:
			return len(line)
		case len(f.starts) > 0:
			return f.starts[character]
		}
		return character
	}
	for i, at := range f.columns {
		value := line[offset(at.start):offset(at.end)]
		if !f.padded[i] {
			value = trimPadding(value)
		}
		r.cells = append(r.cells, cell{value, plain})
	}
	if r.keep = true; len(line) == len(text) && length < f.shortest {
		r.fault = fmt.Sprintf("the last line stops after %s, with no line end: the file is cut short; if it is a trailer, set `skip_last`", plural(length, "character"))
		r.cells = r.cells[:0]
	}
}

// openFixed moves past the first line if it is a header: by the Spec, or else by its names.
func openFixed(p *Part, t *text) (*layout, error) {
	if err := t.skipLines(p.Spec.SkipFirst); err != nil {
		return nil, err
	}
	p.Header = make([]string, len(p.Spec.Columns))
	var s survey
	if (lineSurveyor{p.Spec.Comment}).survey(t.head, t.whole, &s); len(s.records) > 0 {
		first := s.records[0]
		line := []rune(string(trimLineEnd(t.head[first.start:first.end])))
		isHeader := !slices.ContainsFunc(p.Spec.Columns, func(c Column) bool {
			at, _ := parsePositions(c.At)
			title := Fold(string(line[min(at.start, len(line)):min(at.end, len(line))]))
			return !slices.ContainsFunc(c.headerNames(), func(name string) bool { return Fold(name) == title })
		})
		if p.Spec.Header != nil {
			isHeader = *p.Spec.Header
		}
		if isHeader {
			p.HeaderLine = t.line + int64(first.line)
			t.skip(int(first.end), int64(first.line)+1)
		}
	}
	return &layout{boundary: afterLastLine}, nil
}
