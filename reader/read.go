package reader

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"sync"
)

// Result describes the files that a Read went through.
type Result struct {
	Inputs []Input // one for each path
	Parts  []*Part // in order, those with no rows too
}

// Read reads the files of one drop in order, and hands their records to visit.
func Read(ctx context.Context, paths []string, spec *Spec, opts Options, visit Visit) (*Result, error) {
	s, err := newSession(ctx, spec, opts, visit)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := s.readFile(path); err != nil {
			return nil, err
		}
	}
	return &s.result, nil
}

var errDescribed = errors.New("the header has been read")

// Describe returns the first part of a file, reading no further than its header needs.
func Describe(ctx context.Context, path string, spec *Spec) (*Part, error) {
	s, err := newSession(ctx, spec, Options{}, nil)
	if err != nil {
		return nil, err
	}
	if err := s.readFile(path); !errors.Is(err, errDescribed) {
		return nil, err
	}
	return s.result.Parts[0], nil
}

// session is one Read.
type session struct {
	Options
	ctx      context.Context
	spec     *Spec
	visit    Visit // nil to stop at the first header
	result   Result
	progress *progress
	seq      int // of the next block

	mutex     sync.Mutex
	err       error
	failedSeq int
}

func newSession(ctx context.Context, spec *Spec, opts Options, visit Visit) (*session, error) {
	opts.Threads = max(opts.Threads, 1)
	if opts.ChunkSize <= 0 {
		opts.ChunkSize = defaultChunkSize
	}
	opts.ChunkSize = min(opts.ChunkSize, 8*maxRowBytes)
	return &session{Options: opts, ctx: ctx, spec: spec, visit: visit, progress: &progress{}}, spec.Check()
}

func (s *session) readFile(path string) error {
	file, err := openInput(path)
	if err != nil {
		return err
	}
	defer file.Close()
	s.progress = &progress{report: s.Progress, size: file.info.Size()}
	if err := s.unpack(file, func(m *member) error { return s.readPart(filepath.Base(path), m) }); err != nil {
		// A file that is still being written can look broken in any way.
		if changed := file.checkUnchanged(); changed != nil {
			return changed
		}
		return err
	}
	input, err := file.finish()
	s.progress.reach(input.Size)
	s.result.Inputs = append(s.result.Inputs, input)
	return err
}

func (s *session) readPart(file string, m *member) error {
	if err := s.stopped(); err != nil {
		return err
	}
	p := &Part{File: file, Member: m.path, Spec: s.spec, Format: s.spec.formatOf(m.name)}
	switch p.Format {
	case XLSX:
		return m.withRandomAccess(p, s.readWorkbook)
	case Parquet:
		return m.withRandomAccess(p, s.readParquet)
	case Arrow:
		return m.withRandomAccess(p, s.readArrow)
	case JSONLines, XML:
		return s.readKeyed(p, m)
	}
	t, err := openText(p, m.name, m.content)
	if err != nil {
		return err
	}
	open := openDelimited
	if p.Format == Fixed {
		open = openFixed
	}
	l, err := open(p, t)
	if err != nil {
		return err
	}
	b, err := s.begin(p)
	if err != nil {
		return err
	}
	return s.readRecords(b, l, t, m.file)
}

// begin takes a part whose header is known.
func (s *session) begin(p *Part) (*binding, error) {
	b, err := bind(p)
	if err != nil {
		return nil, err
	}
	if s.result.Parts = append(s.result.Parts, p); s.visit == nil {
		return nil, errDescribed
	}
	return b, nil
}

// reserve numbers the next n blocks, which must then all be delivered. Calls must not overlap.
func (s *session) reserve(n int) (first int) {
	s.seq += n
	return s.seq - n
}

func (s *session) runWorkers(n int, work func(worker int)) error {
	var group sync.WaitGroup
	for worker := range n {
		group.Go(func() { work(worker) })
	}
	group.Wait()
	return s.err
}

// deliver visits a block, unless an earlier one has failed.
func (s *session) deliver(worker int, b *Block) {
	s.mutex.Lock()
	skip := s.err != nil && s.failedSeq <= b.Seq
	s.mutex.Unlock()
	if skip {
		return
	}
	if err := s.visit(worker, b); err != nil {
		s.fail(b.Seq, err)
	}
}

// fail records the error of a block, unless an earlier one has failed.
func (s *session) fail(seq int, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err == nil || seq < s.failedSeq {
		s.err, s.failedSeq = err, seq
	}
}

// stopped says why no more blocks are to be numbered, if that is so.
func (s *session) stopped() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err != nil {
		return s.err
	}
	return context.Cause(s.ctx)
}

// progress reports how much of one file has been read, each byte once.
type progress struct {
	report func(bytes int)
	size   int64

	mutex          sync.Mutex
	read, reported int64
}

func (p *progress) reach(position int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if position = min(position, p.size); position > p.reported && p.report != nil {
		p.report(int(position - p.reported))
		p.reported = position
	}
}

// meteredFile counts the bytes read from a file as progress.
type meteredFile struct {
	io.ReaderAt
	progress *progress
}

func (m meteredFile) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := m.ReaderAt.ReadAt(buffer, offset)
	m.progress.mutex.Lock()
	m.progress.read += int64(n)
	read := m.progress.read
	m.progress.mutex.Unlock()
	m.progress.reach(read)
	return n, err
}
