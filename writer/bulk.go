package writer

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/table"
)

// fileFormat is a way to lay out rows in a file.
type fileFormat struct {
	extension  string
	header     func(table.Schema) []byte // may be nil
	trailer    []byte
	appendRows func(dst []byte, schema table.Schema, columns []*table.Vector) []byte // nil for Parquet
}

// MaxDigestBytes is the size of the largest file whose every byte a script checks. A
// database must hold such a file as one value, and its hash functions are slow.
const MaxDigestBytes = 8 << 20

// Bulk writes one file. Encoders prepare its rows in parallel and commit them in turn.
type Bulk struct {
	format  *fileFormat
	schema  table.Schema
	create  func(name string) (io.WriteCloser, error)
	export  bool // the file is written even if it has no rows
	digest  hash.Hash
	out     *summingWriter
	parquet *parquetFile
	file    File
	order   ordering
}

// NewBulk starts the file of a load, for a target that passes Check. It calls create
// when the first rows are committed.
func (t Target) NewBulk(tableName string, load Load, create func(name string) (io.WriteCloser, error)) *Bulk {
	format := t.fileFormat()
	name := FileName(tableName, load.Name+"."+format.extension)
	return &Bulk{format: format, schema: load.fileSchema(), create: create, digest: dialects[t.Dialect].newDigest(), file: File{Name: name}}
}

// NewExport starts a "csv" or "parquet" file on w, which Close leaves open.
func NewExport(w io.Writer, schema table.Schema, format string) *Bulk {
	b := &Bulk{format: csvFormat, schema: schema, export: true}
	if format == "parquet" {
		b.format = parquetFormat
	}
	b.create = func(string) (io.WriteCloser, error) { return leftOpen{w}, nil }
	return b
}

type leftOpen struct{ io.Writer }

func (leftOpen) Close() error { return nil }

// FileName returns TABLE.SUFFIX. Bytes of the table's name that could mean something
// to a file system or a database client are written as %XX.
func FileName(tableName, suffix string) string {
	const longest = 150
	var name []byte
	for _, c := range []byte(tableName) {
		if c == '_' || c == '-' && len(name) > 0 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' {
			name = append(name, c)
		} else {
			name = fmt.Appendf(name, "%%%02X", c)
		}
	}
	if len(name) > longest {
		name = append(name[:longest], Sum(name)...)
	}
	return string(name) + "." + suffix
}

// fileSchema names the columns of the bulk file. A Match column that is also Set gets
// the prefix match_.
func (l Load) fileSchema() table.Schema {
	schema := slices.Concat(l.Match, l.Set)
	for i := range l.Match {
		name := schema[i].Name
		schema[i].Name = ""
		for slices.ContainsFunc(schema, func(f table.Field) bool { return strings.EqualFold(f.Name, name) }) {
			name = "match_" + name
		}
		schema[i].Name = name
	}
	return schema
}

func (b *Bulk) open() error {
	if b.out != nil {
		return nil
	}
	w, err := b.create(b.file.Name)
	if err != nil {
		return err
	}
	b.out = &summingWriter{to: w, hash: xxh3.New(), digest: b.digest}
	switch {
	case b.format == parquetFormat:
		b.parquet = newParquetFile(b.out, b.schema)
	case b.format.header != nil:
		_, err = b.out.Write(b.format.header(b.schema))
	}
	return err
}

// Close finishes the file and describes it. A load with no rows has no file.
func (b *Bulk) Close() (File, error) {
	if b.out == nil && !b.export {
		return File{}, nil
	}
	err := b.open()
	switch {
	case err != nil:
		return File{}, err
	case b.parquet != nil:
		err = b.parquet.close()
	case len(b.format.trailer) > 0:
		_, err = b.out.Write(b.format.trailer)
	}
	b.file.Bytes, b.file.Sum = b.out.bytes, SpellSum(b.out.hash.Sum64())
	if b.out.digest != nil {
		b.file.Digest = hex.EncodeToString(b.out.digest.Sum(nil))
	}
	b.file.Ascending = b.order.ascending()
	return b.file, errors.Join(err, b.out.to.Close())
}

type summingWriter struct {
	to     io.WriteCloser
	hash   *xxh3.Hasher
	digest hash.Hash // nil once the file is too large
	bytes  int64
}

func (w *summingWriter) Write(p []byte) (int, error) {
	_, _ = w.hash.Write(p) // cannot fail
	if w.bytes += int64(len(p)); w.bytes > MaxDigestBytes {
		w.digest = nil
	} else if w.digest != nil {
		w.digest.Write(p)
	}
	return w.to.Write(p)
}

// Encoder prepares rows for a Bulk. Each goroutine needs its own.
type Encoder struct {
	bulk       *Bulk
	encoded    []byte
	held       []*table.Vector // Parquet is encoded later, a whole row group at a time
	rows       int64
	lastColumn int64
	order      ordering
}

// NewEncoder returns an encoder, which can be used again after each Commit.
func (b *Bulk) NewEncoder() *Encoder {
	e := &Encoder{bulk: b}
	if b.format == parquetFormat {
		e.held = table.NewVectors(b.schema)
	}
	return e
}

// Encode adds rows, given as the load's Match columns and then its Set columns.
// It keeps no reference to them.
func (e *Encoder) Encode(columns []*table.Vector) error {
	b := e.bulk
	if len(columns) != len(b.schema) {
		return fmt.Errorf("%s: got %d columns for a file of %d", b.file.Name, len(columns), len(b.schema))
	}
	rows := columns[0].Len()
	for i, v := range columns {
		want := b.schema[i]
		sameForm := v.Type.Kind == want.Type.Kind && v.Type.Scale == want.Type.Scale && v.Type.IsBytes() == want.Type.IsBytes()
		if v.Len() != rows || !sameForm {
			return fmt.Errorf("%s: column %s got %d values of %s, not %d of %s", b.file.Name, want.Name, v.Len(), v.Type, rows, want.Type)
		}
	}
	if rows == 0 {
		return nil
	}
	e.rows += int64(rows)
	switch first := columns[0]; {
	case b.format == parquetFormat:
		for c, v := range columns {
			e.held[c].AppendAll(v)
		}
		return nil
	case b.format == csvFormat && !b.export:
		e.lastColumn += spelledSize(columns[len(columns)-1])
	case b.format == bcpFormat:
		if first.Type.Kind == table.Int && len(first.Nulls) == 0 && slices.IsSorted(first.Ints) {
			e.order.extend(ordering{started: true, first: first.Ints[0], last: first.Ints[rows-1]})
		} else {
			e.order.broken = true
		}
	}
	e.encoded = b.format.appendRows(e.encoded, b.schema, columns)
	return nil
}

// Commit appends the encoded rows to the file. Calls on one Bulk must not overlap.
func (e *Encoder) Commit() error {
	b := e.bulk
	if e.rows == 0 {
		return nil
	}
	err := b.open()
	switch {
	case err != nil:
	case b.parquet != nil:
		err = b.parquet.take(e.held)
	default:
		_, err = b.out.Write(e.encoded)
	}
	b.file.Rows += e.rows
	b.file.LastColumn += e.lastColumn
	b.order.extend(e.order)
	*e = Encoder{bulk: b, encoded: e.encoded[:0], held: e.held}
	return err
}

// ordering follows whether a run of integers is in order.
type ordering struct {
	started, broken bool
	first, last     int64
}

func (o *ordering) extend(next ordering) {
	if !o.started {
		o.first = next.first
	}
	o.broken = o.broken || next.broken || o.started && next.first < o.last
	o.started, o.last = o.started || next.started, next.last
}

func (o *ordering) ascending() bool { return o.started && !o.broken }

// spelledSize counts a vector's values and the bytes of their text.
func spelledSize(v *table.Vector) (size int64) {
	var text []byte
	if isConstant(v) {
		return int64(v.Len() * (1 + len(v.AppendText(nil, 0))))
	}
	for i := range v.Len() {
		if !v.IsNull(i) {
			text = v.AppendText(text[:0], i)
			size += 1 + int64(len(text))
		}
	}
	return size
}
