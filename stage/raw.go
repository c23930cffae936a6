package stage

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader"
)

// ReaderOptions returns the reader's share of the limits.
func (l Limits) ReaderOptions(progress func(bytes int)) reader.Options {
	return reader.Options{Threads: l.Threads, ChunkSize: l.Grain, Progress: progress}
}

// Stage reads a file once: each block is stored without loss, then visited. Visits may
// take turns by block number; a failure releases them. reread is as in BlockWriter.
func (f *Files) Stage(ctx context.Context, path string, spec *reader.Spec, reread bool, progress func(bytes int), turns *parallel.Turns, visit reader.Visit) (*Blocks, *reader.Result, error) {
	w := f.NewBlockWriter("raw")
	w.Reread = reread
	var mutex sync.Mutex
	partOf := map[int]*reader.Part{}
	result, err := reader.Read(ctx, []string{path}, spec, f.ReaderOptions(progress), func(worker int, b *reader.Block) error {
		mutex.Lock()
		partOf[b.Seq] = b.Part
		mutex.Unlock()
		err := w.Append(worker, b.Seq, b.Part.Raw, b.Raw, b.RawRows)
		if err == nil {
			err = visit(worker, b)
		}
		if err != nil {
			turns.Fail(b.Seq)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	tag := 0
	for seq := range w.catalog.Places {
		tag += slices.Index(result.Parts[tag:], partOf[seq])
		w.catalog.Places[seq].Tag = tag
	}
	if w.catalog.Note, err = json.Marshal(result.Parts); err != nil {
		return nil, nil, err
	}
	stored, err := w.Finish()
	return stored, result, err
}

// Restore visits a staged file as reading it under the given spec would, and returns its parts.
func (f *Files) Restore(ctx context.Context, stored *Blocks, spec *reader.Spec, turns *parallel.Turns, visit reader.Visit) ([]*reader.Part, error) {
	var c catalog
	var staged []*reader.Part
	if err := f.ReadJSON(stored.Catalog, &c); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(c.Note, &staged); err != nil {
		return nil, err
	}
	parts := make([]*reader.Part, len(staged))
	for i, part := range staged {
		restorer, err := reader.NewRestorer(part, spec)
		if err != nil {
			return nil, err
		}
		parts[i] = restorer.Part()
	}
	restorers, tags := make([]*reader.Restorer, f.Threads), make([]int, f.Threads)
	return parts, f.scanBlocks(ctx, stored, &c, turns, func(worker int, b *Block) (err error) {
		if b.Rows == 0 {
			return visit(worker, &reader.Block{Part: parts[b.tag], Seq: b.Seq})
		}
		if restorers[worker] == nil || tags[worker] != b.tag {
			if restorers[worker], err = reader.NewRestorer(staged[b.tag], spec); err != nil {
				return err
			}
			tags[worker] = b.tag
		}
		block, err := restorers[worker].Restore(b.Seq, b.Columns, b.Rows)
		if err != nil {
			return err
		}
		return visit(worker, block)
	})
}
