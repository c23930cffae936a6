package flow

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// lookupRun is one lookup of a Run. With an index in sorted runs it is joined ahead of
// each pass: a rehearsal sorts its questions by key, and the answers are sorted back by row.
type lookupRun struct {
	*job.Lookup
	index              *Index
	questions, answers *stage.Sorter
	answerRuns         stage.Runs
	mergers            []*stage.Merger
	wanted             *stage.Sorter // the keys to infer
	latest             []int64       // by worker
}

func (l *lookupRun) close() {
	for _, sorter := range []*stage.Sorter{l.questions, l.answers, l.wanted} {
		sorter.Close()
	}
}

func (l *lookupRun) rewind() {
	for i := range l.mergers {
		l.mergers[i] = l.answerRuns.NewMerger()
	}
}

func (r *Run) prepareLookups(only map[int][]int32) error {
	for i, step := range r.Flow.Steps {
		if step.Lookup == nil {
			continue
		}
		index, err := r.Index(step.Lookup)
		if err != nil {
			return err
		}
		if old := r.lookups[i]; old != nil {
			old.close()
		}
		memory := r.Files.Memory / 16
		l := &lookupRun{Lookup: step.Lookup, index: index, latest: slices.Repeat([]int64{math.MinInt64}, r.Files.Threads)}
		l.questions, l.answers, l.wanted = r.Files.NewSorter(2*memory), r.Files.NewSorter(2*memory), r.Files.NewSorter(memory)
		if r.lookups[i] = l; index.runs != nil {
			if err := r.pass(only, i, nil); err != nil {
				return err
			}
			if err := r.join(l); err != nil {
				return err
			}
		}
	}
	return nil
}

// join answers the sorted questions from the sorted index. A key that is not found gets no answer.
func (r *Run) join(l *lookupRun) error {
	questions, err := l.questions.Finish(r.ctx)
	if err != nil {
		return err
	}
	asking, looking := make([]*stage.Merger, r.Files.Threads), make([]*stage.Merger, r.Files.Threads)
	for i := range asking {
		asking[i], looking[i] = questions.NewMerger(), l.index.runs.NewMerger()
	}
	spans, knownBy := questions.Spans(4*r.Files.SpanSize()), r.knownBy(l)
	err = parallel.Each(r.ctx, r.Files.Threads, len(spans), func(worker, i int) error {
		m := asking[worker]
		err := m.Enter(spans[i])
		for ; err == nil && m.Valid; err = m.Next() {
			found, err := looking[worker].Find(m.Key)
			if timeline := diff.Timeline(looking[worker].Value); found && timeline.Known() <= knownBy {
				err = l.answers.Add(worker, m.Value[:8], nil, timeline.At(table.IntKey(m.Value[8:])))
			}
			if err != nil {
				return err
			}
		}
		return err
	})
	if l.questions.Close(); err != nil {
		return err
	}
	l.answerRuns, err = l.answers.Finish(r.ctx)
	l.mergers = make([]*stage.Merger, r.Files.Threads)
	return err
}

// knownBy returns when a member must have come to count as found. One that came after the
// drop's date does not, so that rows once rejected or unknown stay so when it is looked up again.
func (r *Run) knownBy(l *lookupRun) int64 {
	if l.Missing == "infer" {
		return math.MaxInt64
	}
	return EndOfDay(r.Time)
}

// EndOfDay returns the last instant of a time's date.
func EndOfDay(at int64) int64 {
	days, _ := table.SplitTimestamp(at)
	return (days+1)*table.MicrosPerDay - 1
}

func (r *Run) noteLatest() {
	if r.Latest == nil {
		r.Latest = map[string]int64{}
	}
	for _, l := range r.lookups {
		if latest := slices.Max(l.latest); l.Dimension != nil && latest > math.MinInt64 {
			if before, seen := r.Latest[l.Dimension.Name]; !seen || latest > before {
				r.Latest[l.Dimension.Name] = latest
			}
		}
	}
}

// inferMembers adds the missing members, dimension by dimension, each in key order.
func (r *Run) inferMembers() error {
	var dimensions []*job.Table
	wanted := map[*job.Table]stage.Runs{}
	for i := range r.Flow.Steps {
		if l := r.lookups[i]; l != nil {
			runs, err := l.wanted.Finish(r.ctx)
			if err != nil {
				return err
			}
			if len(runs) > 0 && wanted[l.Dimension] == nil {
				dimensions = append(dimensions, l.Dimension)
			}
			wanted[l.Dimension] = append(wanted[l.Dimension], runs...)
		}
	}
	for _, t := range dimensions {
		if err := r.Infer(t, wanted[t]); err != nil {
			return err
		}
	}
	return nil
}

// probe is a frame's scratch space for lookups.
type probe struct {
	converted []table.Vector
	columns   []*table.Vector
	results   []*table.Vector // by column of the flow
	keys      table.Vector    // sort keys; empty for a NULL
	times     [table.Tile]int64
	answers   [table.Tile]table.Row // nil for a key that is not found
	cursors   [table.Tile]table.Row
	arena     table.Arena
	value     table.Row
}

// keyColumns returns the lookup's key in the types of the key that it looks for.
func (f *frame) keyColumns(l *lookupRun) []*table.Vector {
	p := &f.probe
	p.converted, p.columns = table.Resize(p.converted, len(l.Key)), p.columns[:0]
	for k, column := range l.Key {
		v, want := f.columns[column], l.Rules.Columns[k].Type
		if converted := &p.converted[k]; v.Type != want && want.Kind != table.Text {
			if converted.Type = want; want.Holds(v.Type) {
				converted.Widen(v)
			} else {
				dayKeys(converted, v)
			}
			v = converted
		}
		p.columns = append(p.columns, v)
	}
	return p.columns
}

// dayKeys turns dates or timestamps into a calendar's yyyymmdd.
func dayKeys(into, moments *table.Vector) {
	into.Reset()
	for i := range moments.Ints {
		if moments.IsNull(i) {
			into.AppendNull()
			continue
		}
		days, _ := table.SplitTimestamp(moments.Timestamp(i))
		year, month, day := table.Civil(days)
		into.AppendInt(int64(year*10000 + month*100 + day))
	}
}

// lookup runs the lookup of a step or, when asking, only notes its questions.
func (f *frame) lookup(step int, asking bool) {
	l, makes, p := f.lookups[step], f.Flow.Steps[step].Makes, &f.probe
	f.checkKeyLength(l.Key)
	f.sweep()
	keys := f.keyColumns(l)
	for _, made := range makes {
		p.results[made].Reset()
	}
	var waiting []int32
	for start := 0; start < len(f.index) && f.err == nil; start += table.Tile {
		n := min(table.Tile, len(f.index)-start)
		if f.question(l, keys, start, n); asking {
			f.ask(l, start, n)
			continue
		}
		f.answer(l, start, n)
		for i, answer := range p.answers[:n] {
			if answer == nil {
				if p.answers[i] = l.index.missing; len(p.keys.At(i)) > 0 && !f.isDelete(start+i) && f.miss(step, keys, start+i, p.keys.At(i)) {
					waiting = append(waiting, f.index[start+i])
				}
			}
		}
		for r, made := range makes {
			cursors := p.answers[:n]
			if len(makes) > 1 || l.Returns[r] > 0 {
				cursors = p.cursors[:n]
				for i, answer := range p.answers[:n] {
					_, cursors[i] = answer.Cut(l.Returns[r])
				}
			}
			p.results[made].Unpack(cursors)
		}
	}
	for _, made := range makes {
		f.columns[made] = p.results[made]
	}
	if len(waiting) > 0 {
		f.waiting[f.worker] = append(f.waiting[f.worker], blockRows{f.block.Seq, waiting})
	}
}

// question works out the keys and times of a tile.
func (f *frame) question(l *lookupRun, keys []*table.Vector, start, n int) {
	p, latest, times := &f.probe, l.latest[f.worker], f.probe.times[:n]
	l.Rules.SortKeys(&p.keys, keys, start, n)
	if l.At >= 0 && f.columns[l.At].Type.Kind == table.Timestamp && len(f.columns[l.At].Nulls) == 0 {
		copy(times, f.columns[l.At].Ints[start:])
	} else {
		for i := range times {
			if times[i] = f.Time; l.At >= 0 && !f.columns[l.At].IsNull(start+i) {
				times[i] = f.columns[l.At].Timestamp(start + i)
			}
		}
	}
	ends := p.keys.Offsets[:n+1]
	for i, at := range times {
		if at > latest && ends[i+1] > ends[i] {
			latest = at
		}
	}
	if latest > l.latest[f.worker] { // the workers' times share a cache line
		l.latest[f.worker] = latest
	}
}

func (f *frame) position(row int) []byte {
	f.probe.value = binary.BigEndian.AppendUint64(f.probe.value[:0], uint64(stage.Position(f.block.Seq, int(f.index[row]))))
	return f.probe.value
}

func (f *frame) ask(l *lookupRun, start, n int) {
	for i := range n {
		if key := f.probe.keys.At(i); len(key) > 0 && f.err == nil {
			f.probe.value = table.AppendIntKey(f.position(start+i), f.probe.times[i])
			f.err = l.questions.Add(f.worker, key, nil, f.probe.value)
		}
	}
}

func (f *frame) answer(l *lookupRun, start, n int) {
	p := &f.probe
	clear(p.answers[:n])
	if l.mergers != nil {
		p.arena.Reset()
		m := l.mergers[f.worker]
		for i := 0; i < n && f.err == nil; i++ {
			position := f.position(start + i)
			if m.Valid && string(m.Key) < string(position) {
				f.err = m.Next()
			}
			var found bool
			if f.err == nil {
				found, f.err = m.Find(position)
			}
			if found {
				p.answers[i] = p.arena.Keep(m.Value)
			}
		}
		return
	}
	for _, timelines := range l.index.tables {
		timelines.Find(&p.keys, p.times[:n], f.knownBy(l), p.answers[:n])
	}
}

// miss deals with a key that was not found, and reports whether its row must wait for an inferred member.
func (f *frame) miss(step int, keys []*table.Vector, row int, key []byte) (waits bool) {
	l, name := f.lookups[step], f.Flow.Steps[step].Name
	if l.Missing == "unknown" || l.Missing == "null" {
		return false
	}
	cells := f.probe.value[:0]
	for _, v := range keys {
		cells = cells.AppendValue(v, row)
	}
	if f.probe.value = cells; l.Missing == "infer" {
		for k, v := range keys {
			if limit := l.Rules.Columns[k].Type.Length; limit > 0 && utf8.RuneCount(v.At(row)) > limit {
				f.reject(row, name, v.String(row), fmt.Sprintf("it is too long for the key of %s, which is %s", l.Dimension.Name, l.Rules.Columns[k].Type), false)
				return false
			}
		}
		if f.drop(row); !f.rehearsal && f.err == nil {
			f.err = l.wanted.Add(f.worker, key, cells, nil)
		}
		return !f.rehearsal
	}
	var reason string
	switch {
	case l.Source != nil:
		reason = fmt.Sprintf("the latest drop of %s has no %s. If that drop comes later, set `after: [%s]` on %s; or set `missing: reject` or `null`",
			l.Source.Name, l.Rules.DescribeKey(cells), l.Source.Name, f.Flow.Source.Name)
	case l.Dimension.Days != nil:
		reason = fmt.Sprintf("%s has no %s. Widen its `calendar`, or set `missing: unknown` or `reject`", l.Dimension.Name, l.Rules.DescribeKey(cells))
	default:
		reason = fmt.Sprintf("%s has no %s. Load that member first, or set `missing: infer` or `unknown`", l.Dimension.Name, l.Rules.DescribeKey(cells))
	}
	if l.Missing == "reject" {
		f.reject(row, name, "", reason, true)
	} else if f.drop(row); f.err == nil && !f.rehearsal {
		f.err = f.describe(row, name, "", reason)
	}
	return false
}
