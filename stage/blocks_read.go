package stage

import (
	"context"
	"io"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/parquet-go/parquet-go"

	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/table"
)

// Block is a stored batch as it is read. Its memory is reused after the visit.
type Block struct {
	Seq, Rows int
	Schema    table.Schema
	Columns   []*table.Vector // nil where every value is NULL

	tag int
}

// blockReader is one goroutine's view of stored blocks.
type blockReader struct {
	files   *Files
	stored  *Blocks
	catalog *catalog
	opened  map[int]*openBlockFile
	arena   columnar.Arena
	vectors []table.Vector
	block   Block
}

type openBlockFile struct {
	reader  *Reader
	arrow   *ipc.FileReader
	parquet *parquet.File
	columns []int // of the schema, for each field of the file
	last    int   // the last block in it
}

func (f *Files) newBlockReaders(stored *Blocks, c *catalog) (readers []blockReader, closeAll func()) {
	readers = make([]blockReader, f.Threads)
	for i := range readers {
		readers[i] = blockReader{files: f, stored: stored, catalog: c, opened: map[int]*openBlockFile{}}
	}
	return readers, func() {
		for _, r := range readers {
			for _, file := range r.opened {
				file.reader.Close()
			}
		}
	}
}

func (r *blockReader) open(seq int) (*openBlockFile, error) {
	for number, file := range r.opened {
		if file.last < seq {
			file.reader.Close()
			delete(r.opened, number)
		}
	}
	at := r.catalog.Places[seq]
	if file := r.opened[at.File]; file != nil {
		return file, nil
	}
	ref := r.stored.Files[at.File]
	reader, err := r.files.Open(ref)
	if err != nil {
		return nil, err
	}
	file := &openBlockFile{reader: reader}
	r.opened[at.File] = file
	for i, p := range r.catalog.Places {
		if p.File == at.File && p.Rows > 0 {
			file.last = i
		}
	}
	if r.stored.Packed {
		file.parquet, err = openParquet(reader)
		return file, err
	}
	if file.arrow, err = ipc.NewFileReader(io.NewSectionReader(reader.Window(), 0, ref.Size), ipc.WithAllocator(&r.arena)); err != nil {
		return nil, err
	}
	for _, field := range file.arrow.Schema().Fields() {
		file.columns = append(file.columns, r.catalog.Schemas[at.Schema].Index(field.Name))
	}
	return file, nil
}

func openParquet(r *Reader) (*parquet.File, error) {
	return parquet.OpenFile(r.Window(), r.size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
}

func (r *blockReader) read(seq int) (*Block, error) {
	at := r.catalog.Places[seq]
	r.block = Block{Seq: seq, Rows: at.Rows, tag: at.Tag, Columns: r.block.Columns[:0]}
	if at.Rows == 0 {
		return &r.block, nil
	}
	file, err := r.open(seq)
	if err != nil {
		return nil, err
	}
	schema := r.catalog.Schemas[at.Schema]
	r.vectors = table.Resize(r.vectors, len(schema))
	r.block.Schema, r.block.Columns = schema, table.Resize(r.block.Columns, len(schema))
	clear(r.block.Columns)
	if file.parquet != nil {
		for i, chunk := range file.parquet.RowGroups()[at.Batch].ColumnChunks() {
			if chunk.(*parquet.FileColumnChunk).NullCount() < int64(at.Rows) {
				r.vectors[i].Type, r.block.Columns[i] = schema[i].Type, &r.vectors[i]
				if err := columnar.ReadChunk(chunk, &r.vectors[i]); err != nil {
					return nil, err
				}
			}
		}
		return &r.block, nil
	}
	r.arena.Reset()
	record, err := file.arrow.RecordAt(at.Batch)
	if err != nil {
		return nil, err
	}
	for field, column := range record.Columns() {
		if i := file.columns[field]; column.NullN() < at.Rows {
			r.vectors[i], r.block.Columns[i] = table.Vector{Type: schema[i].Type, Nulls: r.vectors[i].Nulls}, &r.vectors[i]
			columnar.Unwrap(column.Data(), &r.vectors[i], &r.arena)
		}
	}
	return &r.block, nil
}

// ScanBlocks visits the blocks in parallel, starting them in order.
func (f *Files) ScanBlocks(ctx context.Context, stored *Blocks, turns *parallel.Turns, visit func(worker int, b *Block) error) error {
	var c catalog
	if err := f.ReadJSON(stored.Catalog, &c); err != nil {
		return err
	}
	return f.scanBlocks(ctx, stored, &c, turns, visit)
}

func (f *Files) scanBlocks(ctx context.Context, stored *Blocks, c *catalog, turns *parallel.Turns, visit func(worker int, b *Block) error) error {
	readers, closeAll := f.newBlockReaders(stored, c)
	defer closeAll()
	return turns.Each(ctx, f.Threads, len(c.Places), func(worker, seq int) error {
		block, err := readers[worker].read(seq)
		if err != nil {
			return err
		}
		return visit(worker, block)
	})
}
