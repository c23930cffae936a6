// Package markup cuts XML into tokens without copying it. Unlike encoding/xml it can
// start at any tag, which lets the chunks of one document be read in parallel. It
// drops namespace prefixes and never expands a document's own entities.
package markup

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// Kind is the kind of a token.
type Kind uint8

// The kinds of token.
const (
	Text      Kind = iota // characters, with entities still to be decoded
	CData                 // characters that stand for themselves
	Start                 // a start tag
	End                   // an end tag; one also follows a tag such as <a/>
	Other                 // a comment, processing instruction or DOCTYPE
	Malformed             // a < that starts no tag
)

// Scanner reads the tokens of Source from At on.
type Scanner struct {
	Source []byte
	At     int // where the next token starts

	Kind    Kind
	Name    []byte // of a tag
	Content []byte // the characters, or a start tag's attributes
	Empty   bool   // the start tag also ends its element
}

var endsName = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, '>': true, '/': true, ':': true, '<': true, '=': true}

// IsSpace reports whether b is white space to XML.
func IsSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\t' || b == '\r' }

// Next moves to the next token, or returns false if Source does not hold all of one.
func (s *Scanner) Next() bool {
	if s.Empty {
		s.Kind, s.Empty = End, false
		return true
	}
	rest := s.Source[s.At:]
	switch {
	case len(rest) < 2:
		return false
	case rest[0] != '<':
		n := bytes.IndexByte(rest, '<')
		if n < 0 {
			return false
		}
		s.Kind, s.Content, s.At = Text, rest[:n], s.At+n
		return true
	case rest[1] == '!' || rest[1] == '?':
		return s.declaration(rest)
	}
	i := 1
	if s.Kind = Start; rest[1] == '/' {
		s.Kind, i = End, 2
	}
	s.Name, i = name(rest, i)
	attributes := i
	for ; i < len(rest) && rest[i] != '>' && rest[i] != '<' && len(s.Name) > 0; i++ {
		if quote := rest[i]; quote == '"' || quote == '\'' {
			for i++; i < len(rest) && rest[i] != quote; i++ {
			}
		}
	}
	if i >= len(rest) {
		return false
	}
	if len(s.Name) == 0 || rest[i] == '<' {
		s.Kind, s.At = Malformed, s.At+1
		return true
	}
	s.Content, s.At = rest[attributes:i], s.At+i+1
	if s.Empty = s.Kind == Start && rest[i-1] == '/'; s.Empty {
		s.Content = rest[attributes : i-1]
	}
	return true
}

// name returns the name at text[i], less its prefix, and where it ends.
func name(text []byte, i int) (local []byte, end int) {
	start := i
	for ; i < len(text); i++ {
		if endsName[text[i]] {
			if text[i] != ':' {
				break
			}
			start = i + 1
		}
	}
	return text[start:i], i
}

func (s *Scanner) declaration(rest []byte) bool {
	for _, d := range [...]struct {
		open, close string
		kind        Kind
	}{{"<![CDATA[", "]]>", CData}, {"<!--", "-->", Other}, {"<?", "?>", Other}} {
		if body, ok := bytes.CutPrefix(rest, []byte(d.open)); ok {
			n := bytes.Index(body, []byte(d.close))
			if n >= 0 {
				s.Kind, s.Content, s.At = d.kind, body[:n], s.At+len(d.open)+n+len(d.close)
			}
			return n >= 0
		}
	}
	depth, quote := 0, byte(0)
	for i, b := range rest {
		switch {
		case quote != 0:
			if b == quote {
				quote = 0
			}
		case b == '"' || b == '\'':
			quote = b
		case b == '<':
			depth++
		case b == '>':
			if depth--; depth == 0 {
				s.Kind, s.At = Other, s.At+i+1
				return true
			}
		}
	}
	return false
}

// Attribute is one attribute of a start tag, with its value still to be decoded.
type Attribute struct {
	Name, Value []byte
	Namespace   bool // it declares one
}

// NextAttribute takes the first attribute off the current start tag. If it returns
// false and leaves Content not empty, the tag is malformed.
func (s *Scanner) NextAttribute(a *Attribute) bool {
	text := skipSpace(s.Content)
	s.Content = text
	var i int
	a.Name, i = name(text, 0)
	a.Namespace = i >= 5 && string(text[:5]) == "xmlns" && (i == 5 || text[5] == ':')
	if text = skipSpace(text[i:]); len(a.Name) == 0 || len(text) == 0 || text[0] != '=' {
		return false
	}
	if text = skipSpace(text[1:]); len(text) == 0 || text[0] != '"' && text[0] != '\'' {
		return false
	}
	for i = 1; i < len(text); i++ {
		if text[i] == text[0] {
			a.Value, s.Content = text[1:i], text[i+1:]
			return true
		}
	}
	return false
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && IsSpace(text[0]) {
		text = text[1:]
	}
	return text
}

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}

// Decode appends the characters of a Text or CData token or an attribute's value,
// with every line end as LF.
func Decode(dst, text []byte, kind Kind) ([]byte, error) {
	for {
		i := 0
		for i < len(text) && text[i] != '\r' && (text[i] != '&' || kind == CData) {
			i++
		}
		if dst = append(dst, text[:i]...); i == len(text) {
			return dst, nil
		}
		if text[i] == '\r' {
			dst, text = append(dst, '\n'), bytes.TrimPrefix(text[i+1:], []byte{'\n'})
			continue
		}
		entity, rest, closed := bytes.Cut(text[i+1:], []byte{';'})
		r, known := entities[string(entity)]
		if digits, ok := bytes.CutPrefix(entity, []byte{'#'}); ok {
			base := 10
			if digits, ok = bytes.CutPrefix(digits, []byte{'x'}); ok {
				base = 16
			}
			n, err := strconv.ParseUint(string(digits), base, 21)
			r, known = rune(n), err == nil && utf8.ValidRune(rune(n))
		}
		if !closed || !known {
			return dst, fmt.Errorf("%.12q is not one of XML's own entities: write & as &amp; and other characters as they are", text[i:])
		}
		dst, text = utf8.AppendRune(dst, r), rest
	}
}

// LastStart returns where the last start tag with the given name seems to begin, or 0.
func LastStart(text []byte, element string) int {
	for i := len(text); ; {
		if i = bytes.LastIndexByte(text[:i], '<'); i <= 0 {
			return 0
		}
		if found, end := name(text, i+1); end < len(text) && string(found) == element {
			return i
		}
	}
}
