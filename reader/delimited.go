package reader

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// delimitedSplitter is the tolerant path for delimited text.
type delimitedSplitter struct {
	*dialect
	header []string
	named  bool // the file has a header line
}

func newDelimitedSplitter(p *Part) *delimitedSplitter {
	return &delimitedSplitter{p.Spec.dialect(p.Delimiter), p.Header, !p.byPosition()}
}

func (d *delimitedSplitter) survey(text []byte, last bool, s *survey) {
	for s.used < len(text) {
		rest := text[s.used:]
		var p parsed
		if isComment(rest, d.comment) {
			p.length, p.ended = lineLength(rest)
		} else {
			p = d.parse(rest, nil)
		}
		if p.unclosed && last {
			s.fail(s.lines, fmt.Sprintf("the quote that opens field %d is never closed: the file is cut short, or needs `escape` or `quote: none`", p.fields))
			return
		}
		if !p.ended && !last {
			return
		}
		if p.filled {
			s.add(s.used, s.used+p.length, s.lines)
		}
		if s.used += p.length; p.multiline {
			s.lines += countLines(rest[:p.length])
		} else {
			s.lines++
		}
	}
}

func (d *delimitedSplitter) split(text []byte, r *record) {
	p, width := d.parse(text, r), len(d.header)
	switch {
	case p.misquoted > 0:
		r.fault = fmt.Sprintf("field %d has text after its closing quote: double the quotes inside a quoted field, or set `escape` or `quote: none`", p.misquoted)
	case p.fields > width:
		r.fault = fmt.Sprintf("%d fields where %d are expected: put quotes around values that hold %q, or check `delimiter` and `quote`", p.fields, width, d.separator)
	case p.fields < width:
		r.fault = fmt.Sprintf("%s where %d are expected: the row is cut short or broken by a line end; if it is a trailer, set `skip_last`", plural(p.fields, "field"), width)
	case d.repeatsHeader(r.cells):
		r.fault = "the header comes a second time: remove it, or set `skip_first` if it is at the top"
	default:
		return
	}
	// A stray quote may have swallowed other rows, and a lone last field may be cut.
	if r.cells = r.cells[:min(1, len(r.cells))]; p.multiline || p.misquoted == 1 || p.fields == 1 && !p.ended {
		r.cells = r.cells[:0]
	}
}

func (d *delimitedSplitter) repeatsHeader(cells []cell) bool {
	return d.named && len(cells) > 1 && slices.EqualFunc(cells, d.header, func(c cell, name string) bool {
		return string(bytes.TrimPrefix(trimPadding(c.text), []byte(byteOrderMark))) == name
	})
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// separatorHint is the first line that Excel reads as naming the separator.
var separatorHint = regexp.MustCompile(`^"?(?i:sep)=([^\r\n"])"?[,;\t]*(\r\n|\r|\n)`)

// openDelimited finds the header and the separator, and moves past the header.
func openDelimited(p *Part, t *text) (*layout, error) {
	separators := []string{",", ";", "\t", "|"}
	if strings.HasSuffix(strings.ToLower(t.name), ".tsv") {
		separators = []string{"\t", ",", ";", "|"}
	}
	if hint := separatorHint.FindSubmatch(t.head); hint != nil {
		separators = []string{string(hint[1])}
		if p.Spec.SkipFirst == 0 {
			t.skip(len(hint[0]), 1)
		}
	}
	if p.Spec.Delimiter != "" {
		separators = []string{p.Spec.Delimiter}
	}
	if err := t.skipLines(p.Spec.SkipFirst); err != nil {
		return nil, err
	}
	dialects := make([]*dialect, len(separators))
	for i, separator := range separators {
		dialects[i] = p.Spec.dialect(separator)
	}
	if p.byPosition() {
		d, rows := likelyDialect(dialects, t, len(p.Spec.Columns))
		width := len(p.Spec.Columns)
		if width == 0 {
			width, _ = usualWidth(rows)
		}
		p.Delimiter, p.Header = string(d.separator), make([]string, width)
	} else if err := findDelimitedHeader(p, t, dialects); err != nil {
		return nil, err
	}
	return &layout{boundary: p.Spec.dialect(p.Delimiter).lastBoundary}, nil
}

// ErrSingleQuotes refuses a file whose values would otherwise keep their quotes.
var ErrSingleQuotes = errors.New("the header has a name in single quotes: set `quote: \"'\"`, or `quote: '\"'` if they are part of the text")

func findDelimitedHeader(p *Part, t *text, dialects []*dialect) error {
	// Each line is tried on its own, as a title may hold a lone quote.
	search := headerSearch{columns: p.Spec.Columns}
	for at, n := 0, 0; at < len(t.head) && n < maxHeaderLines && len(search.columns) > 0 && !search.done(); n++ {
		for _, d := range dialects {
			if c, ok := d.candidateAt(t, at, t.line+int64(n)); ok {
				search.offer(c)
			}
		}
		length, _ := lineLength(t.head[at:])
		at += length
	}
	header, err := search.settle(p, func() (candidate, bool) {
		_, rows := likelyDialect(dialects, t, 0)
		return plausibleHeader(rows)
	})
	checked := t.head
	if search.done() || err == nil && len(search.columns) == 0 {
		checked = []byte(strings.Join(header.names, ""))
	}
	if problem := t.diagnose(checked); problem != "" {
		return fmt.Errorf("%s: %s", p.Name(), problem)
	}
	if err != nil && header.names == nil && !isBlankLine(t.head) && p.Spec.Comment == "" {
		return fmt.Errorf("%s line %d: no header ends within %d MiB: a quote is never closed, or the file has no line ends", p.Name(), t.line, headBytes>>20)
	}
	if err != nil {
		return err
	}
	p.Header, p.HeaderLine, p.Delimiter = header.names, header.line, header.delimiter
	for _, name := range p.Header {
		if p.Spec.Quote == "" && len(name) > 2 && name[0] == '\'' && name[len(name)-1] == '\'' {
			return fmt.Errorf("%s: %s: %w", p.where(), name, ErrSingleQuotes)
		}
	}
	t.skip(header.body, header.nextLine-t.line)
	return nil
}

// candidateAt splits the row at a position of the head. Even if the row is of no use
// as a header, the result says where the next one starts.
func (d *dialect) candidateAt(t *text, at int, line int64) (c candidate, ok bool) {
	var r record
	rest := t.head[at:]
	var p parsed
	if t.searched < maxHeaderWork {
		p = d.parse(rest, &r)
	}
	if t.searched += p.length; p.length == 0 || p.unclosed || isComment(rest, d.comment) {
		p = parsed{}
		p.length, _ = lineLength(rest)
	}
	c = newCandidate(r.cells, line)
	c.delimiter, c.body, c.nextLine = string(d.separator), at+p.length, line+int64(countLines(rest[:p.length]))
	return c, p.filled && (c.body < len(t.head) || t.whole)
}

// likelyDialect returns the dialect that splits the first rows most evenly, into
// width fields if that is known, and those rows.
func likelyDialect(dialects []*dialect, t *text, width int) (best *dialect, bestRows []candidate) {
	const sample = 200
	bestScore := -1
	for _, d := range dialects {
		var rows []candidate
		for at, line := 0, t.line; at < len(t.head) && len(rows) < sample && line < t.line+maxHeaderLines; {
			c, ok := d.candidateAt(t, at, line)
			if at, line = c.body, c.nextLine; ok {
				rows = append(rows, c)
			}
		}
		usual, count := usualWidth(rows)
		score := count*maxColumns + usual
		if usual == width {
			score += sample * maxColumns
		} else if usual < 2 {
			score = 0
		}
		if score > bestScore {
			best, bestRows, bestScore = d, rows, score
		}
	}
	return best, bestRows
}
