package reader

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"

	"github.com/buger/jsonparser"
)

func openJSON(p *Part, t *text) (*layout, error) {
	if bytes.HasPrefix(bytes.TrimSpace(t.head), []byte{'['}) {
		return nil, fmt.Errorf("%s: the file is a JSON array, and JSON Lines has one object on each line: convert it, as `jq -c '.[]'` does", p.Name())
	}
	return &layout{boundary: afterLastLine}, nil
}

// jsonSplitter reads one object from each line. A nested value is a cell of JSON text.
type jsonSplitter struct {
	lineSurveyor
	keyed
}

func newJSONSplitter(b *binding) *jsonSplitter {
	return &jsonSplitter{lineSurveyor{b.part.Spec.Comment}, newKeyed(b)}
}

func (j *jsonSplitter) split(text []byte, r *record) {
	j.start(r)
	c := jsonCursor{text: text, arena: &r.arena}
	if !j.object(&c, r) {
		r.fault = fmt.Sprintf("not valid JSON at byte %d, %.20q: each line must be one whole object, with no comment and no comma at its end", c.at+1, trimLineEnd(text[c.at:]))
	}
	if r.fault != "" {
		r.cells = r.cells[:0]
	}
}

func (j *jsonSplitter) object(c *jsonCursor, r *record) bool {
	if !c.take('{') {
		return false
	}
	for first := true; !c.take('}'); first = false {
		if !first && !c.take(',') || !c.take('"') {
			return false
		}
		name, ok := c.string()
		if !ok || !c.take(':') {
			return false
		}
		value, ok := c.value()
		if !ok {
			return false
		}
		j.put(r, name, value)
	}
	c.skipSpace()
	return c.at == len(c.text)
}

type jsonCursor struct {
	text  []byte
	at    int
	arena *[]byte
}

func (c *jsonCursor) skipSpace() {
	for c.at < len(c.text) && (c.text[c.at] == ' ' || c.text[c.at] == '\t' || isLineEnd(c.text[c.at])) {
		c.at++
	}
}

func (c *jsonCursor) take(b byte) bool {
	if c.skipSpace(); c.at < len(c.text) && c.text[c.at] == b {
		c.at++
		return true
	}
	return false
}

// firstByte returns a word whose lowest bit is in the first byte of w that is b.
func firstByte(w uint64, b byte) uint64 {
	const ones = 0x0101010101010101
	w ^= ones * uint64(b)
	return (w - ones) &^ w & (ones << 7)
}

// string reads what follows an opening quote.
func (c *jsonCursor) string() (content []byte, ok bool) {
	text, escaped := c.text, false
	for i := c.at; i < len(text); i++ {
		if i+8 <= len(text) {
			w := binary.LittleEndian.Uint64(text[i:])
			i += min(bits.TrailingZeros64(firstByte(w, '"')|firstByte(w, '\\'))/8, 7)
		}
		switch text[i] {
		case '\\':
			i, escaped = i+1, true
		case '"':
			if content = text[c.at:i]; escaped {
				var buffer [128]byte
				decoded, err := jsonparser.Unescape(content, buffer[:])
				if err != nil {
					return nil, false
				}
				start := len(*c.arena)
				*c.arena = append(*c.arena, decoded...)
				content = (*c.arena)[start:]
			}
			c.at = i + 1
			return content, true
		}
	}
	return nil, false
}

func (c *jsonCursor) value() (cell, bool) {
	if c.take('"') {
		content, ok := c.string()
		return cell{content, quoted}, ok
	}
	rest := c.text[c.at:]
	if len(rest) > 0 && (rest[0] == '{' || rest[0] == '[') {
		nested := rest[:nestedLength(rest)]
		if !json.Valid(nested) {
			return cell{}, false
		}
		c.at += len(nested)
		return cell{nested, quoted}, true
	}
	n := 0
	for n < len(rest) && rest[n] != ',' && rest[n] != '}' && rest[n] > ' ' {
		n++
	}
	word := rest[:n]
	switch string(word) {
	case "null":
		word = nil
	case "true", "false", "NaN", "Infinity", "-Infinity": // Python writes the last three
	default:
		if !isJSONNumber(word) {
			return cell{}, false
		}
	}
	c.at += n
	return cell{word, native}, true
}

func isJSONNumber(word []byte) bool {
	for _, b := range word {
		if b-'0' > 9 && b != '.' && b != '-' && b != '+' && b|0x20 != 'e' {
			return false
		}
	}
	return len(word) > 0 && word[len(word)-1]-'0' <= 9
}

// nestedLength returns where the brackets that open text balance, or its length.
func nestedLength(text []byte) int {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\':
			i++
		case b == '"':
			inString = !inString
		case inString:
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}
