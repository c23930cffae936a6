package scan

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var commas = Marks{Separator: ',', Quote: '"', LineEnd: '\n', Other: '\r'}

// checkFields compares Fields with its plain twin, and with a loop over the bytes.
func checkFields(t *testing.T, content string) {
	text := append(make([]byte, 0, len(content)+Slack), content...)
	ends, rare := make([]uint32, len(text)+Slack), make([]uint64, len(text)/64+1)
	twinEnds, twinRare := slices.Clone(ends), slices.Clone(rare)
	var twin Summary
	got := Fields(text, commas, ends, rare)
	fieldsGo(text[:(len(text)+63)&^63], commas, twinEnds, twinRare, &twin)

	var want []uint32
	inside := false
	for i, b := range text {
		if inside = inside != (b == '"'); !inside && (b == ',' || b == '\n') {
			want = append(want, uint32(i))
		}
	}
	if got != twin || !slices.Equal(rare, twinRare) || !slices.Equal(ends[:got.Fields], want) || !slices.Equal(twinEnds[:twin.Fields], want) {
		t.Fatalf("%q: got %+v at %v, the twin %+v, want ends %v", content, got, ends[:got.Fields], twin, want)
	}
	if ValidUTF8(text) != utf8.Valid(text) {
		t.Fatalf("%q: ValidUTF8 is %t", content, ValidUTF8(text))
	}
}

func TestRandomText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{",", ",,,,,,,,", `"`, "\n", "\r", "abc", "é", "€", "😀", "\U0010ffff", "\ud7ff"}
	for range 50_000 {
		var text []byte
		for range random.IntN(80) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		if len(text) > 0 && random.IntN(2) == 0 {
			text[random.IntN(len(text))] = byte(random.Uint32())
		}
		checkFields(t, string(text))
	}
}

func TestStrayQuotesAtEveryOffset(t *testing.T) {
	for row, stray := range map[string]bool{`"a""b",""`: false, `a"b"`: true, `"a"b`: true, ` "a"`: true, `"a`: true} {
		for offset := range 130 {
			text := slices.Grow([]byte(strings.Repeat(",", offset)+row+"\n"), Slack)
			if s := Fields(text, commas, make([]uint32, 256), make([]uint64, 4)); (s.Stray != 0) != stray {
				t.Errorf("%s at %d: stray is %t", row, offset, !stray)
			}
		}
	}
}

func FuzzFields(f *testing.F) {
	f.Add(strings.Repeat("a,\"b\"\"\n€\"\r\n", 12))
	f.Fuzz(checkFields)
}
