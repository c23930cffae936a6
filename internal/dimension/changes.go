package dimension

import (
	"bytes"

	"github.com/parquet-go/parquet-go"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/table"
)

// The columns of a stored change, ahead of the table's own.
const (
	colKey   = iota // the member's sort key
	colMarks        // empty, or for each of the table's columns 0, markAbsent or markUnknown
	colOp           // the diff.Op, with the version's flags
	colSK
	colDurable
	colPrevious
	colFrom
	colTo
	colInserted
	colUpdated
	colDetail
	changeColumns
)

const (
	markAbsent, markUnknown   = 1, 2
	opMask                    = 15
	flagDeleted, flagInferred = 16, 32
)

// ReservedPrefix starts the names of those columns.
const ReservedPrefix = "starload."

var changeNames = [changeColumns]string{"key", "marks", "op", "sk", "durable", "previous", "from", "to", "inserted", "updated", "detail"}

func (s *Shape) changeLayout() []columnar.ParquetColumn {
	columns := make([]columnar.ParquetColumn, changeColumns)
	for i, name := range changeNames {
		columns[i] = columnar.ParquetColumn{Field: table.Field{Name: ReservedPrefix + name}, Required: true, Binary: i < colOp}
		if i >= colOp {
			columns[i].Type, columns[i].Encoding = table.Of(table.Int), &parquet.DeltaBinaryPacked
		}
	}
	return append(columns, columnar.ParquetColumns(s.Rules.Schema())...)
}

// keyedChange is a change with its member's sort key.
type keyedChange struct {
	key []byte
	diff.Change
}

const rowsAtOnce = 512

// changeBatch turns up to rowsAtOnce changes into columns.
type changeBatch struct {
	rules   *diff.Rules
	vectors []*table.Vector
	nulls   table.Row // at least one for each attribute
	rows    [table.Tile]table.Row
	marks   []byte
}

func (s *Shape) newChangeBatch() *changeBatch {
	b := &changeBatch{rules: &s.Rules, nulls: bytes.Repeat(table.Null, len(s.Rules.Columns)+64)} // with room for Unpack to read past a cell
	for _, c := range s.changeLayout() {
		b.vectors = append(b.vectors, table.NewVector(c.Type))
	}
	return b
}

// fill replaces the batch's rows, with provisional keys counted from firstKey.
func (b *changeBatch) fill(changes []keyedChange, firstKey int64) {
	for _, v := range b.vectors {
		v.Reset()
	}
	var ints [changeColumns]*[rowsAtOnce]int64
	for c := colOp; c < changeColumns; c++ {
		b.vectors[c].Ints = table.Resize(b.vectors[c].Ints, rowsAtOnce)[:len(changes)]
		ints[c] = (*[rowsAtOnce]int64)(b.vectors[c].Ints[:rowsAtOnce])
	}
	for i := range changes {
		c := &changes[i]
		op := int64(c.Op)
		if c.Deleted {
			op |= flagDeleted
		}
		if c.Inferred {
			op |= flagInferred
		}
		ints[colOp][i], ints[colSK][i], ints[colDurable][i], ints[colPrevious][i] = op, resolve(c.SK, firstKey), resolve(c.Durable, firstKey), resolve(c.Previous, firstKey)
		ints[colFrom][i], ints[colTo][i], ints[colInserted][i], ints[colUpdated][i], ints[colDetail][i] = c.From, c.To, c.Inserted, c.Updated, c.Detail
	}
	for start := 0; start < len(changes); start += table.Tile {
		b.appendValues(changes[start:min(start+table.Tile, len(changes))])
	}
}

func (b *changeBatch) appendValues(changes []keyedChange) {
	rows, marked := b.rows[:len(changes)], false
	for i := range changes {
		rows[i] = changes[i].Row
		b.vectors[colKey].AppendBytes(changes[i].key)
	}
	for c, v := range b.vectors[changeColumns:] {
		if c == b.rules.Count(diff.Key) {
			for i := range changes {
				if !changes[i].Op.HasValues() {
					rows[i] = b.nulls
				}
			}
		}
		marked = v.Unpack(rows) || marked
	}
	for i := range changes {
		if marked && changes[i].Op.HasValues() {
			b.appendMarks(changes[i].Row)
		}
		b.vectors[colMarks].EndValue()
	}
}

func (b *changeBatch) appendMarks(row table.Row) {
	b.marks = b.marks[:0]
	for len(row) > 0 {
		var cell table.Cell
		var mark byte
		if cell, row = row.Next(); cell.IsAbsent() {
			mark = markAbsent
		} else if cell.IsUnknown() {
			mark = markUnknown
		}
		b.marks = append(b.marks, mark)
	}
	v := b.vectors[colMarks]
	v.Bytes = append(v.Bytes, bytes.TrimRight(b.marks, "\x00")...)
}

// renderer turns stored changes into the columns that users see.
type renderer struct {
	shape   *Shape
	scratch []*table.Vector
	out     []*table.Vector
}

// render returns the given places of the changes. With source, the keys and start are
// those of the version that a Repeat copies. It appends to what the last call of reset left.
func (r *renderer) render(changes []*table.Vector, places []int, source bool) []*table.Vector {
	for _, place := range places {
		if place >= metaColumns {
			r.out = append(r.out, changes[changeColumns+place-metaColumns])
			continue
		}
		for len(r.scratch) <= len(r.out) {
			r.scratch = append(r.scratch, &table.Vector{})
		}
		v := r.scratch[len(r.out)]
		v.Type = r.shape.field(place).Type
		r.renderMeta(v, changes, place, source)
		r.out = append(r.out, v)
	}
	return r.out
}

func (r *renderer) reset() *renderer {
	r.out = r.out[:0]
	return r
}

var storedAs = [metaColumns]int{colSK, colDurable, colPrevious, colFrom, colTo, colTo, colOp, colOp, colInserted, colUpdated}

func (r *renderer) renderMeta(v *table.Vector, changes []*table.Vector, place int, source bool) {
	s, column := r.shape, storedAs[place]
	if source && place == SK {
		column = colPrevious
	} else if source && place == ValidFrom {
		column = colDetail
	}
	v.Ints, v.Nulls = append(v.Ints[:0], changes[column].Ints...), v.Nulls[:0]
	switch place {
	case ValidFrom:
		for i := 0; s.Rules.Days && i < len(v.Ints); i++ {
			v.Ints[i] = s.inGrain(v.Ints[i])
		}
	case ValidTo:
		for i, to := range v.Ints {
			switch {
			case to != diff.Open:
				v.Ints[i] = s.inGrain(to - s.tick())
			case s.OpenEnd != nil:
				v.Ints[i] = s.inGrain(*s.OpenEnd)
			default:
				v.Ints[i] = 0
				v.MarkNull(i)
			}
		}
	case IsCurrent:
		for i, to := range v.Ints {
			if v.Ints[i] = 0; to == diff.Open {
				v.Ints[i] = 1
			}
		}
	case IsDeleted:
		for i := range v.Ints {
			v.Ints[i] = v.Ints[i] / flagDeleted & 1
		}
	case IsInferred:
		for i := range v.Ints {
			v.Ints[i] = v.Ints[i] / flagInferred & 1
		}
	}
}
