package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// arrival is a drop that has not been loaded, or the new files of one that has.
type arrival struct {
	source *job.Source
	time   int64
	files  []*dropFile
	// late says that it is older than its source's last drop, and corrects that it has that date.
	late, corrects bool
	waiting        string // what it waits for, if it does
	held           bool   // by `after`, which a batch of this run may yet satisfy
	refusal        error
}

func (s *session) names(files []*dropFile) string {
	var names []string
	for _, file := range files {
		names = append(names, s.pathOf(file))
	}
	return strings.Join(names, ", ")
}

// discovery compares one source's files with what the state knows.
type discovery struct {
	*session
	source  *job.Source
	known   map[int64][]*dropFile // loaded or withdrawn, by time
	last    *int64                // the time of the last loaded drop
	touched *bool
}

// discover returns each source's arrivals, oldest first. It reports whether it noted new
// times of files whose bytes are the same.
func (s *session) discover() (arrivals map[string][]*arrival, touched bool, err error) {
	arrivals = map[string][]*arrival{}
	for _, source := range s.job.Sources {
		d := &discovery{session: s, source: source, known: map[int64][]*dropFile{}, touched: &touched}
		for _, file := range s.manifest.Drops {
			if file.Source == source.Name && (file.Retired == 0 || file.Withdrawn) {
				d.known[file.Time] = append(d.known[file.Time], file)
			}
			if file.Source == source.Name && file.Retired == 0 && (d.last == nil || file.Time > *d.last) {
				d.last = &file.Time
			}
		}
		if arrivals[source.Name], err = d.arrivals(); err != nil {
			return nil, false, err
		}
	}
	return arrivals, touched, nil
}

func (d *discovery) arrivals() (arrivals []*arrival, err error) {
	found, err := d.match(d.source, d.source.Files)
	if err != nil {
		return nil, err
	}
	var markers []*dropFile
	if d.source.Ready != "" {
		if markers, err = d.match(d.source, d.source.Ready); err != nil {
			return nil, err
		}
	}
	if len(found) == 0 && len(d.known) == 0 {
		d.note("%s: no file matches %s", d.source.Name, d.job.Path(d.source.Files))
	}
	byTime := map[int64][]*dropFile{}
	for _, file := range found {
		skipped, err := d.among(file, filter(d.manifest.Skipped, func(k *dropFile) bool { return k.Name == file.Name }))
		if err != nil {
			return nil, err
		}
		isMarker := slices.ContainsFunc(markers, func(m *dropFile) bool { return m.Name == file.Name })
		if !skipped && !isMarker && (d.AsOf == nil || !d.source.Dated() || file.Time <= asOfLimit(*d.AsOf)) {
			byTime[file.Time] = append(byTime[file.Time], file)
		}
	}
	for _, at := range slices.Sorted(maps.Keys(byTime)) {
		classify := d.classifyDated
		if !d.source.Dated() {
			classify = d.classifyUndated
		}
		a, err := classify(at, byTime[at])
		if err != nil {
			return nil, err
		}
		if a != nil {
			d.checkComplete(a, slices.ContainsFunc(markers, func(m *dropFile) bool { return m.Time == at && !d.leftOver(m, a) }))
			arrivals = append(arrivals, a)
		}
	}
	return arrivals, nil
}

// asOfLimit reads a date alone as its whole day.
func asOfLimit(at int64) int64 {
	if at%table.MicrosPerDay == 0 {
		return at + table.MicrosPerDay - 1
	}
	return at
}

// untouchedAmong reports whether a known file has this one's name, size and time.
func (d *dropFile) untouchedAmong(known []*dropFile) bool {
	return slices.ContainsFunc(known, func(k *dropFile) bool { return k.Name == d.Name && k.Size == d.Size && k.ModTime == d.ModTime })
}

// among reports whether a file has the bytes of a known one. It is read only if its size
// is that of one, and its name or time is not.
func (d *discovery) among(file *dropFile, known []*dropFile) (bool, error) {
	if file.untouchedAmong(known) {
		return true, nil
	}
	same := false
	for _, k := range known {
		if k.Size == file.Size && file.Sum == "" {
			input, err := reader.Checksum(d.pathOf(file))
			if err != nil {
				return false, err
			}
			file.Input = input
		}
		if k.Sum == file.Sum {
			if same = true; k.Name == file.Name {
				k.ModTime, *d.touched = file.ModTime, true
			}
		}
	}
	return same, nil
}

func (d *discovery) unknown(files, known []*dropFile) (fresh []*dropFile, err error) {
	for _, file := range files {
		// A part that now has the bytes of another part has changed all the same.
		rivals := filter(known, func(k *dropFile) bool { return k.Name == file.Name })
		if len(rivals) == 0 {
			rivals = known
		}
		same, err := d.among(file, rivals)
		if err != nil {
			return nil, err
		}
		if !same {
			fresh = append(fresh, file)
		}
	}
	return fresh, nil
}

func (d *discovery) classifyDated(at int64, files []*dropFile) (*arrival, error) {
	fresh, err := d.unknown(files, d.known[at])
	if err != nil || len(fresh) == 0 {
		return nil, err
	}
	return d.arrive(at, files, fresh), nil
}

func (d *discovery) arrive(at int64, files, fresh []*dropFile) *arrival {
	a := &arrival{source: d.source, time: at, files: files}
	if a.corrects = slices.ContainsFunc(d.known[at], func(k *dropFile) bool { return k.Retired == 0 }); a.corrects {
		a.files = fresh
	}
	a.late = !a.corrects && d.last != nil && at < *d.last
	return a
}

// classifyUndated dates the files now, unless they are the last drop over again.
func (d *discovery) classifyUndated(_ int64, files []*dropFile) (*arrival, error) {
	at := d.now()
	var last []*dropFile
	if times := slices.Sorted(maps.Keys(d.known)); len(times) > 0 {
		if last = d.known[times[len(times)-1]]; d.AsOf == nil && at <= last[0].Time {
			at = time.Now().UnixMicro() // a second drop within the second
		}
	}
	if d.source.Parts <= 1 && d.source.Ready == "" && len(files) > 1 { // earlier drops may still be lying there
		files = filter(files, func(f *dropFile) bool { return !f.untouchedAmong(d.manifest.Drops) })
	}
	fresh, err := d.unknown(files, last)
	if own := filter(d.manifest.Drops, func(k *dropFile) bool { return k.Source == d.source.Name }); len(own) > 0 {
		// A late drop that a replay has just taken is not the last by time, and is not new either.
		taken := filter(own, func(k *dropFile) bool { return k.Step == own[len(own)-1].Step })
		fresh = filter(fresh, func(f *dropFile) bool { return !f.untouchedAmong(taken) })
	}
	if err == nil && len(d.known[at]) > 0 {
		fresh, err = d.unknown(fresh, d.known[at])
	}
	if err != nil || len(fresh) == 0 {
		return nil, err
	}
	for _, file := range files {
		file.Time = at
	}
	return d.arrive(at, files, fresh), nil
}

func (d *discovery) checkComplete(a *arrival, marked bool) {
	parts := cmp.Or(d.source.Parts, 1)
	switch {
	case a.corrects:
	case d.source.Ready != "" && !marked:
		a.waiting = "its marker file, " + d.source.Ready
	case d.source.Ready != "":
	case len(a.files) < parts:
		a.waiting = fmt.Sprintf("%d more of its %d parts", parts-len(a.files), parts)
	case len(a.files) > parts:
		a.refusal = fmt.Errorf("%s has %d files for %s and should have %d: %s. Set `parts` or `ready`, or run `starload skip FILE` on those that do not belong",
			d.source.Name, len(a.files), table.Moment(a.time), parts, d.names(a.files))
	}
	for _, file := range a.files {
		if stage.BeingWritten(d.pathOf(file)) {
			a.waiting = "the program that is still writing " + d.pathOf(file)
		}
	}
}

// leftOver reports whether a marker without a date is that of an earlier drop.
func (d *discovery) leftOver(marker *dropFile, a *arrival) bool {
	return !d.source.Dated() && len(d.known) > 0 && slices.ContainsFunc(a.files, func(f *dropFile) bool { return f.ModTime > marker.ModTime })
}
