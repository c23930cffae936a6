package stage

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/table"
)

// Blocks is a numbered sequence of record batches: in Arrow IPC files as first
// written, or in compressed Parquet files once packed.
type Blocks struct {
	Catalog Ref   `json:"catalog"`
	Files   []Ref `json:"files,omitempty"`
	Rows    int64 `json:"rows"`
	Packed  bool  `json:"packed,omitempty"`
}

// Refs lists the files. Nil blocks have none.
func (b *Blocks) Refs() []Ref {
	if b == nil {
		return nil
	}
	return append([]Ref{b.Catalog}, b.Files...)
}

// catalog says where each block is.
type catalog struct {
	Schemas []table.Schema  `json:"schemas"`
	Places  []place         `json:"places"`
	Note    json.RawMessage `json:"note,omitempty"`
}

type place struct {
	File   int `json:"f"`
	Batch  int `json:"b"` // the record batch or row group in the file
	Rows   int `json:"n"`
	Schema int `json:"s,omitempty"`
	Tag    int `json:"t,omitempty"` // the writer's own
}

// BlockWriter stores blocks. Each worker has a file of its own, and starts another when
// a block needs a column or a width that its file lacks.
type BlockWriter struct {
	// Reread says that the blocks will be read again soon, so they are worth caching.
	Reread bool

	files   *Files
	kind    string
	workers []blockFile

	mutex   sync.Mutex
	catalog catalog
	stored  Blocks
}

type blockFile struct {
	out            *Writer
	ipc            *ipc.FileWriter
	number, schema int
	fields         table.Schema
	widths         []columnar.Width
	arrowSchema    *arrow.Schema
	batches        int
	widenings      int
	arena          columnar.Arena
}

// NewBlockWriter starts a sequence.
func (f *Files) NewBlockWriter(kind string) *BlockWriter {
	return &BlockWriter{files: f, kind: kind, workers: make([]blockFile, f.Threads)}
}

// Append stores block number seq. A nil vector is all NULL.
func (w *BlockWriter) Append(worker, seq int, schema table.Schema, vectors []*table.Vector, rows int) error {
	if rows == 0 {
		w.record(seq, place{})
		return nil
	}
	f := &w.workers[worker]
	if f.fit(schema, vectors) {
		if err := errors.Join(w.closeFile(f), w.openFile(f)); err != nil {
			return err
		}
	}
	f.arena.Reset()
	if err := f.ipc.Write(columnar.Record(f.arrowSchema, f.widths, vectors, rows, &f.arena)); err != nil {
		return err
	}
	w.record(seq, place{File: f.number, Batch: f.batches, Rows: rows, Schema: f.schema})
	f.batches++
	return nil
}

func (w *BlockWriter) record(seq int, at place) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for len(w.catalog.Places) <= seq {
		w.catalog.Places = append(w.catalog.Places, place{})
	}
	w.catalog.Places[seq], w.stored.Rows = at, w.stored.Rows+int64(at.Rows)
}

// fit widens the file's layout to hold a block, and reports whether it had to.
func (f *blockFile) fit(schema table.Schema, vectors []*table.Vector) (changed bool) {
	const mostWidenings = 16 // then every column is stored in full, so that files stay few
	if changed = !slices.Equal(schema, f.fields); changed {
		f.fields, f.widths, f.widenings = schema, make([]columnar.Width, len(schema)), 0
	}
	for i, v := range vectors {
		if f.widths[i] != columnar.Full {
			if width := columnar.WidthOf(v); width > f.widths[i] {
				f.widths[i], changed = width, true
			}
		}
	}
	if changed {
		if f.widenings++; f.widenings > mostWidenings {
			f.widths = slices.Repeat([]columnar.Width{columnar.Full}, len(schema))
		}
	}
	return changed
}

// teller gives the Arrow library the position that it asks for through Seek.
type teller struct{ *Writer }

func (t teller) Seek(offset int64, whence int) (int64, error) {
	if offset != 0 || whence != io.SeekCurrent {
		return 0, errors.ErrUnsupported
	}
	return t.Size(), nil
}

func (w *BlockWriter) openFile(f *blockFile) (err error) {
	if f.out, err = w.files.Create(w.kind + ".arrow"); err != nil {
		return err
	}
	f.out.Uncached(!w.Reread)
	f.arrowSchema, f.batches = columnar.ArrowSchema(f.fields, f.widths), 0
	f.ipc, err = ipc.NewFileWriter(teller{f.out}, ipc.WithSchema(f.arrowSchema))
	w.mutex.Lock()
	defer w.mutex.Unlock()
	f.number, w.stored.Files = len(w.stored.Files), append(w.stored.Files, Ref{})
	f.schema = slices.IndexFunc(w.catalog.Schemas, func(s table.Schema) bool { return slices.Equal(s, f.fields) })
	if f.schema < 0 {
		f.schema, w.catalog.Schemas = len(w.catalog.Schemas), append(w.catalog.Schemas, f.fields)
	}
	return err
}

func (w *BlockWriter) closeFile(f *blockFile) error {
	if f.ipc == nil {
		return nil
	}
	if err := f.ipc.Close(); err != nil {
		return err
	}
	ref, err := f.out.Finish()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.stored.Files[f.number], f.ipc = ref, nil
	return err
}

// Finish closes the files.
func (w *BlockWriter) Finish() (*Blocks, error) {
	for i := range w.workers {
		if err := w.closeFile(&w.workers[i]); err != nil {
			return nil, err
		}
	}
	var err error
	w.stored.Catalog, err = w.files.WriteJSON(w.kind+"-catalog", w.catalog)
	return &w.stored, err
}
