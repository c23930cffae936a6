package reader

import (
	"archive/tar"
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// member is the content of a file, or of one file in an archive, with any compression undone.
type member struct {
	path    string // inside the archive, or ""
	name    string // the base name, less a compression suffix
	content io.Reader

	file   *inputFile // nil unless the content is just this file's bytes
	random *io.SectionReader
	again  func(use func(*member) error) error // reads the member once more
}

// unpacker walks the members of one file.
type unpacker struct {
	name    string
	file    *inputFile
	bytes   io.ReaderAt
	pattern string
	budget  *expansion
	use     func(*member) error

	count int
	seen  []string
}

// unpack calls use for each member of a file, in the order in which they are stored.
func (s *session) unpack(file *inputFile, use func(*member) error) error {
	u := &unpacker{name: file.info.Name(), file: file, bytes: meteredFile{file, s.progress}, pattern: s.spec.Member, use: use}
	return u.walk(&file.sum)
}

// walk copies to sum whatever it reads from the start of the file on.
func (u *unpacker) walk(sum io.Writer) error {
	size := u.file.info.Size()
	if size == 0 {
		return errEmpty(&Part{File: u.name})
	}
	u.budget = newExpansion(size)
	if strings.EqualFold(path.Ext(u.name), ".zip") {
		return u.walkZip()
	}
	random := io.NewSectionReader(u.bytes, 0, size)
	return u.decompress(u.name, io.TeeReader(random, sum), func(name string, content io.Reader) error {
		if strings.EqualFold(path.Ext(name), ".tar") {
			return u.walkTar(content)
		}
		m := &member{name: name, content: content}
		if name == u.name {
			m.file, m.random = u.file, random
		}
		return u.offer(m)
	})
}

// offer hands a member to the caller.
func (u *unpacker) offer(m *member) error {
	u.count++
	number := u.count
	m.again = func(use func(*member) error) error {
		second := &unpacker{name: u.name, file: u.file, bytes: u.file, pattern: u.pattern}
		found := errors.New("found")
		second.use = func(m *member) error {
			if second.count < number {
				return nil
			}
			if err := use(m); err != nil {
				return err
			}
			return found
		}
		if err := second.walk(io.Discard); !errors.Is(err, found) {
			return err
		}
		return nil
	}
	return u.use(m)
}

var tarSuffixes = map[string]bool{".tgz": true, ".tzst": true, ".tbz2": true, ".txz": true}

// decompress undoes the compression that a name's suffix shows, if any.
func (u *unpacker) decompress(name string, source io.Reader, use func(name string, content io.Reader) error) error {
	suffix := path.Ext(name)
	inner := strings.TrimSuffix(name, suffix)
	if suffix = strings.ToLower(suffix); tarSuffixes[suffix] {
		inner, suffix = inner+".tar", "."+suffix[2:]
	}
	var content io.Reader
	var err error
	buffered := func() io.Reader { return bufio.NewReaderSize(source, pieceSize) }
	switch suffix {
	case ".gz", ".gzip":
		content, err = gzip.NewReader(buffered())
	case ".bz2":
		content = bzip2.NewReader(buffered())
	case ".xz":
		content, err = xz.NewReader(buffered())
	case ".zst", ".zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(buffered(), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			defer decoder.Close()
		}
		content = decoder
	default:
		return use(name, source)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, damaged(err))
	}
	return use(inner, u.budget.limit(content))
}

var errDamaged = errors.New("the file is damaged, cut short or not what its name says")

func damaged(err error) error { return fmt.Errorf("%w (%w): have it sent again", errDamaged, err) }

// entry reads a file of an archive if it is wanted.
func (u *unpacker) entry(name string, open func() (io.ReadCloser, error)) error {
	if u.seen = append(u.seen, name); len(u.seen) > maxMembers {
		return fmt.Errorf("%s: the archive has more than the limit of %d files", u.name, maxMembers)
	}
	name = strings.TrimPrefix(strings.ToValidUTF8(strings.ReplaceAll(name, `\`, "/"), "?"), "./")
	base := path.Base(name)
	whole, _ := path.Match(u.pattern, name)
	last, _ := path.Match(u.pattern, base)
	if strings.HasPrefix(base, ".") || strings.HasPrefix(name, "__MACOSX/") || u.pattern != "" && !whole && !last {
		return nil
	}
	source, err := open()
	if err != nil {
		return fmt.Errorf("%s/%s: %w", u.name, name, err)
	}
	defer source.Close()
	return u.decompress(base, source, func(inner string, content io.Reader) error {
		return u.offer(&member{path: name, name: inner, content: content})
	})
}

func (u *unpacker) checkFound() error {
	switch {
	case u.count > 0:
		return nil
	case u.pattern == "" || len(u.seen) == 0:
		return fmt.Errorf("%s: the archive has no files to read", u.name)
	}
	return fmt.Errorf("%s: no file in the archive matches `member: %s`: it has %s", u.name, u.pattern, list(u.seen))
}

func (u *unpacker) walkZip() error {
	archive, err := zip.NewReader(u.bytes, u.file.info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are never used as paths
		return fmt.Errorf("%s: %w", u.name, damaged(err))
	}
	if len(archive.File) > maxMembers {
		return fmt.Errorf("%s: the archive has more than the limit of %d files", u.name, maxMembers)
	}
	for _, f := range archive.File {
		if !f.Mode().IsRegular() {
			continue
		}
		if err := u.entry(f.Name, func() (io.ReadCloser, error) { return u.budget.open(f) }); err != nil {
			return err
		}
	}
	return u.checkFound()
}

func (u *unpacker) walkTar(content io.Reader) error {
	watched := &endWatcher{Reader: content}
	sparse := newExpansion(u.file.info.Size()) // files with holes expand too
	for archive := tar.NewReader(watched); ; {
		header, err := archive.Next()
		if err == io.EOF && watched.starved { // the library takes a cut between two files for the end
			err = io.ErrUnexpectedEOF
		} else if err == io.EOF {
			break
		}
		if err != nil {
			return fmt.Errorf("%s: %w", u.name, damaged(err))
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if err := u.entry(header.Name, func() (io.ReadCloser, error) { return io.NopCloser(sparse.limit(archive)), nil }); err != nil {
			return err
		}
	}
	// A compressed stream's own checksum comes after the archive's end.
	if _, err := io.Copy(io.Discard, content); err != nil {
		return fmt.Errorf("%s: %w", u.name, err)
	}
	return u.checkFound()
}

// endWatcher notes when more is asked of a reader than it has.
type endWatcher struct {
	io.Reader
	starved bool
}

func (w *endWatcher) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.starved = w.starved || n < len(p) && err != nil
	return n, err
}

// expansion is how many more bytes the decompressors of one file may give.
type expansion struct{ left int64 }

var errExpansion = fmt.Errorf("the file expands to more than the limit of %d times its size: unpack it first if it is genuine", maxExpansion)

func newExpansion(size int64) *expansion { return &expansion{freeExpansion + maxExpansion*size} }

func (e *expansion) limit(r io.Reader) io.Reader { return expander{r, e} }

func (e *expansion) open(f *zip.File) (io.ReadCloser, error) {
	const encrypted = 1
	if f.Flags&encrypted != 0 {
		return nil, errors.New("it is protected by a password: unpack it first")
	}
	r, err := f.Open()
	if err != nil {
		return nil, damaged(err)
	}
	return struct {
		io.Reader
		io.Closer
	}{e.limit(r), r}, nil
}

type expander struct {
	source io.Reader
	budget *expansion
}

func (e expander) Read(p []byte) (int, error) {
	n, err := e.source.Read(p)
	if e.budget.left -= int64(n); e.budget.left < 0 {
		return 0, errExpansion
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errExpansion) && !errors.Is(err, errDamaged) {
		err = damaged(err)
	}
	return n, err
}

// withRandomAccess serves the formats that keep their directory at the end. Packed
// content has to go through a temporary file for that.
func (m *member) withRandomAccess(p *Part, read func(*Part, *io.SectionReader) error) error {
	if m.random != nil {
		return read(p, m.random)
	}
	spool, discard, err := temporaryFile()
	if err != nil {
		return err
	}
	defer discard()
	size, err := io.Copy(spool, m.content)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Name(), err)
	}
	if size == 0 {
		return errEmpty(p)
	}
	return read(p, io.NewSectionReader(spool, 0, size))
}

// temporaryFile returns a private file that, where the system allows it, not even a crash leaves behind.
func temporaryFile() (file *os.File, discard func(), err error) {
	if file, err = os.CreateTemp("", "starload-*"); err != nil {
		return nil, nil, err
	}
	removed := os.Remove(file.Name()) == nil
	return file, func() {
		if file.Close(); !removed {
			os.Remove(file.Name())
		}
	}, nil
}
