package engine

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/starload/starload/internal/flow"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
)

// feed is one drop as tables read it. The first reading of a new file parses and stages
// it; every other one comes from staging.
type feed struct {
	*night
	source *job.Source
	files  []*dropFile
	number int  // orders the rejects of a batch
	counts bool // it is being loaded, so its bad rows count
	fresh  bool // for the first time, so they are listed

	scanned bool
	mutex   sync.Mutex
	parts   []string // by block
	read    int64
	bad     int64
	marked  map[int64]bool // the positions of rows that some table found bad
	first   []reject       // the earliest bad rows
}

type reject struct {
	reader.BadRow
	block int
}

func (n *night) newFeed(source *job.Source, files []*dropFile) *feed {
	files = slices.SortedFunc(slices.Values(files), func(a, b *dropFile) int { return cmp.Compare(a.Name, b.Name) })
	return &feed{night: n, source: source, files: files, marked: map[int64]bool{}}
}

func (f *feed) size() (size int64) {
	for _, file := range f.files {
		size += file.Size
	}
	return size
}

func (f *feed) fileOf(block int) string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.parts[block]
}

// scan implements flow.Scanner.
func (f *feed) scan(turns *flow.Turns, visit reader.Visit) error {
	turns.First = 0
	for _, file := range f.files {
		turns.Turns = &parallel.Turns{}
		blocks, err := f.scanFile(file, turns, visit)
		if errors.Is(err, errTooManyBadRows) {
			return f.refusal()
		}
		if err != nil {
			return err
		}
		turns.First += blocks
	}
	if f.scanned {
		return nil
	}
	f.scanned = true
	return f.checkRepeated()
}

func (f *feed) scanFile(file *dropFile, turns *flow.Turns, visit reader.Visit) (blocks int, err error) {
	spec, err := f.specFor(file)
	if err != nil {
		return 0, err
	}
	var digests []digest
	if file.Raw == nil && f.appendsFacts() {
		digests = make([]digest, f.Limits.Threads)
	}
	var count atomic.Int64
	shifted := func(worker int, b *reader.Block) error {
		count.Add(1)
		block := *b
		if block.Seq += turns.First; !f.scanned {
			if err := f.take(worker, &block); err != nil {
				return err
			}
		}
		if digests != nil {
			digests[worker].add(digestOf(b.Columns, b.Rows))
		}
		return visit(worker, &block)
	}
	switch {
	case file.Raw != nil:
		_, err = f.session.files.Restore(f.ctx, file.Raw, spec, turns.Turns, shifted)
	case file.Pruned:
		err = fmt.Errorf("this needs %s, whose staging was pruned", file.Name)
	default:
		err = f.stageFile(file, spec, turns.Turns, shifted)
	}
	for _, part := range digests {
		file.Digest.add(part)
	}
	return int(count.Load()), err
}

func (f *feed) stageFile(file *dropFile, spec *reader.Spec, turns *parallel.Turns, visit reader.Visit) error {
	var progress func(int)
	if f.Progress != nil {
		var done atomic.Int64
		progress = func(bytes int) { f.Progress(file.Name, done.Add(int64(bytes)), file.Size) }
	}
	raw, result, err := f.session.files.Stage(f.ctx, f.pathOf(file), spec, f.readTwice(), progress, turns, visit)
	if err != nil {
		return err
	}
	file.Raw, file.Input = raw, result.Inputs[0]
	for _, part := range result.Parts {
		mentioned := f.manifest.Mentioned[f.source.Name]
		if news := filter(part.Undeclared, func(name string) bool { return name != "" && !slices.Contains(mentioned, name) }); len(news) > 0 {
			f.note("%s has columns that %s does not declare: %q. They are kept in staging; to load them, add them to its `columns` and to a table, and run `starload replay`", part.Name(), f.source.Name, news)
			f.manifest.Mentioned[f.source.Name] = append(mentioned, news...)
		}
	}
	return nil
}

// readTwice guesses whether the drop's staging will be read in this batch.
func (f *feed) readTwice() bool {
	readers := 0
	for _, def := range f.job.Tables {
		for _, fl := range def.Flows {
			for _, step := range fl.Steps {
				if l := step.Lookup; l != nil && l.Source != nil && l.Source.Name == f.source.Name {
					readers++
				}
			}
			if snapshot := f.tables[def.Name].Snapshot; fl.Source.Name == f.source.Name {
				if readers++; snapshot != nil && snapshot.SievesInTwoPasses(f.Limits) {
					readers++
				}
			}
		}
	}
	return readers > 1
}

// take notes a block the first time that it comes.
func (f *feed) take(worker int, b *reader.Block) error {
	f.mutex.Lock()
	for len(f.parts) <= b.Seq {
		f.parts = append(f.parts, "")
	}
	f.parts[b.Seq], f.read = b.Part.Name(), f.read+int64(b.Rows+len(b.Bad))
	f.mutex.Unlock()
	var err error
	for _, bad := range b.Bad {
		err = cmp.Or(err, f.reject(worker, flow.Reject{BadRow: bad, Position: stage.Position(b.Seq, 0)}, false))
	}
	return err
}

var errTooManyBadRows = errors.New("too many bad rows")

const badRowsShown = 5

// reject records a row. One that a table found bad counts once, however many tables find it so.
func (f *feed) reject(worker int, r flow.Reject, byTable bool) error {
	if !f.counts {
		return nil
	}
	block := stage.BlockOf(r.Position)
	if f.fresh {
		if err := f.rejects.add(worker, f.number, block, r.BadRow); err != nil {
			return err
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if r.Chosen || byTable && f.marked[r.Position] {
		return nil
	}
	if f.bad++; byTable && len(f.job.Tables) > 1 {
		f.marked[r.Position] = true
	}
	f.first = append(f.first, reject{r.BadRow, block})
	slices.SortFunc(f.first, func(a, b reject) int { return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.Line, b.Line)) })
	if f.first = f.first[:min(len(f.first), badRowsShown)]; !f.source.MaxRejects.Percent && f.source.MaxRejects.Exceeded(f.bad, 0) {
		return errTooManyBadRows
	}
	return nil
}

// checkBadRows refuses a drop that has been read and has too many.
func (f *feed) checkBadRows() error {
	if f.source.MaxRejects.Exceeded(f.bad, f.read) {
		return f.refusal()
	}
	return nil
}

func (f *feed) refusal() error {
	var rows []string
	for _, r := range f.first {
		rows = append(rows, r.Error())
	}
	return fmt.Errorf("%s has more bad rows than the %s that `max_rejects` allows:\n  %s\nCorrect the file or the job, raise `max_rejects` to load the other rows, or %s",
		f.names(f.files), f.source.MaxRejects, strings.Join(rows, "\n  "), f.wayToLeaveOut())
}

func (f *feed) wayToLeaveOut() string {
	if !f.fresh {
		return fmt.Sprintf("withdraw the drop with `starload replay --without %q`", f.files[0].argument())
	}
	return "leave the drop out with `starload skip " + shellWord(f.pathOf(f.files[0])) + "`"
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./:=+@%-]+$`)

// shellWord quotes a path, so that a command in a message can be pasted.
func shellWord(path string) string {
	if path = filepath.ToSlash(path); plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// appendsFacts reports whether a drop sent twice would be counted twice.
func (f *feed) appendsFacts() bool {
	return slices.ContainsFunc(f.job.Tables, func(t *job.Table) bool {
		return t.Shape == nil && slices.ContainsFunc(t.Flows, func(fl *job.Flow) bool { return fl.Source.Name == f.source.Name })
	})
}

// checkRepeated refuses a fact drop with the same rows as another.
func (f *feed) checkRepeated() error {
	if !f.fresh || !f.appendsFacts() {
		return nil
	}
	for i, part := range f.files {
		if twin := slices.IndexFunc(f.files[:i], func(d *dropFile) bool { return d.Digest == part.Digest }); twin >= 0 && part.Digest.Rows > 0 {
			return fmt.Errorf("%s has the same rows as %s, and loading both would count them twice. Leave the copy out with `starload skip FILE`", f.pathOf(part), f.pathOf(f.files[twin]))
		}
	}
	digests, names := map[int64]*digest{}, map[int64]string{}
	for _, file := range f.drops {
		if file.Source == f.source.Name {
			if digests[file.Time] == nil {
				digests[file.Time], names[file.Time] = &digest{}, file.Name
			}
			digests[file.Time].add(file.Digest)
		}
	}
	own := f.files[0].Time
	for _, file := range f.drops {
		if other := digests[file.Time]; file.Source == f.source.Name && file.Time != own && other.Rows > 0 && *other == *digests[own] {
			return fmt.Errorf("%s has the same rows as %s, and loading it would count them twice. Give the fact table a `key`, or %s", f.names(f.files), names[file.Time], f.wayToLeaveOut())
		}
	}
	return nil
}

func (f *feed) rejectChosen(worker int, position int64, bad reader.BadRow) error {
	return f.reject(worker, flow.Reject{BadRow: bad, Position: position, Chosen: true}, true)
}

func ignoreBlock(int, *reader.Block) error { return nil }
