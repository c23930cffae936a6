package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// The work folders inside the out folder.
const (
	pendingFolder  = ".pending"  // a batch until it is whole and committed
	replacedFolder = ".replaced" // the old copy of a batch that is written again
)

// outbox writes a batch's folder. A nil outbox writes nothing.
type outbox struct {
	*session
	step    *step
	dir     string
	outputs stage.Outputs
	started sync.Once
	made    bool
	err     error
}

func (s *session) newOutbox(st *step) *outbox {
	return &outbox{session: s, step: st, dir: filepath.Join(s.job.OutDir(), pendingFolder), outputs: stage.Outputs{FS: s.FS, Mode: 0o666, Durable: true}}
}

func (s *session) folderOf(batch int) string {
	return filepath.Join(s.job.OutDir(), fmt.Sprintf("%06d", batch))
}

func (o *outbox) makeFolder() error {
	if err := errors.Join(o.FS.RemoveAll(o.dir), o.FS.MkdirAll(o.dir, 0o777)); err != nil {
		return err
	}
	names, err := o.FS.List(o.job.OutDir())
	if err != nil || len(names) > 1 {
		return err
	}
	return stage.SyncAbove(o.FS, o.job.OutDir()) // it holds nothing else, so it may be new
}

func (o *outbox) create(name string) (io.WriteCloser, error) {
	o.started.Do(func() { o.made, o.err = true, o.makeFolder() })
	if o.err != nil {
		return nil, o.err
	}
	out, err := o.outputs.Create(filepath.Join(o.dir, name))
	if err != nil {
		return nil, err
	}
	out.Uncached = true
	return out, nil
}

// open gives a change its bulk files.
func (o *outbox) open(c *change) {
	switch {
	case o == nil:
	case c.Shape == nil:
		load := writer.Load{Name: "insert", Op: writer.Insert, Set: append(slices.Clip(c.Columns), job.BatchID)}
		c.facts = newFactSink(load, o.step.Target.NewBulk(c.After.Name, load, o.create), o.Limits.Threads)
	default:
		if c.bulks = c.Shape.NewBulks(o.step.Target, o.create); c.RowsBefore != nil {
			c.bulks.Backfill(c.Backfill)
		}
	}
}

// send writes stored change sets and facts to a change's bulk files.
func (o *outbox) send(c *change, segments []*stage.Segment, units []*unit) error {
	if o == nil {
		return nil
	}
	for _, segment := range segments {
		if err := c.bulks.AddStored(o.ctx, o.files, segment); err != nil {
			return err
		}
	}
	return o.writeUnits(c.facts, c.Columns, units)
}

func (s *session) writeUnits(sink *factSink, columns table.Schema, units []*unit) error {
	for _, u := range units {
		err := s.scanUnit(u.Rows, columns, func(worker, seq int, vectors []*table.Vector, rows int, turns *parallel.Turns) error {
			if err := sink.encode(worker, vectors, rows, u.Batch); err != nil {
				return err
			}
			return turns.Do(seq, func() error { return sink.commit(worker) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// factSink encodes facts with their batch_id. A nil sink takes nothing.
type factSink struct {
	load     writer.Load
	bulk     *writer.Bulk
	encoders []*writer.Encoder
	ids      []*table.Vector
}

func newFactSink(load writer.Load, bulk *writer.Bulk, threads int) *factSink {
	s := &factSink{load: load, bulk: bulk}
	for range threads {
		s.encoders, s.ids = append(s.encoders, bulk.NewEncoder()), append(s.ids, table.NewVector(job.BatchID.Type))
	}
	return s
}

func (s *factSink) encode(worker int, columns []*table.Vector, rows, batch int) error {
	if s == nil || rows == 0 {
		return nil
	}
	ids := s.ids[worker]
	ids.Ints = table.Resize(ids.Ints, rows)
	for i := range ids.Ints {
		ids.Ints[i] = int64(batch)
	}
	return s.encoders[worker].Encode(append(slices.Clip(stage.WithNulls(s.load.Set, columns, rows)), ids))
}

func (s *factSink) commit(worker int) error {
	if s == nil {
		return nil
	}
	return s.encoders[worker].Commit()
}

// loadsOf finishes a change's bulk files.
func (o *outbox) loadsOf(c *change) (loads []writer.Load, err error) {
	if c.Shape != nil {
		return c.bulks.Close()
	}
	deletes := writer.Load{Name: "delete", Op: writer.Delete, Match: table.Schema{job.BatchID}}
	ids, bulk := table.NewVector(job.BatchID.Type), o.step.Target.NewBulk(c.After.Name, deletes, o.create)
	for _, id := range slices.Sorted(maps.Keys(c.Deleted)) {
		ids.AppendInt(int64(id))
		deletes.Affects += c.Deleted[id]
	}
	encoder, inserts := bulk.NewEncoder(), c.facts.load
	if err := errors.Join(encoder.Encode([]*table.Vector{ids}), encoder.Commit()); err != nil {
		return nil, err
	}
	if deletes.File, err = bulk.Close(); err == nil {
		inserts.File, err = c.facts.bulk.Close()
	}
	inserts.Affects = inserts.File.Rows
	return filter([]writer.Load{deletes, inserts}, func(l writer.Load) bool { return l.File.Rows > 0 }), err
}

// complete writes the rest of the folder.
func (o *outbox) complete(d *detail, summary *Summary) error {
	if o == nil {
		return nil
	}
	m := writer.Manifest{Summary: summary.reproducible()}
	m.Plan = writer.Plan{Target: o.step.Target, Job: o.manifest.JobID, Batch: o.step.Batch, ID: o.step.ID, After: d.After, Time: o.step.Time}
	if err := o.checkFolderFree(); err != nil {
		return err
	}
	for _, c := range d.Changes {
		loads, err := o.loadsOf(c)
		if err != nil {
			return err
		}
		m.Tables = append(m.Tables, c.TableChange)
		m.Tables[len(m.Tables)-1].Loads = loads
		for _, load := range loads {
			m.Files = append(m.Files, load.File)
		}
	}
	scripts, err := m.Plan.Files()
	if err != nil {
		return err
	}
	add := func(name string, fill func(write func([]byte) error) error) error {
		file, err := o.write(name, fill)
		m.Files = append(m.Files, file)
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		if err := add(name, func(write func([]byte) error) error { return write(scripts[name]) }); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Attached)) {
		if err := add(name, func(write func([]byte) error) error { return o.files.Each(o.ctx, d.Attached[name], write) }); err != nil {
			return err
		}
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return add("manifest.json", func(write func([]byte) error) error { return write(append(text, '\n')) })
}

func (o *outbox) write(name string, fill func(write func([]byte) error) error) (writer.File, error) {
	file, hash := writer.File{Name: name}, xxh3.New()
	out, err := o.create(name)
	if err != nil {
		return file, err
	}
	err = fill(func(p []byte) error {
		n, err := io.MultiWriter(out, hash).Write(p)
		file.Bytes += int64(n)
		return err
	})
	file.Sum = writer.SpellSum(hash.Sum64())
	return file, errors.Join(err, out.Close())
}

// checkFolderFree refuses to replace a batch that another state wrote.
func (o *outbox) checkFolderFree() error {
	folder := o.folderOf(o.step.Batch)
	text, err := stage.ReadFile(o.FS, filepath.Join(folder, "manifest.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var there writer.Plan
	if err == nil && json.Unmarshal(text, &there) == nil && there.ID != o.step.ID {
		return fmt.Errorf("%s holds a batch that this state did not write. Restore the state that goes with it, move the folder away, or set another `out`", folder)
	}
	return err
}

// wait returns once the folder's files are on the disk.
func (o *outbox) wait() error {
	if o == nil {
		return nil
	}
	return errors.Join(o.FS.SyncDir(o.dir), o.outputs.Wait())
}

func (o *outbox) publish() error {
	if o == nil {
		return nil
	}
	folder := o.folderOf(o.step.Batch)
	// A folder that is there already must go at one stroke, or half of it could be left.
	replaced := filepath.Join(o.job.OutDir(), replacedFolder)
	if err := o.FS.RemoveAll(replaced); err != nil {
		return err
	}
	if err := o.FS.Rename(folder, replaced); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := o.FS.Rename(o.dir, folder); err != nil {
		return err
	}
	o.made = false
	if err := o.FS.SyncDir(o.job.OutDir()); err != nil {
		return err
	}
	return o.FS.RemoveAll(replaced)
}

func (o *outbox) discard() {
	if o == nil {
		return
	}
	if o.outputs.Abandon(); o.made {
		_ = o.FS.RemoveAll(o.dir) // the next command removes it too
	}
}
