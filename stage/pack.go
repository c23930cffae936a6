package stage

import (
	"context"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// Pack stores the same rows again as compressed Parquet, in fewer and larger blocks.
func (f *Files) Pack(ctx context.Context, stored *Blocks) (*Blocks, error) {
	var old catalog
	if err := f.ReadJSON(stored.Catalog, &old); err != nil {
		return nil, err
	}
	readers, closeAll := f.newBlockReaders(stored, &old)
	defer closeAll()
	packed := &Blocks{Rows: stored.Rows, Packed: true}
	fresh := catalog{Schemas: old.Schemas, Note: old.Note}
	for groups := groupBlocks(old.Places); len(groups) > 0; {
		const groupsToFile = 128
		schema := old.Places[groups[0][0]].Schema
		n := 1
		for n < min(len(groups), groupsToFile) && old.Places[groups[n][0]].Schema == schema {
			n++
		}
		for i, group := range groups[:n] {
			at := place{File: len(packed.Files), Batch: i, Schema: schema, Tag: old.Places[group[0]].Tag}
			for _, seq := range group {
				at.Rows += old.Places[seq].Rows
			}
			fresh.Places = append(fresh.Places, at)
		}
		ref, err := f.packFile(ctx, readers, old.Schemas[schema], groups[:n])
		if err != nil {
			return nil, err
		}
		packed.Files, groups = append(packed.Files, ref), groups[n:]
	}
	var err error
	packed.Catalog, err = f.WriteJSON("packed-catalog", fresh)
	return packed, err
}

// groupBlocks joins neighbours of one part, which compress better together.
func groupBlocks(places []place) (groups [][]int) {
	const mostBlocks = 12
	rows := 0
	for seq, at := range places {
		if at.Rows == 0 {
			continue
		}
		last := len(groups) - 1
		if last < 0 || len(groups[last]) == mostBlocks || rows+at.Rows > reader.MaxBlockRows ||
			places[groups[last][0]].Tag != at.Tag || places[groups[last][0]].Schema != at.Schema {
			groups, last, rows = append(groups, nil), last+1, 0
		}
		groups[last], rows = append(groups[last], seq), rows+at.Rows
	}
	return groups
}

// packedColumns gives a dictionary to the columns whose sample repeats its values.
func packedColumns(sample *Block) []columnar.ParquetColumn {
	columns := columnar.ParquetColumns(sample.Schema)
	for i, v := range sample.Columns {
		if v == nil || v.Type.Kind == table.Bool {
			continue
		}
		distinct := map[string]bool{}
		for row := range sample.Rows {
			distinct[v.String(row)] = true
		}
		switch {
		case len(distinct) <= sample.Rows/2:
			columns[i].Encoding = &parquet.RLEDictionary
		case !v.Type.IsBytes() && v.Type.Kind != table.Float:
			columns[i].Encoding = &parquet.DeltaBinaryPacked
		}
	}
	return columns
}

func (f *Files) packFile(ctx context.Context, readers []blockReader, schema table.Schema, groups [][]int) (Ref, error) {
	sample, err := readers[0].read(groups[0][0])
	if err != nil {
		return Ref{}, err
	}
	out, err := f.Create("packed.parquet")
	if err != nil {
		return Ref{}, err
	}
	file := columnar.NewParquetWriter(out, packedColumns(sample), &zstd.Codec{Level: zstd.SpeedDefault})
	encoders := make([]*columnar.RowGroup, f.Threads)
	var turns parallel.Turns
	err = turns.Each(ctx, f.Threads, len(groups), func(worker, i int) error {
		if encoders[worker] == nil {
			encoders[worker] = file.NewRowGroup()
		}
		for _, seq := range groups[i] {
			block, err := readers[worker].read(seq)
			if err != nil {
				return err
			}
			encoders[worker].Append(WithNulls(schema, block.Columns, block.Rows))
		}
		if err := encoders[worker].Encode(); err != nil {
			return err
		}
		return turns.Do(i, encoders[worker].Commit)
	})
	if err == nil {
		err = file.Close()
	}
	if err != nil {
		return Ref{}, err
	}
	return out.Finish()
}

// WithNulls returns the vectors with a column of NULLs in place of each nil one.
func WithNulls(schema table.Schema, vectors []*table.Vector, rows int) []*table.Vector {
	if !slices.Contains(vectors, nil) {
		return vectors
	}
	vectors = slices.Clone(vectors)
	for i, v := range vectors {
		if v == nil {
			vectors[i] = table.NullVector(schema[i].Type, rows)
		}
	}
	return vectors
}
