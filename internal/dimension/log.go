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
	var entries []logEntry
	if f.hasLog() {
		if latest = f.prior.LastRevision; rev.At <= latest {
			entries, err = f.readLog()
		}
	} else if f.known && f.prior.Count > 0 {
		entries, err = f.adoptVersions()
		if len(entries) > 0 {
			latest = entries[len(entries)-1].At
		}
	}
	var stale []revision
	for ; err == nil && more && len(entries) > 0 && bytes.Compare(rev.rank, entries[len(entries)-1].rank) <= 0; more, err = f.next(&rev) {
		stale = append(stale, rev)
	}
	if err == nil && len(entries) > 0 {
		err = f.applyStale(worker, entries, stale)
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

// applyStale deals with the revisions that are no later than the log's last.
func (f *folder) applyStale(worker int, log []logEntry, stale []revision) error {
	entries, late, err := f.mergeLog(log, stale)
	if err == nil && late {
		err = f.fold.Restart()
	}
	for i := 0; err == nil && i < len(entries); i++ {
		// A repeat of the latest revision may bring the first value of a new column.
		e, applied := &entries[i], true
		if late || i == len(entries)-1 && e.line > 0 {
			applied, err = f.apply(worker, &e.revision)
		}
		if e.write && applied {
			f.writeLog(e)
		}
	}
	return err
}

// mergeLog puts the revisions in their places, and reports whether any of them is news.
func (f *folder) mergeLog(log []logEntry, stale []revision) (entries []logEntry, late bool, err error) {
	for _, rev := range stale {
		for ; len(log) > 0 && bytes.Compare(log[0].rank, rev.rank) < 0; log = log[1:] {
			entries = append(entries, log[0])
		}
		if len(log) == 0 || !bytes.Equal(log[0].rank, rev.rank) {
			entries, late = append(entries, logEntry{revision: rev, ordinal: -1, write: true}), true
			continue
		}
		logged := log[0]
		switch log = log[1:]; {
		case f.agree(&logged.revision, &rev):
			f.task.tally.revisions--
			// Logged again if the columns have changed, so that the sieve knows it next time.
			completed := f.task.arena.Keep(complete(logged.Row, rev.Row))
			logged.write = logged.position != f.rules.Epoch || !bytes.Equal(completed, logged.Row)
			logged.revision, logged.Row = rev, completed
		case f.in.Duplicates == "last":
			logged.revision, logged.write, late = rev, true, true
		case f.in.Duplicates != "first":
			return nil, false, f.conflict(&logged.revision, &rev)
		}
		entries = append(entries, logged)
	}
	return append(entries, log...), late, nil
}

// complete returns a row with its Absent cells taken from another.
func complete(row, other table.Row) (completed table.Row) {
	for len(row) > 0 {
		var cell, offered table.Cell
		cell, row = row.Next()
		if offered, other = other.Next(); cell.IsAbsent() {
			cell = offered
		}
		completed = append(completed, cell...)
	}
	return completed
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

// readLog returns the member's stored log. An entry's position is the epoch it was written in.
func (f *folder) readLog() (entries []logEntry, err error) {
	m := f.logIn
	found, err := m.Find(f.key)
	for ; found && err == nil; found = m.At(f.key) {
		if n := len(entries); n > 0 && bytes.Equal(entries[n-1].rank, m.Rank) {
			entries = entries[:n-1] // superseded
		}
		epoch, n := binary.Uvarint(m.Value[1:])
		e := logEntry{ordinal: f.log.Ordinal(m), revision: revision{rank: f.task.arena.Keep(m.Rank), position: int64(epoch)}}
		e.Revision = diff.Revision{Kind: diff.Kind(m.Value[0]), At: table.IntKey(m.Rank), Row: m.Value[1+n:]}
		if int64(epoch) != f.rules.Epoch {
			e.Row = f.upgrade(e.Revision, f.LogLayouts[int64(epoch)])
		}
		e.Row = f.task.arena.Keep(e.Row)
		entries, err = append(entries, e), m.Next()
	}
	return entries, err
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
