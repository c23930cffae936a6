package workload

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/starload/starload/internal/parallel"
)

// fieldsPerChunk makes chunks of about a megabyte.
const fieldsPerChunk = 100_000

func writeJob(dir, text string) error {
	if err := os.MkdirAll(filepath.Join(dir, "drops"), 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "starload.yaml"), []byte(text), 0o666)
}

func (o Options) dropName(source, date string) string {
	name := "drops/" + source + "_" + date + ".csv"
	if o.Gzip {
		return name + ".gz"
	}
	return name
}

// source spells an entry of a job file's sources.
func (o Options) source(name string, columns []Column) string {
	text := fmt.Sprintf("  %s:\n    files: %s\n    columns:\n", name, o.dropName(name, "{date}"))
	for _, c := range columns {
		text += fmt.Sprintf("      %s: %s\n", c.Name, c.Type)
	}
	return text
}

// writeDrop writes a header and the rows that fields spells, on all cores.
func (o Options) writeDrop(dir, source string, night int, columns []Column, rows int, fields func(l *line, i int)) error {
	file, err := os.Create(filepath.Join(dir, o.dropName(source, fmt.Sprintf("2027-01-%02d", night))))
	if err != nil {
		return err
	}
	header := func(l *line, _ int) {
		for i, name := range names(columns) {
			if i > 0 {
				l.next()
			}
			l.text(name)
		}
	}
	chunkRows := fieldsPerChunk / len(columns)
	chunks := rows/chunkRows + 1
	lines := make([]*line, runtime.GOMAXPROCS(0))
	stream := gzipStream{workers: make([]deflater, len(lines))}
	var turns parallel.Turns
	err = parallel.Each(context.Background(), len(lines), chunks, func(worker, chunk int) error {
		if lines[worker] == nil {
			lines[worker] = newLine(o.Quoted)
		}
		l := lines[worker]
		if l.bytes = l.bytes[:0]; chunk == 0 {
			l.row(header, 0)
		}
		for i := chunk * chunkRows; i < min(rows, (chunk+1)*chunkRows); i++ {
			l.row(fields, i)
		}
		out := l.bytes
		if o.Gzip {
			out = stream.compress(worker, l.bytes, chunk == 0)
		}
		return turns.Do(chunk, func() error {
			if o.Gzip {
				out = stream.finish(out, l.bytes, chunk == chunks-1)
			}
			_, err := file.Write(out)
			return err
		})
	})
	return errors.Join(err, file.Close())
}

// gzipStream compresses chunks in parallel into a single gzip member, as pigz does.
// One member a chunk would be simpler, but easier to read than what users are sent.
type gzipStream struct {
	workers   []deflater
	sum, size uint32
}

type deflater struct {
	*flate.Writer
	out bytes.Buffer
}

func (s *gzipStream) compress(worker int, chunk []byte, isFirst bool) []byte {
	d := &s.workers[worker]
	if d.out.Reset(); isFirst {
		d.out.WriteString("\x1f\x8b\x08" + strings.Repeat("\x00", 6) + "\xff")
	}
	// The level is valid and a bytes.Buffer takes every write, so none of these can fail.
	if d.Writer == nil {
		d.Writer, _ = flate.NewWriter(nil, 6)
	}
	d.Reset(&d.out)
	_, _ = d.Write(chunk)
	_ = d.Flush()
	return d.out.Bytes()
}

// finish must see the chunks in order. It ends the member after the last.
func (s *gzipStream) finish(compressed, chunk []byte, isLast bool) []byte {
	s.sum, s.size = crc32.Update(s.sum, crc32.IEEETable, chunk), s.size+uint32(len(chunk))
	if !isLast {
		return compressed
	}
	const emptyFinalBlock = "\x03\x00"
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(append(compressed, emptyFinalBlock...), s.sum), s.size)
}
