package scan

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestNumbersAgainstAPattern(t *testing.T) {
	random, patterns := rand.New(rand.NewPCG(1, 2)), []*regexp.Regexp{regexp.MustCompile(`^(0|[1-9]\d*)$`)}
	for scale := 1; scale < 8; scale++ {
		patterns = append(patterns, regexp.MustCompile(fmt.Sprintf(`^(0|[1-9]\d*),\d{%d}$`, scale)))
	}
	for range 20_000 {
		scale, cut := random.IntN(8), random.IntN(2)
		precision := scale + random.IntN(10)
		pattern := patterns[scale]
		c := Column{Ends: []uint32{math.MaxUint32}, Stride: 1, Cut: uint32(cut)}
		var want []int64
		for row, fits := 0, true; row < 11; row++ {
			cell := []byte(strconv.FormatInt(random.Int64N(int64(math.Pow10(1+random.IntN(max(1, 8-scale))))), 10))
			if scale > 0 {
				cell = fmt.Appendf(cell, ",%0*d", scale, random.Int64N(int64(math.Pow10(scale))))
			}
			if random.IntN(12) == 0 {
				cell[random.IntN(len(cell))] = "0,.-/: \"\xb0\xff"[random.IntN(10)]
				cell = cell[:len(cell)-random.IntN(2)]
			}
			whole, _, _ := bytes.Cut(cell, []byte(","))
			if fits = fits && len(cell) <= 8 && pattern.Match(cell) && len(whole) <= precision-scale; fits {
				n, _ := strconv.ParseInt(strings.Replace(string(cell), ",", "", 1), 10, 64)
				want = append(want, n)
			}
			c.Text = append(append(c.Text, cell...), "\r\n"[1-cut:]...)
			c.Ends = append(c.Ends, uint32(len(c.Text)-1))
		}
		c.Text = append(c.Text, make([]byte, Slack)...)
		for name, read := range map[string]func(Column, *NumberShape, []int64) int{"Numbers": Numbers, "plain Go": numbersGo} {
			got := make([]int64, 11)
			if got = got[:read(c, NewNumberShape(precision, scale, ','), got)]; !slices.Equal(got, want) {
				t.Fatalf("%s of %q as (%d,%d): got %v, want %v", name, c.Text, precision, scale, got, want)
			}
		}
	}
}
