package expr

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/starload/starload/table"
)

// concatenation joins a whole chain of + in one step, so no part is copied twice.
func concatenation(a, b *node) *node {
	need(a.typ.Kind == table.Text, a, "joining with +", aText)
	need(b.typ.Kind == table.Text, b, "joining with +", aText)
	parts := []*node{a, b}
	if a.joins {
		parts = append(slices.Clip(a.args), b)
	}
	n := apply(textType, mapBytes(func(f *frame, i int) {
		start := len(f.Bytes)
		for _, part := range f.args {
			b := part.bytes(i)
			if !f.fits(i, int64(len(f.Bytes)-start+len(b))) {
				return
			}
			f.Bytes = append(f.Bytes, b...)
		}
	}), parts...)
	n.joins = true
	return n
}

// fits fails row i if a text result of that size is over the limit.
func (f *frame) fits(i int, size int64) bool {
	if size > maxText {
		f.textTooLarge(i)
	}
	return size <= maxText
}

func (f *frame) textTooLarge(i int) {
	f.fail(i, "the result is longer than %d MiB, the limit for one text", maxText>>20)
}

// skipCharacters returns the offset after n characters, or the end.
func skipCharacters(s []byte, n int) int {
	for offset, b := range s {
		if utf8.RuneStart(b) {
			if n <= 0 {
				return offset
			}
			n--
		}
	}
	return len(s)
}

func length(f *frame, i int) int64 { return int64(utf8.RuneCountInString(view(f.args[0].bytes(i)))) }

func left(f *frame, i int) {
	s := f.args[0].bytes(i)
	f.Bytes = append(f.Bytes, s[:skipCharacters(s, f.atLeast(i, 1, 0, "length"))]...)
}

func right(f *frame, i int) {
	s := f.args[0].bytes(i)
	f.Bytes = append(f.Bytes, s[skipCharacters(s, int(length(f, i))-f.atLeast(i, 1, 0, "length")):]...)
}

func substring(f *frame, i int) {
	s := f.args[0].bytes(i)
	s = s[skipCharacters(s, f.atLeast(i, 1, 1, "start")-1):]
	f.Bytes = append(f.Bytes, s[:skipCharacters(s, f.atLeast(i, 2, 0, "length"))]...)
}

func trim(cut func(s, characters string) string) kernel {
	return mapBytes(func(f *frame, i int) { f.Bytes = append(f.Bytes, cut(view(f.args[0].bytes(i)), " ")...) })
}

// changeCase maps the ASCII letters from first on directly, and others through change.
func changeCase(first rune, change func(rune) rune) kernel {
	return mapBytes(func(f *frame, i int) {
		out := f.Bytes
		for _, r := range view(f.args[0].bytes(i)) {
			switch {
			case r >= utf8.RuneSelf:
				r = change(r)
			case uint32(r-first) < 26:
				r ^= 'a' - 'A'
			}
			out = utf8.AppendRune(out, r)
		}
		f.Bytes = out
	})
}

func reverse(f *frame, i int) {
	for s := f.args[0].bytes(i); len(s) > 0; {
		r, size := utf8.DecodeLastRune(s)
		f.Bytes, s = utf8.AppendRune(f.Bytes, r), s[:len(s)-size]
	}
}

func replicate(f *frame, i int) {
	s, count := f.args[0].bytes(i), f.atLeast(i, 1, 0, "count")
	if count <= 0 || !f.fits(i, int64(len(s))*int64(count)) {
		return
	}
	start := len(f.Bytes)
	f.Bytes = table.Resize(f.Bytes, start+len(s)*count)
	out := f.Bytes[start:]
	for done := copy(out, s); done < len(out); {
		done += copy(out[done:], out[:done])
	}
}

func replace(f *frame, i int) {
	s, search, replacement := f.args[0].bytes(i), f.args[1].bytes(i), f.args[2].bytes(i)
	if len(search) == 0 {
		f.fail(i, "the text to search for is empty: test it first with ? :")
		return
	}
	if growth := len(replacement) - len(search); growth > 0 && !f.fits(i, int64(len(s))+int64(growth)*int64(bytes.Count(s, search))) {
		return
	}
	for {
		before, after, found := bytes.Cut(s, search)
		if f.Bytes = append(f.Bytes, before...); !found {
			return
		}
		f.Bytes, s = append(f.Bytes, replacement...), after
	}
}

func findString(f *frame, i int) int64 {
	s, search, occurrence := f.args[0].bytes(i), f.args[1].bytes(i), f.atLeast(i, 2, 1, "occurrence")
	if occurrence < 0 || len(search) == 0 {
		return 0
	}
	at := -1
	for range occurrence {
		next := bytes.Index(s[at+1:], search)
		if next < 0 {
			return 0
		}
		at += 1 + next
	}
	return int64(utf8.RuneCountInString(view(s[:at]))) + 1
}

// nextToken returns the first token of s, empty if it has none, and what follows it.
func nextToken(s, delimiters string) (token, rest string) {
	s = strings.TrimLeft(s, delimiters)
	if end := strings.IndexAny(s, delimiters); end >= 0 {
		return s[:end], s[end:]
	}
	return s, ""
}

func nthToken(f *frame, i int) {
	token, rest, delimiters := "", view(f.args[0].bytes(i)), view(f.args[1].bytes(i))
	for range f.atLeast(i, 2, 1, "occurrence") {
		if token, rest = nextToken(rest, delimiters); token == "" {
			break
		}
	}
	f.Bytes = append(f.Bytes, token...)
}

func tokenCount(f *frame) {
	text, delimiters := f.evalArg(f.node.args[0]), f.evalArg(f.node.args[1])
	f.fillInts(func(f *frame, i int) int64 {
		if delimiters.isNull(i) && !text.isNull(i) {
			return f.null(i)
		}
		token, rest := "", view(text.bytes(i))
		for count := int64(0); ; count++ {
			if token, rest = nextToken(rest, view(delimiters.bytes(i))); token == "" {
				return count
			}
		}
	})
}

func codePoint(f *frame, i int) int64 {
	if r, size := utf8.DecodeRune(f.args[0].bytes(i)); size > 0 {
		return int64(r)
	}
	return f.null(i)
}

func hex(f *frame, i int) {
	n := f.args[0].int(i)
	if n < 0 && n >= math.MinInt32 {
		n = int64(uint32(n))
	}
	for digit := (bits.Len64(uint64(n)|1) - 1) / 4; digit >= 0; digit-- {
		f.Bytes = append(f.Bytes, "0123456789ABCDEF"[n>>(4*digit)&15])
	}
}
