package filediff

import (
	"fmt"
	"slices"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// column is a column of either file, or of both.
type column struct {
	table.Field        // its type is the one in which values are compared
	at          [2]int // in each side's schema, or -1
}

// layout orders the columns: the key, those that both files have, and then the others.
type layout struct {
	columns      []column
	keys, shared int // shared counts the key too
}

// matchColumns pairs names that are the same, and then those that differ only in case,
// spaces or punctuation.
func matchColumns(old, next table.Schema) (columns []column) {
	for i, f := range next {
		columns = append(columns, column{f, [2]int{-1, i}})
	}
	taken := make([]bool, len(old))
	for _, spell := range []func(string) string{func(name string) string { return name }, reader.Fold} {
		free := map[string]int{}
		for i, c := range slices.Backward(columns) {
			if c.at[before] < 0 {
				free[spell(c.Name)] = i
			}
		}
		for i, f := range old {
			if j, ok := free[spell(f.Name)]; ok && !taken[i] {
				delete(free, spell(f.Name))
				c := &columns[j]
				if c.at[before], taken[i] = i, true; c.Type.Kind == table.Text || f.Type.Holds(c.Type) {
					c.Type = f.Type
				}
			}
		}
	}
	for i, f := range old {
		if !taken[i] {
			columns = append(columns, column{f, [2]int{i, -1}})
		}
	}
	return columns
}

func find(columns []column, name string) int {
	if i := slices.IndexFunc(columns, func(c column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c column) bool { return reader.Fold(c.Name) == reader.Fold(name) })
}

func (c *comparison) arrange() error {
	rest := matchColumns(c.sides[before].schema, c.sides[after].schema)
	lacks := func(s int, option, name string) error {
		return fmt.Errorf("%s %s: %s has no such column. It has %.60q", option, name, c.sides[s].Path, c.sides[s].schema.Names())
	}
	for name, t := range c.Types {
		i := find(rest, name)
		if i < 0 {
			return lacks(after, "--type", name)
		}
		rest[i].Type = t
	}
	c.columns = nil
	for _, name := range c.Key {
		i := find(rest, name)
		switch {
		case i < 0 && find(c.columns, name) >= 0:
			continue
		case i < 0 || rest[i].at[before] < 0:
			return lacks(before, "--key", name)
		case rest[i].at[after] < 0:
			return lacks(after, "--key", name)
		}
		c.columns = append(c.columns, rest[i])
		rest = slices.Delete(rest, i, i+1)
	}
	for _, name := range c.Ignore {
		if i := find(rest, name); i >= 0 {
			rest = slices.Delete(rest, i, i+1)
		} else if find(c.columns, name) >= 0 {
			return fmt.Errorf("--ignore %s: it is part of the key", name)
		} else {
			return lacks(after, "--ignore", name)
		}
	}
	c.keys = len(c.columns)
	var lone []column
	for _, col := range rest {
		if min(col.at[before], col.at[after]) >= 0 {
			c.columns = append(c.columns, col)
		} else {
			lone = append(lone, col)
		}
	}
	c.shared, c.columns = len(c.columns), append(c.columns, lone...)
	return nil
}

// only names the columns that the other side lacks.
func (l *layout) only(side int) []string {
	names := []string{}
	for _, c := range l.columns[l.shared:] {
		if c.at[side] >= 0 {
			names = append(names, c.Name)
		}
	}
	return names
}
