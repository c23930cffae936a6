package report

import (
	"fmt"
	"slices"
)

// The measures of the flow's drawing.
const (
	boxWidth, boxHeight = 240, 46
	gapWidth, gapHeight = 110, 10
)

// flow draws sources on the left and each table right of those that it looks up. Every
// table has a row to itself, along which its lines can run without crossing a box.
type flow struct {
	Width, Height int
	Boxes         []*box
	Lines         []line
}

type box struct {
	Name, Note, Class string
	column, row       int
}

type line struct{ Class, Path, Tip string }

func (b *box) X() int      { return b.column * (boxWidth + gapWidth) }
func (b *box) Y() int      { return b.row * (boxHeight + gapHeight) }
func (b *box) Width() int  { return boxWidth }
func (b *box) Height() int { return boxHeight }

func layOutFlow(d *Data) (f flow) {
	sources, tables := map[string]*box{}, map[string]*box{}
	for row, t := range d.Tables {
		b := &box{Name: t.Name, Note: string(t.Kind), Class: string(t.Kind), column: 1, row: row}
		for _, name := range t.Lookups {
			b.column = max(b.column, tables[name].column+1)
		}
		tables[t.Name], f.Boxes = b, append(f.Boxes, b)
	}
	// A source sits beside the first table that it feeds, or in the next free row.
	taken := map[int]bool{}
	for _, s := range d.Sources {
		row := slices.IndexFunc(d.Tables, func(t Table) bool { return slices.Contains(t.Sources, s.Name) })
		if row < 0 {
			row = len(d.Tables)
		}
		for taken[row] {
			row++
		}
		b := &box{Name: s.Name, Note: s.Files, Class: "source", row: row}
		taken[row], sources[s.Name], f.Boxes = true, b, append(f.Boxes, b)
	}
	for _, t := range d.Tables {
		to := tables[t.Name]
		for _, name := range t.Sources {
			f.connect(sources[name], to, "feeds")
		}
		for _, name := range t.Joins {
			f.connect(sources[name], to, "lookup")
		}
		for _, name := range t.Lookups {
			f.connect(tables[name], to, "lookup")
		}
	}
	for _, b := range f.Boxes {
		f.Width, f.Height = max(f.Width, b.X()+boxWidth), max(f.Height, b.Y()+boxHeight)
	}
	return f
}

// connect draws a line that changes rows in the last gap on its way. One from a source
// does so in the first, as the source's row may be a table's too.
func (f *flow) connect(from, to *box, class string) {
	y1, y2, tip := from.Y()+boxHeight/2, to.Y()+boxHeight/2, from.Name+" feeds "+to.Name
	if class == "lookup" {
		const apart = boxHeight / 4 // from the line that feeds the table
		tip = to.Name + " looks up " + from.Name
		if y2 -= apart; from.row > to.row {
			y2 += 2 * apart
		}
	}
	turn := to.column - 1
	if from.column == 0 {
		turn = 0
	}
	const straightEnd = 14 // room for the arrowhead
	x1 := turn*(boxWidth+gapWidth) + boxWidth
	x2 := x1 + gapWidth - straightEnd
	path := fmt.Sprintf("M%d %dH%dC%d %[2]d %[4]d %[5]d %[6]d %[5]dH%[7]d", from.X()+boxWidth, y1, x1, (x1+x2)/2, y2, x2, to.X())
	f.Lines = append(f.Lines, line{class, path, tip})
}
