package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/flow"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// madeRows wraps columns that come from no file.
func madeRows(block int, columns []*table.Vector) *dimension.Rows {
	n := columns[0].Len()
	rows := &dimension.Rows{Block: block, BlockRows: n, Index: make([]int32, n), Lines: make([]int64, n), Columns: columns}
	for i := range rows.Index {
		rows.Index[i] = int32(i)
	}
	return rows
}

func (n *night) loadCalendar(def *job.Table) error {
	const daysToBlock = 1024
	t := n.open(def.Name)
	if t.Calendar == fmt.Sprint(*def.Days) {
		return nil
	}
	first, last := def.Days[0], def.Days[1]
	result, err := t.Load(n.ctx, &dimension.Input{Time: n.time, Scan: func(visit func(int, *dimension.Rows) error) error {
		return parallel.Each(n.ctx, n.Limits.Threads, int((last-first)/daysToBlock+1), func(worker, block int) error {
			columns := table.NewVectors(job.CalendarSchema)
			start := first + int64(block)*daysToBlock
			for day := start; day <= min(last, start+daysToBlock-1); day++ {
				appendDay(columns, day)
			}
			return visit(worker, madeRows(block, columns))
		})
	}})
	if err == nil {
		t.Calendar = fmt.Sprint(*def.Days)
		n.record(def.Name, result)
	}
	return err
}

// appendDay adds a row of job.CalendarSchema. Monday is day 1 of the week.
func appendDay(columns []*table.Vector, days int64) {
	date := time.UnixMicro(days * table.MicrosPerDay).UTC()
	year, month, day := table.Civil(days)
	weekday := (int(date.Weekday())+6)%7 + 1
	isoYear, isoWeek := date.ISOWeek()
	numbers := []int{year*10000 + month*100 + day, int(days), year, (month + 2) / 3, month, day, date.YearDay(), weekday, isoYear, isoWeek}
	for i, number := range numbers {
		columns[i].AppendInt(int64(number))
	}
	rest := columns[len(numbers):]
	rest[0].AppendBytes([]byte(date.Month().String()))
	rest[1].AppendBytes([]byte(date.Weekday().String()))
	rest[2].AppendBool(weekday >= 6)
}

// infer adds placeholders for keys, whose values are the records' ranks.
func (n *night) infer(def *job.Table, keys stage.Runs) error {
	t := n.open(def.Name)
	schema := t.Shape.Rules.Schema()[:t.Shape.Rules.Count(diff.Key)]
	spans := keys.Spans(n.work.SpanSize() / 4)
	result, err := t.Load(n.ctx, &dimension.Input{Time: n.time, Infer: true, Scan: func(visit func(int, *dimension.Rows) error) error {
		return parallel.Each(n.ctx, n.Limits.Threads, len(spans), func(worker, i int) error {
			var previous []byte
			columns, m := table.NewVectors(schema), keys.NewMerger()
			err := m.Enter(spans[i])
			for ; err == nil && m.Valid; err = m.Next() {
				if !m.At(previous) {
					for k, cell := range table.Row(m.Rank).Split(nil) {
						columns[k].AppendCell(cell)
					}
					previous = append(previous[:0], m.Key...)
				}
			}
			if err != nil {
				return err
			}
			return visit(worker, madeRows(i, columns))
		})
	}})
	if err != nil {
		return err
	}
	if n.record(def.Name, result); result.Segment == nil {
		return fmt.Errorf("%s: its index and its history disagree. Run `starload verify`", def.Name)
	}
	for owner, index := range n.indexes {
		if other, ok := owner.(*job.Table); ok && other.Name == def.Name {
			if err := index.AddMembers(n.ctx, other, t.Shape, []*stage.Segment{result.Segment}, result.Segment.Rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// index returns what a lookup looks in for a drop of the given time, built once a night.
func (n *night) index(l *job.Lookup, at int64) (*flow.Index, error) {
	type sourceDrop struct {
		lookup *job.Lookup
		time   int64
	}
	var owner any = l.Dimension
	var latest []*dropFile
	if l.Source != nil {
		if latest = joinedDrop(n.drops, l.Source.Name, at); len(latest) > 0 {
			at = latest[0].Time
		}
		owner = sourceDrop{l, at}
	}
	if index := n.indexes[owner]; index != nil {
		return index, nil
	}
	index := flow.NewIndex(n.work, &n.indexMemory)
	if n.indexes[owner] = index; l.Source == nil {
		t := n.tables[l.Dimension.Name].Snapshot
		return index, index.AddMembers(n.ctx, l.Dimension, t.Shape, t.Segments(), t.MostMembers())
	}
	f := n.feeds[l.Source.Name]
	if f == nil || at != n.time {
		f = n.newFeed(l.Source, latest)
	}
	return index, index.AddRows(n.ctx, l, f.scan, f.fileOf)
}

// joinedDrop returns the files of a source that a drop of the given time is joined to: the
// latest by then or, if the source had not delivered yet that day, its first of that day.
func joinedDrop(drops []*dropFile, source string, at int64) []*dropFile {
	sameDate := filter(drops, func(d *dropFile) bool { return d.Source == source && flow.EndOfDay(d.Time) == flow.EndOfDay(at) })
	if len(sameDate) > 0 {
		at = max(at, slices.MinFunc(sameDate, byTime).Time)
	}
	return latestDrop(drops, source, at)
}

// latestDrop returns the files of a source's last drop up to a time.
func latestDrop(drops []*dropFile, source string, until int64) (files []*dropFile) {
	for _, d := range drops {
		switch {
		case d.Source != source || d.Time > until:
		case len(files) == 0 || d.Time > files[0].Time:
			files = []*dropFile{d}
		case d.Time == files[0].Time:
			files = append(files, d)
		}
	}
	return files
}
