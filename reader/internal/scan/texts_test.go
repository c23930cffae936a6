package scan

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTextsCopiesThePlainOnes(t *testing.T) {
	random, shape := rand.New(rand.NewPCG(1, 2)), &TextShape{}
	shape.OddLengths[0], shape.OddLengths[7], shape.OddStarts['!'] = 1, 1, 1
	for range 20_000 {
		cut := random.IntN(2)
		c, want := Column{Ends: []uint32{math.MaxUint32}, Stride: 1, Cut: uint32(cut)}, []string{}
		for row, fits := 0, true; row < 5; row++ {
			cell := make([]byte, random.IntN(ShortText+3))
			for i := range cell {
				cell[i] = "abcdefghijklmnopqrstuvwxyz! "[random.IntN(28)]
			}
			if n := len(cell); fits && n > 0 && n != 7 && n <= ShortText && cell[0] != '!' && cell[n-1] != ' ' {
				want = append(want, string(cell))
			} else {
				fits = false
			}
			quote := `"`[:random.IntN(2)]
			c.Text = append(c.Text, quote+string(cell)+quote+"\r\n"[1-cut:]...)
			c.Ends = append(c.Ends, uint32(len(c.Text)-1))
		}
		c.Text = append(c.Text, make([]byte, Slack)...)
		for name, read := range map[string]func(Column, *TextShape, byte, *byte, int32, []int32) int{"Texts": texts, "plain Go": textsGo} {
			out, ends, got := make([]byte, 3+5*ShortText), []int32{3, 0, 0, 0, 0, 0}, []string{}
			for i := range read(c, shape, '"', &out[0], 3, ends[1:]) {
				got = append(got, string(out[ends[i]:ends[i+1]]))
			}
			if strings.Join(got, "|") != strings.Join(want, "|") {
				t.Fatalf("%s of %q: got %q, want %q", name, c.Text, got, want)
			}
		}
	}
}
