package dimension

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// logEntry is a revision in a member's log. Its record holds the kind, the epoch, then the row.
type logEntry struct {
	revision
	ordinal int64 // of the stored entry that it is or supersedes, or -1
	write   bool  // it is not in the stored log in this form
}

// applyLogged applies a member's revisions and logs them, and returns the time of its
// latest. If one is late, the member's history is worked out again from its whole log.
func (f *folder) applyLogged(worker int, rev revision) (latest int64, err error) {
	latest, more := int64(math.MinInt64), true
	if f.hasLog() {
		if latest = f.prior.LastRevision; rev.At <= latest {
			more, err = f.applyStale(worker, f.readLog, &rev)
		}
	} else if f.known && f.prior.Count > 0 {
		var entries []logEntry
		if entries, err = f.adoptVersions(); len(entries) > 0 {
			latest = entries[len(entries)-1].At
			more, err = f.applyStale(worker, listedLog(entries), &rev)
		}
	}
	for ; err == nil && more; more, err = f.next(&rev) {
		var applied bool
		if applied, err = f.apply(worker, &rev); err != nil {
			return 0, err
		}
		if applied {
			latest = rev.At
			f.writeLog(&logEntry{revision: rev, ordinal: -1})
		}
	}
	return max(latest, table.Days(1, 1, 1)*table.MicrosPerDay), err
}

// hasLog reports whether the member's revisions are in the table's present log.
func (f *folder) hasLog() bool {
	_, inThisLog := f.LogLayouts[f.prior.Epoch]
	return f.known && f.prior.Logged && inThisLog
}

// logPass visits a member's log in order, for the first time (0) or the second (1). A log
// can be too long to hold, so an entry is valid only during its visit.
type logPass func(pass int, visit func(*logEntry) error) error

func listedLog(entries []logEntry) logPass {
	return func(_ int, visit func(*logEntry) error) (err error) {
		for i := 0; err == nil && i < len(entries); i++ {
			err = visit(&entries[i])
		}
		return err
	}
}

func (f *folder) keepEntry(e *logEntry) logEntry {
	kept := *e
	kept.rank, kept.Row = f.task.arena.Keep(e.rank), f.task.arena.Keep(e.Row)
	return kept
}

// applyStale deals with the revisions, from rev on, that are no later than the log's
// last. It reports whether rev then holds a later one.
func (f *folder) applyStale(worker int, log logPass, rev *revision) (more bool, err error) {
	m := logMerge{folder: f, rev: rev, more: true}
	if err := log(0, m.take); err != nil {
		return false, err
	}
	touched := m.touched
	settle := func(e *logEntry, apply bool) (err error) {
		applied := true
		if apply {
			applied, err = f.apply(worker, &e.revision)
		}
		if e.write && applied {
			f.writeLog(e)
		}
		return err
	}
	if !m.late {
		for i := 0; err == nil && i < len(touched); i++ {
			// A repeat of the latest revision may bring the first value of a new column.
			err = settle(&touched[i], i == len(touched)-1 && m.touchedLast && touched[i].line > 0)
		}
		return m.more, err
	}
	if err := f.fold.Restart(); err != nil {
		return false, err
	}
	return m.more, log(1, func(e *logEntry) error {
		for len(touched) > 0 && bytes.Compare(touched[0].rank, e.rank) <= 0 {
			next := &touched[0]
			touched = touched[1:]
			if err := settle(next, true); err != nil || bytes.Equal(next.rank, e.rank) {
				return err
			}
		}
		kept := f.keepEntry(e)
		return settle(&kept, true)
	})
}

// logMerge finds the places of new revisions in a log.
type logMerge struct {
	*folder
	rev         *revision
	more        bool
	touched     []logEntry // the entries that are new, repeated or to be written
	touchedLast bool       // the last entry of the log is among them
	late        bool       // some revision is news
}

func (m *logMerge) take(e *logEntry) (err error) {
	for ; err == nil && m.more && bytes.Compare(m.rev.rank, e.rank) < 0; m.more, err = m.next(m.rev) {
		m.touched, m.late = append(m.touched, logEntry{revision: *m.rev, ordinal: -1, write: true}), true
	}
	repeated := m.more && bytes.Equal(m.rev.rank, e.rank)
	if m.touchedLast = repeated || e.write; err != nil || !m.touchedLast {
		return err
	}
	m.touched = append(m.touched, m.keepEntry(e))
	switch logged := &m.touched[len(m.touched)-1]; {
	case !repeated:
		return nil
	case m.agree(&logged.revision, m.rev):
		m.task.tally.revisions--
		// Logged again if the columns have changed, so that the sieve knows it next time.
		completed := m.task.arena.Keep(table.Row(nil).AppendFilled(logged.Row, table.Absent, m.rev.Row))
		logged.write = logged.position != m.rules.Epoch || !bytes.Equal(completed, logged.Row)
		logged.revision, logged.Row = *m.rev, completed
	case m.in.Duplicates == "last":
		logged.revision, logged.write, m.late = *m.rev, true, true
	case m.in.Duplicates != "first":
		return m.conflict(&logged.revision, m.rev)
	}
	m.more, err = m.next(m.rev)
	return err
}

// adoptVersions makes entries of a history that was adopted, or loaded without a log.
func (f *folder) adoptVersions() (entries []logEntry, err error) {
	versions, err := f.fold.Stored()
	add := func(kind diff.Kind, at int64, order byte, row table.Row) {
		rev := revision{Revision: diff.Revision{Kind: kind, At: at, Row: row}, rank: append(table.AppendIntKey(nil, at), order)}
		entries = append(entries, logEntry{revision: rev, ordinal: -1, write: true})
	}
	for i, v := range versions {
		switch {
		case v.Inferred:
			continue
		case v.Deleted:
			add(diff.AdoptedDeleted, v.From, rankAdopted, v.Row)
		default:
			add(diff.Adopted, v.From, rankAdopted, v.Row)
		}
		if v.To != diff.Open && (i+1 == len(versions) || versions[i+1].From > v.To) {
			add(diff.AdoptedEnd, v.To, rankAdoptedEnd, v.Row)
		}
	}
	return entries, err
}

func (f *folder) writeLog(e *logEntry) {
	t := f.task
	var print stage.Fingerprint
	if e.Kind < diff.Adopted {
		print = logFingerprint(f.rules.Fingerprint(e.Row, (*table.Row)(&t.encoded)), e.Kind, e.rank)
	}
	t.encoded = append(binary.AppendUvarint(append(t.encoded[:0], byte(e.Kind)), uint64(f.rules.Epoch)), e.Row...)
	t.log.Add(f.key, e.rank, t.encoded, print)
	if e.ordinal >= 0 {
		t.out.log.Superseded.Add(e.ordinal)
	}
}

// readLog is the logPass of the stored log. An entry's position is the epoch it was written in.
func (f *folder) readLog(pass int, visit func(*logEntry) error) error {
	m := f.logIn[pass]
	var e logEntry
	var rank, value []byte
	_, err := m.Find(f.key)
	for err == nil && m.At(f.key) {
		rank, value, e.ordinal = append(rank[:0], m.Rank...), append(value[:0], m.Value...), f.log.Ordinal(m)
		if err = m.Next(); err != nil || m.At(f.key) && bytes.Equal(m.Rank, rank) { // superseded
			continue
		}
		epoch, n := binary.Uvarint(value[1:])
		e.revision = revision{rank: rank, position: int64(epoch), Revision: diff.Revision{Kind: diff.Kind(value[0]), At: table.IntKey(rank), Row: value[1+n:]}}
		if int64(epoch) != f.rules.Epoch {
			e.Row = f.upgrade(e.Revision, f.LogLayouts[int64(epoch)])
		}
		err = visit(&e)
	}
	return err
}

// upgrade rearranges a row that was logged with other columns.
func (f *folder) upgrade(rev diff.Revision, old table.Schema) (row table.Row) {
	cells, columns := rev.Row.Split(nil), f.rules.Columns
	if rev.Kind < diff.Adopted {
		columns = columns[:f.rules.Start(diff.Previous)]
	}
	for _, c := range columns {
		i := old.Index(c.Name)
		if c.Role == diff.Mirror && rev.Kind < diff.Adopted {
			i = old.Index(c.Of)
		}
		switch {
		case i < 0 || i >= len(cells):
			row = append(row, table.Absent...)
		case old[i].Type == c.Type || !cells[i].HasValue():
			row = append(row, cells[i]...)
		default:
			narrow, wide := table.NewVector(old[i].Type), table.NewVector(c.Type)
			narrow.AppendCell(cells[i])
			wide.Widen(narrow)
			row = row.AppendValue(wide, 0)
		}
	}
	return row
}
