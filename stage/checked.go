package stage

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/table"
)

const (
	extent     = 16 << 10 // bytes under one checksum
	smallFile  = 1 << 20  // up to here a file is read whole, and needs no list of checksums
	sumsSuffix = ".sums"
)

// Ref names an immutable file of the state.
type Ref struct {
	Name string
	Size int64
	Sum  uint64 // of the checksums of its extents
}

// MarshalText spells the three with spaces between, as a manifest has thousands to read.
func (r Ref) MarshalText() ([]byte, error) {
	text := strconv.AppendInt(append(append(make([]byte, 0, 80), r.Name...), ' '), r.Size, 10)
	return strconv.AppendUint(append(text, ' '), r.Sum, 16), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Ref) UnmarshalText(text []byte) error {
	name, rest, _ := strings.Cut(string(text), " ")
	sizeText, sumText, _ := strings.Cut(rest, " ")
	size, sizeErr := strconv.ParseInt(sizeText, 10, 64)
	sum, sumErr := strconv.ParseUint(sumText, 16, 64)
	*r = Ref{name, size, sum}
	return cmp.Or(sizeErr, sumErr)
}

// DamageError says that a file of the state is not as it was written.
type DamageError struct{ Path, Problem string }

func (e *DamageError) Error() string {
	return fmt.Sprintf("the state is damaged: %s %s. Restore that file from a backup, or see what `starload verify` advises", e.Path, e.Problem)
}

// Writer writes a file of the state.
type Writer struct {
	files *Files
	out   *Output
	ref   Ref
	sums  []byte
}

func (w *Writer) Write(p []byte) (int, error) {
	w.ref.Size += int64(len(p))
	return w.out.Write(p)
}

func appendSums(sums, data []byte) []byte {
	for ; len(data) > 0; data = data[min(len(data), extent):] {
		sums = binary.LittleEndian.AppendUint64(sums, xxh3.Hash(data[:min(len(data), extent)]))
	}
	return sums
}

// Uncached says, before the first write, that the file will not be read soon.
func (w *Writer) Uncached(uncached bool) { w.out.Uncached = uncached }

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.ref.Size }

// Finish closes the file.
func (w *Writer) Finish() (Ref, error) {
	if err := w.out.Close(); err != nil {
		return Ref{}, err
	}
	w.ref.Sum = xxh3.Hash(w.sums)
	if w.ref.Size <= smallFile {
		return w.ref, nil
	}
	return w.ref, w.files.outputs.WriteFile(w.files.path(w.ref.Name+sumsSuffix), w.sums)
}

// Reader reads a file of the state, and checks every byte before it is used. Several
// goroutines may share it.
type Reader struct {
	path string
	size int64
	data []byte // the whole file, if it is small
	file File
	sums []byte // nil for a temporary file
}

func openChecked(fsys FS, path string, ref Ref) (*Reader, error) {
	r := &Reader{path: path, size: ref.Size}
	if ref.Size <= smallFile {
		data, err := ReadFile(fsys, path)
		if err != nil {
			return nil, missing(path, err)
		}
		if int64(len(data)) != ref.Size || xxh3.Hash(appendSums(nil, data)) != ref.Sum {
			return nil, &DamageError{path, "does not match its checksum"}
		}
		r.data = data
		return r, nil
	}
	var err error
	if r.sums, err = ReadFile(fsys, path+sumsSuffix); err != nil {
		return nil, missing(path+sumsSuffix, err)
	}
	if xxh3.Hash(r.sums) != ref.Sum {
		return nil, &DamageError{path + sumsSuffix, "does not match its checksum"}
	}
	if r.file, err = fsys.Open(path); err != nil {
		return nil, missing(path, err)
	}
	info, err := r.file.Stat()
	if err == nil && info.Size() != ref.Size {
		err = &DamageError{path, fmt.Sprintf("has %d bytes and should have %d", info.Size(), ref.Size)}
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func missing(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &DamageError{path, "is missing"}
	}
	return err
}

// Close frees the file.
func (r *Reader) Close() {
	if r != nil && r.file != nil {
		_ = r.file.Close() // nothing was written that could be lost
	}
}

// Window is one goroutine's buffered view of a Reader.
type Window struct {
	reader *Reader
	start  int64
	buffer []byte
	ahead  int // bytes to read beyond what is asked for; grows while reads are sequential
}

// Window returns a new view.
func (r *Reader) Window() *Window { return &Window{reader: r} }

const usualAhead = 64 << 10

// Slice returns at least n bytes from offset, valid until the next call.
func (w *Window) Slice(offset int64, n int) ([]byte, error) { return w.slice(offset, n, usualAhead) }

func (w *Window) slice(offset int64, n, maxAhead int) ([]byte, error) {
	r := w.reader
	if offset < 0 || offset+int64(n) > r.size {
		return nil, io.ErrUnexpectedEOF
	}
	if r.file == nil {
		return r.data[offset:], nil
	}
	held := w.start + int64(len(w.buffer))
	if offset >= w.start && offset+int64(n) <= held {
		return w.buffer[offset-w.start:], nil
	}
	start, end, kept := offset, offset+int64(n), 0
	if offset >= w.start && offset <= held {
		w.ahead = min(max(2*w.ahead, extent), maxAhead)
		kept = copy(w.buffer, w.buffer[offset-w.start:])
	} else if w.ahead = 0; r.sums != nil {
		start &^= extent - 1
	}
	end = min((end+int64(w.ahead)+extent-1)&^(extent-1), r.size)
	w.start, w.buffer = start, table.Resize(w.buffer, int(end-start))
	if err := r.read(w.buffer[kept:], start+int64(kept)); err != nil {
		w.start, w.buffer = 0, w.buffer[:0]
		return nil, err
	}
	return w.buffer[offset-start:], nil
}

// read fills p, which covers whole extents.
func (r *Reader) read(p []byte, offset int64) error {
	if n, err := r.file.ReadAt(p, offset); n < len(p) {
		return err
	}
	for ; r.sums != nil && len(p) > 0; offset += extent {
		n := min(len(p), extent)
		if xxh3.Hash(p[:n]) != binary.LittleEndian.Uint64(r.sums[offset/extent*8:]) {
			return &DamageError{r.path, fmt.Sprintf("does not match its checksum near byte %d", offset)}
		}
		p = p[n:]
	}
	return nil
}

// ReadAt implements io.ReaderAt, for the Arrow and Parquet libraries. Whole extents go straight to p.
func (w *Window) ReadAt(p []byte, offset int64) (n int, err error) {
	for end := min(offset+int64(len(p)), w.reader.size); offset < end; {
		size := int(min(end-offset, extent-offset%extent))
		var data []byte
		if size == extent && w.reader.file != nil {
			size = int(end-offset) &^ (extent - 1)
			err = w.reader.read(p[n:n+size], offset)
		} else if data, err = w.slice(offset, size, 0); err == nil {
			copy(p[n:], data[:size])
		}
		if err != nil {
			return n, err
		}
		n, offset = n+size, offset+int64(size)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
