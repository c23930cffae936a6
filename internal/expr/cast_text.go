package expr

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// appendText spells row i as a cast to text does.
func (f *frame) appendText(dst []byte, i int) []byte {
	switch f.Type.Kind {
	case table.Bool:
		return append(dst, [2]string{"False", "True"}[f.int(i)]...)
	case table.Decimal:
		if x, ok := f.small(i); ok { // spelled without math/big, even in a wide type
			narrow := table.Vector{Type: f.Type, Ints: []int64{x}}
			return narrow.AppendText(dst, 0)
		}
	}
	return f.AppendText(dst, i&f.rowMask)
}

func toText(x *node, to target) *node {
	return apply(to.Type, func(f *frame) {
		var encoder *encoding.Encoder
		f.evalArgs()
		f.fillBytes(func(f *frame, i int) {
			start := len(f.Bytes)
			f.Bytes = f.args[0].appendText(f.Bytes, i)
			text := f.Bytes[start:]
			size := len(text)
			switch {
			case isASCII(text):
			case to.encoding == nil:
				size = 0
				for _, r := range view(text) {
					size += utf16.RuneLen(r)
				}
			default:
				if encoder == nil {
					encoder = to.encoding.NewEncoder()
				}
				// No code page takes more than twice the bytes of UTF-8.
				f.scratch.text = table.Resize(f.scratch.text, 2*len(text))
				var err error
				if size, _, err = encoder.Transform(f.scratch.text, text, true); err != nil {
					f.fail(i, "%s has a character that code page %d lacks: cast to DT_WSTR", f.args[0].show(i), to.codePage)
				}
			}
			if to.Length > 0 && size > to.Length {
				f.fail(i, "%s needs a length of %d, more than %s has: raise the length, or cut the text with LEFT", f.args[0].show(i), size, to.name)
			}
		})
	}, x)
}

func isASCII(text []byte) bool {
	var all byte
	for _, b := range text {
		all |= b
	}
	return all < utf8.RuneSelf
}

// fromText reads text as the target's kind of value. A date may come with a time.
func fromText(x *node, to target) *node {
	t := to.Type
	if t.Kind == table.Date {
		t = timestampType
	}
	parse := func(f *frame, i int) *table.Vector {
		s := &f.scratch
		s.value.Type = t
		s.value.Reset()
		text, advice := view(f.args[0].bytes(i)), ""
		if hasDate(t) {
			if s.text = appendYearFirst(s.text[:0], text); len(s.text) > 0 {
				text, advice = view(s.text), " (a cast takes the month first)"
			}
		}
		if err := reader.ParseValue(text, &s.value); err != nil {
			cause, _, _ := strings.Cut(err.Error(), ": ") // the rest names options of a source
			f.fail(i, "cannot cast %s to %s%s: %s; test the text first with ? :, or give the source column a type", f.args[0].show(i), to.name, advice, shorten(cause, 200))
			s.value.Reset()
			s.value.AppendNull()
		}
		if s.value.IsNull(0) {
			f.null(i)
		}
		return &s.value
	}
	if t.IsBytes() {
		return apply(t, mapBytes(func(f *frame, i int) { f.Bytes = append(f.Bytes, parse(f, i).At(0)...) }), x)
	}
	return apply(t, mapInts(func(f *frame, i int) int64 { return parse(f, i).Ints[0] }), x)
}

// appendYearFirst respells 8/1/2003 or 8-1-2003 as 2003-08-01, keeping any time, and
// appends nothing for other text. It does so for 31/1/2003 too, which then fails: a
// day-first column must not load with only its early days swapped.
func appendYearFirst(dst []byte, text string) []byte {
	text = strings.TrimLeft(text, " ")
	digits := func() string {
		end := 0
		for end < len(text) && text[end]-'0' <= 9 {
			end++
		}
		field := text[:end]
		text = text[end:]
		return field
	}
	var fields [2]string
	for i := range fields {
		fields[i] = digits()
		if len(fields[i]) == 0 || len(fields[i]) > 2 || text == "" || text[0] != '/' && text[0] != '-' {
			return dst
		}
		text = text[1:]
	}
	year := digits()
	if len(year) != 4 {
		return dst
	}
	dst = append(dst, year...)
	for _, field := range fields {
		dst = append(append(dst, "-0"[:3-len(field)]...), field...)
	}
	return append(dst, text...)
}
