package reader

import (
	"fmt"
	"slices"

	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/reader/internal/scan"
)

// splitter knows the records of one text format. Each worker has its own.
type splitter interface {
	// survey finds the whole records in text, which starts at a record. Unless the
	// text is the last, it may leave some at the end unused.
	survey(text []byte, last bool, s *survey)
	// split finds the cells of one record.
	split(text []byte, r *record)
}

// survey is where the records of a chunk lie. Its lines count from 0.
type survey struct {
	records []span
	indexed int // rows that the index found instead
	used    int
	lines   int
	depth   int // XML elements opened, less those closed

	problem     string // refuses the file
	problemLine int
}

type span struct{ start, end, line int32 }

var tooLong = fmt.Sprintf("the row is longer than the limit of %d MiB: look for a quote or tag that is never closed, or set `escape` or `quote: none`", maxRowBytes>>20)

func (s *survey) add(start, end, line int) {
	if end-start > maxRowBytes {
		s.fail(line, tooLong)
	}
	s.records = append(s.records, span{int32(start), int32(end), int32(line)})
}

func (s *survey) fail(line int, problem string) {
	if s.problem == "" {
		s.problem, s.problemLine = problem, line
	}
}

// layout is what a format's header search hands to the pipeline.
type layout struct {
	boundary boundary
	splitter func() splitter // for a format that has no textSplitter
}

// textSplitter returns nil for a format whose records make no sense on their own.
func (b *binding) textSplitter() splitter {
	switch b.part.Format {
	case Delimited:
		return newDelimitedSplitter(b.part)
	case Fixed:
		return newFixedSplitter(b)
	case JSONLines:
		return newJSONSplitter(b)
	case XML:
		return newXMLSplitter(b)
	}
	return nil
}

// pipeline reads the records of a text format in parallel. Each worker surveys its
// chunk as if it started at a record. Then, in turn, it learns its first line and
// block number, and whether the chunk before left a record unfinished; only then,
// which is rare, does it survey again. Conversion and the visit are parallel again.
type pipeline struct {
	*session
	binding *binding
	layout  *layout
	text    *text
	file    *inputFile // if the chunks carry its checksum
	chunks  chunker

	turns parallel.Turns
	carry []byte
	line  int64
	depth int
}

// worker is the memory of one goroutine of a pipeline.
type worker struct {
	chunk     chunk
	survey    survey
	splitter  splitter
	index     *index
	builder   gridBuilder
	record    record
	converter *converter
	thinner   thinner
}

// readRecords reads what follows the header. The file is nil unless the text is all of it.
func (s *session) readRecords(b *binding, l *layout, t *text, file *inputFile) error {
	p := &pipeline{session: s, binding: b, layout: l, text: t, line: t.line}
	threads, size := s.Threads, s.ChunkSize
	if t.whole {
		threads, size = min(threads, len(t.head)/size+1), min(size, len(t.head)+1)
	}
	if file != nil && t.verbatim && !t.whole && s.ChunkSize%pieceSize == 0 {
		rowSize := len(t.head) / (countLines(t.head) + 1)
		p.file, file.sum = file, checksum{}
		p.chunks = &fileChunker{boundary: l.boundary, size: s.ChunkSize, overlap: min(max(4<<10, 16*rowSize), s.ChunkSize), file: file, body: t.offset}
	} else {
		source := t.reader()
		if threads > 1 && !t.whole {
			ahead, stop := readAhead(source, min(size, defaultChunkSize))
			defer stop()
			source = ahead
		}
		p.chunks = &streamChunker{boundary: l.boundary, size: size, source: source}
	}
	return s.runWorkers(threads, p.work)
}

func (p *pipeline) work(number int) {
	w := &worker{splitter: p.binding.textSplitter()}
	if w.splitter == nil {
		w.splitter = p.layout.splitter()
	}
	if d, ok := w.splitter.(*delimitedSplitter); ok {
		w.index = newIndex(d)
	}
	perBlock := blockRows(len(p.binding.part.Header))
	for p.chunks.next(&w.chunk) {
		var seq int
		var line int64
		if w.chunk.err == nil {
			p.survey(w)
		}
		if p.turns.Do(w.chunk.number, func() error {
			line = p.line
			if err := p.settle(w); err != nil {
				p.fail(p.seq, err)
				return err
			}
			seq = p.reserve((len(w.survey.records) + w.survey.indexed + perBlock - 1) / perBlock)
			return nil
		}) != nil {
			return
		}
		for from, total := 0, len(w.survey.records)+w.survey.indexed; from < total; from += perBlock {
			var g *grid
			if to := min(from+perBlock, total); w.survey.indexed > 0 {
				if g, line = w.index.rows(from, to, line); p.Wanted != nil {
					w.thinner.rows = p.Wanted(seq, w.thinner.rows[:0])
					g = w.thinner.thin(g)
				}
			} else {
				g = p.split(w, w.survey.records[from:to], line)
			}
			if w.converter == nil {
				w.converter = newConverter(p.binding)
			}
			p.deliver(number, w.converter.convert(g, seq))
			seq++
		}
		if len(w.chunk.text) > 4*max(p.ChunkSize, defaultChunkSize) { // let go of what a huge row needed
			w.chunk, w.builder, w.record, w.converter = chunk{}, gridBuilder{}, record{}, nil
		}
	}
}

func (p *pipeline) survey(w *worker) {
	text, s := w.chunk.text, &w.survey
	*s = survey{records: s.records[:0]}
	if w.index == nil || !w.index.build(text, s) {
		w.splitter.survey(text, w.chunk.last, s)
	}
	if at := p.text.firstInvalid(text[:s.used]); at >= 0 {
		if line := countLines(text[:at]); s.problem == "" || line <= s.problemLine {
			s.problem, s.problemLine = p.text.invalidReason(text, at), line
		}
	}
}

// settle is the part of a chunk's work that depends on the chunks before it.
func (p *pipeline) settle(w *worker) error {
	c, s, name := &w.chunk, &w.survey, p.binding.part.Name()
	if err := p.stopped(); err != nil {
		return err
	}
	if c.err != nil {
		return fmt.Errorf("%s: %w", name, c.err)
	}
	if p.file != nil {
		p.file.sum.addPieces(c.sums, c.size)
		p.progress.reach(p.file.sum.size)
	}
	if len(p.carry) > 0 {
		p.carry = append(slices.Grow(p.carry, len(c.text)+scan.Slack), c.text...)
		c.text = p.carry
		p.survey(w)
	}
	if s.used > 0 || len(p.carry) == 0 {
		p.carry = slices.Clone(c.text[s.used:])
	} else {
		c.text = nil
	}
	if len(p.carry) > maxRowBytes {
		s.fail(s.lines, tooLong)
	}
	if p.depth += s.depth; c.last && p.depth != 0 {
		s.fail(s.lines, "the XML ends before all its elements are closed: the file is cut short")
	}
	if s.problem != "" {
		return fmt.Errorf("%s line %d: %s", name, p.line+int64(s.problemLine), s.problem)
	}
	p.line += int64(s.lines)
	return nil
}

func (p *pipeline) split(w *worker, records []span, firstLine int64) *grid {
	w.builder.reset(p.binding.part.Forms)
	for _, s := range records {
		text := w.chunk.text[s.start:s.end]
		w.record.reset()
		w.record.line = firstLine + int64(s.line)
		if w.splitter.split(text, &w.record); !w.record.blank {
			w.builder.add(&w.record, text, w.record.line)
		}
	}
	return w.builder.finish(p.binding.part.Format != XLSX)
}
