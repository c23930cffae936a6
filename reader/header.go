package reader

import (
	"fmt"
	"slices"
	"strings"
)

// candidate is a row near the top of a file, which may be its header.
type candidate struct {
	names     []string
	line      int64
	delimiter string
	body      int   // where the next row starts
	nextLine  int64 // and on which line
}

func newCandidate(cells []cell, line int64) candidate {
	c := candidate{line: line, nextLine: line + 1, names: make([]string, min(len(cells), maxColumns+1))}
	for i := range c.names {
		c.names[i] = strings.TrimSpace(string(cells[i].text))
	}
	return c
}

func (c candidate) filled() (n int) {
	for _, name := range c.names {
		if name != "" {
			n++
		}
	}
	return n
}

// headerSearch looks for the first row that holds the declared names.
type headerSearch struct {
	columns []Column
	best    candidate
	match   match
}

// offer keeps the row if it fits better than any before it.
func (s *headerSearch) offer(c candidate) {
	m := matchHeader(c.names, s.columns)
	better := len(m.missing) < len(s.match.missing) || len(m.missing) == len(s.match.missing) &&
		(m.found > s.match.found || m.found == s.match.found && c.line == s.best.line && len(c.names) > len(s.best.names))
	if m.found > 0 && (s.match.found == 0 || better) {
		s.best, s.match = c, m
	}
}

func (s *headerSearch) done() bool { return s.match.found > 0 && len(s.match.missing) == 0 }

// settle returns the best row. If no row has any declared name, the one that looks
// like a header will do, provided that no column has to be there.
func (s *headerSearch) settle(p *Part, plausible func() (candidate, bool)) (candidate, error) {
	if s.match.found > 0 {
		return s.best, nil
	}
	c, ok := plausible()
	switch required := matchHeader(nil, s.columns).missing; {
	case !ok:
		return c, fmt.Errorf("%s: the file has no header, as it has no rows at all: check the export that made it", p.Name())
	case len(required) > 0:
		return c, fmt.Errorf("%s: no header: none of its first %d lines names column %s, and line %d has %s. Check the names, or set `from`, `delimiter`, `skip_first` or `header: false`",
			p.Name(), maxHeaderLines, list(required), c.line, list(c.names))
	}
	return c, nil
}

// usualWidth returns the commonest number of fields among rows, and how many have it.
func usualWidth(rows []candidate) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		n := len(row.names)
		if counts[n]++; counts[n] > count || counts[n] == count && n > width {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// plausibleHeader picks the header when there are no names to look for. It passes
// over titles, which fill few columns or stand apart from the table.
func plausibleHeader(rows []candidate) (candidate, bool) {
	if len(rows) == 0 {
		return candidate{}, false
	}
	width, _ := usualWidth(rows)
	most := 0
	for _, row := range rows {
		if len(row.names) == width {
			most = max(most, row.filled())
		}
	}
	first := slices.IndexFunc(rows, func(c candidate) bool { return len(c.names) >= width && c.filled() >= most })
	header := first
	for i := first - 1; i >= 0; i-- {
		if rows[i].nextLine != rows[i+1].line && len(rows[i].names) < width {
			break
		}
		// A data frame's index column has no name.
		if n := rows[i].filled(); n > most/2 || n == width-1 && len(rows[i].names) == width && rows[i].names[0] == "" {
			header = i
		}
	}
	return rows[header], true
}
