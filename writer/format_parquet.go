package writer

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/starload/starload/internal/columnar"
	"github.com/starload/starload/table"
)

var parquetFormat = &fileFormat{extension: "parquet"}

// A row group ends at DuckDB's own size, or sooner if its rows are wide.
const (
	rowGroupRows  = 122_880
	rowGroupBytes = 8 << 20
)

// parquetFile gathers small commits into row groups. Two slots take turns, so that
// one is encoded in the background while the other fills.
type parquetFile struct {
	writer  *columnar.ParquetWriter
	slots   [2]parquetSlot
	filling int
}

type parquetSlot struct {
	group   *columnar.RowGroup
	encoded chan error // not nil from the start of encoding until the group is written
}

func newParquetFile(w io.Writer, schema table.Schema) *parquetFile {
	f := &parquetFile{writer: columnar.NewParquetWriter(w, columnar.ParquetColumns(schema), &parquet.Snappy)}
	for i := range f.slots {
		f.slots[i].group = f.writer.NewRowGroup()
	}
	return f
}

// take moves the rows into the file and empties the vectors.
func (f *parquetFile) take(columns []*table.Vector) error {
	slot := &f.slots[f.filling]
	if err := slot.write(); err != nil {
		return err
	}
	slot.group.Append(columns)
	size := 0
	for i, v := range slot.group.Vectors {
		columns[i].Reset()
		size += 8*len(v.Ints) + 4*len(v.Offsets) + len(v.Bytes)
	}
	if size >= rowGroupBytes || slot.group.Vectors[0].Len() >= rowGroupRows {
		f.encode()
	}
	return nil
}

func (f *parquetFile) encode() {
	slot := &f.slots[f.filling]
	f.filling = 1 - f.filling
	slot.encoded = make(chan error, 1)
	go func() { slot.encoded <- slot.group.Encode() }()
}

// write waits for the slot's row group, if it has one, and appends it to the file.
func (s *parquetSlot) write() error {
	if s.encoded == nil {
		return nil
	}
	err := <-s.encoded
	s.encoded = nil
	if err != nil {
		return err
	}
	return s.group.Commit()
}

func (f *parquetFile) close() error {
	if slot := &f.slots[f.filling]; slot.encoded == nil && slot.group.Vectors[0].Len() > 0 {
		f.encode()
	}
	return errors.Join(f.slots[f.filling].write(), f.slots[1-f.filling].write(), f.writer.Close())
}
