package scan

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// timeColumn has a cell four times.
func timeColumn(cell string, cut int) Column {
	c := Column{Ends: []uint32{math.MaxUint32}, Stride: 1, Cut: uint32(cut)}
	for range 4 {
		c.Text = append(append(c.Text, cell...), "\r\n"[1-cut:]...)
		c.Ends = append(c.Ends, uint32(len(c.Text)-1))
	}
	c.Text = append(c.Text, make([]byte, Slack)...)
	return c
}

func TestTimesAgainstTheStandardLibrary(t *testing.T) {
	got := make([]int64, 4)
	if Times(timeColumn("2027-01-02", 0), false, got) == 0 {
		t.Skip("this build reads no times with vector instructions")
	}
	random := rand.New(rand.NewPCG(1, 2))
	check := func(cell, layout string) {
		want, err := time.Parse(layout, cell)
		fits := err == nil && want.Format(layout) == cell && want.Year() > 0 && (want.Month() != time.February || want.Day() != 29)
		number, withClock := want.UnixMicro(), layout == time.DateTime
		if !withClock {
			number = want.Unix() / 86400
		}
		if n := Times(timeColumn(cell, random.IntN(2)), withClock, got); (n == 4) != fits || fits && [4]int64(got) != [4]int64{number, number, number, number} {
			t.Fatalf("%q: read %d as %v, want %d: %v", cell, n, got, number, fits)
		}
	}
	for at := time.Date(0, 12, 1, 0, 0, 0, 0, time.UTC); at.Year() < 10000; at = at.Add(time.Duration(random.Int64N(int64(400 * time.Hour)))) {
		for _, layout := range []string{time.DateOnly, time.DateTime} {
			cell := []byte(at.Format(layout))
			check(string(cell), layout)
			cell[random.IntN(len(cell))] = "0123456789-: T/\x00\xb0"[random.IntN(17)]
			check(string(cell[:len(cell)-random.IntN(9)/8]), layout)
		}
	}
}
