package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// percent is a length as a share of its drawing, so that a chart fits any width while
// its text keeps its size.
type percent float64

func (p percent) String() string { return humanize.FtoaWithDigits(float64(p), 3) + "%" }

func share(part, whole int64) percent { return 100 * percent(part) / percent(whole) }

// series is one colour of a chart. Its name is also its class in the style sheet.
type series struct {
	Name  string
	value func(night) int64
}

// chart has a stacked bar for each night.
type chart struct {
	Title, Unit   string
	Series        []series
	Bars          []bar
	Levels, Dates []tick
	Cut           bool // some bar is taller than the scale
}

type bar struct {
	X, Width percent
	Tip      string
	Pieces   []piece
	Cut      bool
}

type piece struct {
	Series    string
	Y, Height percent
}

type tick struct {
	At    percent
	Label string
}

func drawChart(title, unit string, nights []night, all []series) chart {
	c := chart{Title: title, Unit: unit, Series: all}
	totals := make([]int64, len(nights))
	for i, n := range nights {
		for _, s := range all {
			totals[i] += s.value(n)
		}
	}
	top, step := scale(tallestOrdinary(totals))
	for level := int64(0); level <= top; level += step {
		c.Levels = append(c.Levels, tick{100 - share(level, top), strings.ReplaceAll(humanize.SIWithDigits(float64(level), 1, ""), " ", "")})
	}
	const mostDates, widestBar = 6, 9
	slot, stride := share(1, int64(len(nights))), (len(nights)+mostDates-1)/mostDates
	width := min(slot*0.8, widestBar)
	if len(nights) > 120 {
		width = slot * 1.05 // gaps thinner than a pixel would shimmer
	}
	for i, n := range nights {
		middle, date := slot*(percent(i)+0.5), n.Date.Format(time.DateOnly)
		if i%stride == stride/2 {
			c.Dates = append(c.Dates, tick{middle, date})
		}
		b, y := bar{X: middle - width/2, Width: width, Tip: date, Cut: totals[i] > top}, percent(100)
		for _, s := range all {
			value := s.value(n)
			b.Tip += fmt.Sprintf("\n%s %s", humanize.Comma(value), s.Name)
			if value > 0 {
				height := share(value, max(top, totals[i]))
				y -= height
				b.Pieces = append(b.Pieces, piece{s.Name, max(y, 0), height})
			}
		}
		c.Bars, c.Cut = append(c.Bars, b), c.Cut || b.Cut
	}
	return c
}

// tallestOrdinary passes over the few totals that dwarf the rest, as a first load does,
// which would flatten every other night.
func tallestOrdinary(totals []int64) int64 {
	const dwarfs = 8
	sorted := slices.Sorted(slices.Values(totals))
	slices.Reverse(sorted)
	for i := min(1+len(sorted)/50, len(sorted)-2); i > 0; i-- {
		if sorted[i] > 0 && sorted[i-1] > dwarfs*sorted[i] {
			return sorted[i]
		}
	}
	return sorted[0]
}

// scale returns a round top for an axis that reaches a value, and the step between its lines.
func scale(value int64) (top, step int64) {
	const mostSteps = 5
	for power := int64(1); ; power *= 10 {
		for _, digit := range []int64{1, 2, 5} {
			if step = digit * power; step*mostSteps >= value {
				return max(1, (value+step-1)/step) * step, step
			}
		}
	}
}
