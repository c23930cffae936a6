package reader

import (
	"bytes"
	"cmp"
	"slices"
)

// dialect splits delimited text a byte at a time. It defines the format: the vector
// scan takes only the chunks on which the two are sure to agree.
type dialect struct {
	separator     []byte
	quote, escape byte // noByte for none
	comment       string
	special       [256]bool // the bytes at which an unquoted field may end
}

// dialect returns the Spec's dialect, with the given separator unless it is empty.
func (s *Spec) dialect(separator string) *dialect {
	if separator = cmp.Or(separator, s.Delimiter); separator == `\t` || separator == "tab" {
		separator = "\t"
	}
	d := &dialect{separator: []byte(separator), quote: cmp.Or(s.Quote, `"`)[0], escape: noByte, comment: s.Comment}
	if s.Quote == "none" {
		d.quote = noByte
	}
	if s.Escape != "" && s.Escape[0] != d.quote {
		d.escape = s.Escape[0]
	}
	d.special['\n'], d.special['\r'], d.special[d.escape] = true, true, true
	if separator != "" {
		d.special[separator[0]] = true
	}
	return d
}

// parsed is what dialect.parse found out about a record.
type parsed struct {
	length    int  // with its line end
	ended     bool // it has a line end
	unclosed  bool // the text ends inside quotes
	multiline bool
	misquoted int  // the first field with text after its closing quote, from 1
	filled    bool // some field is not blank
	fields    int
}

func (d *dialect) separatorAt(text []byte, i int) bool {
	return text[i] == d.separator[0] && (len(d.separator) == 1 || bytes.HasPrefix(text[i:], d.separator))
}

func (d *dialect) skipPadding(text []byte, i int) int {
	for i < len(text) && text[i] == ' ' && !d.separatorAt(text, i) {
		i++
	}
	return i
}

// parse reads the first record of text, and appends its cells to r unless that is nil.
func (d *dialect) parse(text []byte, r *record) (p parsed) {
	for i := 0; ; i += len(d.separator) {
		var c cell
		var escaped bool
		p.fields++
		if open := d.skipPadding(text, i); open < len(text) && text[open] == d.quote {
			var end int
			if end, escaped = d.closingQuote(text, open+1); end == len(text) {
				p.length, p.unclosed, p.filled = end, true, true
				return p
			}
			c = cell{text[open+1 : end], quoted}
			p.multiline = p.multiline || bytes.IndexByte(c.text, '\n') >= 0 || bytes.IndexByte(c.text, '\r') >= 0
			after := d.skipPadding(text, end+1)
			if i, _ = d.fieldEnd(text, after, &p); i > after && p.misquoted == 0 {
				p.misquoted, p.filled = p.fields, true
			}
		} else {
			start := i
			i, escaped = d.fieldEnd(text, i, &p)
			c = cell{text[start:i], plain}
		}
		p.filled = p.filled || !isBlankLine(c.text)
		if r != nil && len(r.cells) <= maxColumns {
			if escaped {
				c.text = d.unescape(c, &r.arena)
			}
			r.cells = append(r.cells, c)
		}
		if i < len(text) && !isLineEnd(text[i]) {
			continue
		}
		if p.length, p.ended = i, i < len(text); p.ended {
			p.length = lineEndAt(text, i)
		}
		// A lone "" is how a file of one column writes an empty value.
		p.filled = p.filled || p.fields == 1 && c.form == quoted
		return p
	}
}

// closingQuote returns the position of the quote that ends a field, or len(text).
func (d *dialect) closingQuote(text []byte, i int) (end int, escaped bool) {
	for ; i < len(text); i++ {
		switch b := text[i]; {
		case b == d.escape, b == d.quote && i+1 < len(text) && text[i+1] == d.quote:
			i, escaped = i+1, true
		case b == d.quote:
			return i, escaped
		}
	}
	return len(text), escaped
}

func (d *dialect) fieldEnd(text []byte, i int, p *parsed) (end int, escaped bool) {
	for ; i < len(text); i++ {
		switch b := text[i]; {
		case !d.special[b]:
		case b == d.escape:
			if escaped = true; i+1 < len(text) {
				p.multiline = p.multiline || isLineEnd(text[i+1])
				i = lineEndAt(text, i+1) - 1
			}
		case isLineEnd(b) || d.separatorAt(text, i):
			return i, escaped
		}
	}
	return len(text), escaped
}

// unescape drops each escape that protects a quote, separator, line end or escape.
// Any other stays, so that \N and C:\temp come through.
func (d *dialect) unescape(c cell, arena *[]byte) []byte {
	start := len(*arena)
	for i := 0; i < len(c.text); i++ {
		if b := c.text[i]; i+1 < len(c.text) {
			next := c.text[i+1]
			if b == d.escape && (d.special[next] || next == d.quote) || b == d.quote && c.form == quoted {
				i++
			}
		}
		*arena = append(*arena, c.text[i])
	}
	return (*arena)[start:]
}

// join writes cells as a line.
func (d *dialect) join(cells []cell) (line []byte) {
	for i, c := range cells {
		if i > 0 {
			line = append(line, d.separator...)
		}
		wrap := d.quote != noByte && (c.form == quoted && (len(c.text) == 0 || isPadded(c.text)) ||
			slices.ContainsFunc(c.text, func(b byte) bool { return d.special[b] || b == d.quote }))
		if wrap {
			line = append(line, d.quote)
		}
		for _, b := range c.text {
			if b == d.quote || b == d.escape {
				line = append(line, b)
			} else if !wrap && d.special[b] && d.escape != noByte {
				line = append(line, d.escape)
			}
			line = append(line, b)
		}
		if wrap {
			line = append(line, d.quote)
		}
	}
	return append(line, '\n')
}

// lastBoundary guesses where the last whole record of a stretch of text ends, or returns 0.
func (d *dialect) lastBoundary(text []byte) int {
	for {
		end := afterLastLine(text)
		open := d.openQuote(text[:end])
		if open < 0 {
			return end
		}
		text = text[:open+1]
	}
}

// openQuote guesses whether text, which ends with a line end, ends inside quotes, and
// if so returns a position no later than the opening quote, else -1. It counts back
// to a quote whose neighbours show which way it faces.
func (d *dialect) openQuote(text []byte) int {
	isEdge := func(b byte) bool { return isLineEnd(b) || bytes.IndexByte(d.separator, b) >= 0 }
	odd := false
	for i := len(text); ; odd = !odd {
		if i = bytes.LastIndexByte(text[:i], d.quote); i < 1 {
			return -1
		}
		before, after := text[i-1], text[i+1]
		if before == d.quote || after == d.quote || before == d.escape || isEdge(before) == isEdge(after) {
			continue
		}
		if isEdge(before) != odd {
			return i
		}
		return -1
	}
}
