package reader

import "slices"

// thinner makes a grid of some rows of an index's grid.
type thinner struct {
	rows    []int32
	ends    []uint32
	doubled []int32
	grid    grid
}

func (t *thinner) thin(all *grid) *grid {
	// A file that has changed since the rows were chosen may have fewer.
	count, _ := slices.BinarySearch(t.rows, int32(len(all.lines)))
	rows, width, g := t.rows[:count], len(all.columns), &t.grid
	*g = grid{lines: g.lines[:0], columns: g.columns[:0], thinned: true, text: func(i int) []byte { return all.text(int(rows[i])) }}
	t.ends, t.doubled = t.ends[:0], t.doubled[:0]
	for _, row := range rows {
		t.ends, g.lines = append(t.ends, all.columns[0].ends[int(row)*width:][:width+1]...), append(g.lines, all.lines[row])
	}
	for field, c := range all.columns {
		first := len(t.doubled)
		for _, row := range c.doubled {
			if i, wanted := slices.BinarySearch(rows, row); wanted {
				t.doubled = append(t.doubled, int32(i))
			}
		}
		c.ends, c.stride, c.doubled = t.ends[min(field, len(t.ends)):], width+1, t.doubled[first:]
		g.columns = append(g.columns, c)
	}
	return g
}
