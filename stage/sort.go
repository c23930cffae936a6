package stage

import (
	"bytes"
	"context"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unsafe"

	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/internal/parallel"
)

// Sorter is an external sort. Each worker fills a buffer of its own, which is sorted
// and spilled as a run when full.
type Sorter struct {
	files   *Files
	size    int
	buffers []sortBuffer

	mutex sync.Mutex
	runs  Runs
}

// sortBuffer holds records from its start and their entries from its end. The room
// between is kept as large as the entries, for the radix sort.
type sortBuffer struct {
	memory  []byte
	release func()
	used    int
	count   int
	_       [64]byte // keeps workers off each other's cache lines
}

const entrySize = int(unsafe.Sizeof(entry{}))

// NewSorter returns a sorter that holds up to the given bytes in memory.
func (f *Files) NewSorter(budget int64) *Sorter {
	const least, most = 1 << 20, 64 << 20 // larger buffers only miss the cache more
	size := int(min(max(budget/int64(f.Threads), least), most))
	if f.Grain > 0 {
		size = f.Grain * 16
	}
	return &Sorter{files: f, size: size, buffers: make([]sortBuffer, f.Threads)}
}

// Add copies a record into the sorter.
func (s *Sorter) Add(worker int, key, rank, value []byte) error {
	b := &s.buffers[worker]
	need := recordHead + len(key) + len(rank) + len(value) + 2*entrySize
	if b.used+2*entrySize*b.count+need > len(b.memory) {
		if err := s.flush(b, false); err != nil {
			return err
		}
		if need > len(b.memory) {
			b.free()
			b.memory, b.release = memory.Allocate((max(s.size, need) + entrySize) &^ (entrySize - 1))
		}
	}
	record := appendRecord(b.memory[b.used:b.used], key, rank, value)
	b.count++
	*(*entry)(unsafe.Pointer(&b.memory[len(b.memory)-entrySize*b.count])) = entry{prefixOf(record[recordHead : len(record)-len(value)]), uint64(b.used)}
	b.used += len(record)
	return nil
}

func (b *sortBuffer) free() {
	if b.release != nil {
		b.release()
	}
	b.memory, b.release = nil, nil
}

// flush turns a buffer into a run. A worker's last run stays in memory if it is small.
func (s *Sorter) flush(b *sortBuffer, last bool) error {
	if b.count == 0 {
		return nil
	}
	both := memory.View[entry](b.memory[len(b.memory)-2*entrySize*b.count:])
	spare, entries := both[:b.count], both[b.count:]
	slices.Reverse(entries)
	sortEntries(b.memory, entries, spare, 0)
	size, lines := b.used, min(b.used/b.count/64+2, 8)
	b.used, b.count = 0, 0
	return s.writeRun(size, last && size <= s.size/8, func(add func([]byte) error) error {
		const ahead = 12
		for i, e := range entries {
			memory.Prefetch(unsafe.Pointer(&b.memory[entries[min(i+ahead, len(entries)-1)].offset]), lines)
			_, _, end := measure(b.memory[e.offset:])
			if err := add(b.memory[e.offset : e.offset+uint64(end)]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Sorter) writeRun(size int, inMemory bool, fill func(add func(record []byte) error) error) error {
	run := &Run{reader: &Reader{}}
	var held *bytes.Buffer
	w := newRunWriter(nil, s.files.Limits)
	if inMemory {
		held = bytes.NewBuffer(make([]byte, 0, size))
		w.out = held
	} else {
		var err error
		if run.reader, err = s.files.createTemporary(); err != nil {
			return err
		}
		w.out = run.reader.file
	}
	s.mutex.Lock()
	s.runs, w.stagger = append(s.runs, run), bits.Reverse8(uint8(len(s.runs)))
	s.mutex.Unlock()
	pending := make([]byte, 0, min(size, writeUnit))
	err := fill(func(record []byte) (err error) {
		if len(pending)+len(record) > cap(pending) {
			err, pending = w.write(pending), pending[:0]
		}
		pending = append(pending, record...)
		return err
	})
	if err == nil {
		err = w.write(pending)
	}
	run.marks, run.size, run.count, run.reader.size = w.marks, w.size, w.count, w.size
	if inMemory {
		run.reader.data = held.Bytes()
	}
	return err
}

// createTemporary returns an empty file that is written directly and read without checksums.
func (f *Files) createTemporary() (*Reader, error) {
	if f.readOnly {
		return createNameless(filepath.Dir(f.dir))
	}
	path := f.path(f.newName("spill"))
	file, err := f.fs.Create(path, 0o600)
	if err != nil {
		return nil, err
	}
	return &Reader{path: path, file: file}, nil
}

// createNameless returns a file that not even a killed program leaves behind. It goes to
// the system's folder for temporary files if the given one may not be written.
func createNameless(dir string) (*Reader, error) {
	file, err := os.CreateTemp(dir, "spill-")
	if err != nil {
		if file, err = os.CreateTemp("", "starload-spill-"); err != nil {
			return nil, err
		}
	}
	_ = os.Remove(file.Name()) // Windows refuses until it is closed
	return &Reader{path: file.Name(), file: file}, nil
}

func (f *Files) removeTemporary(r *Reader) {
	if r != nil && r.file != nil {
		r.Close()
		_ = f.fs.RemoveAll(r.path) // the next sweep tries again
	}
}

// Finish frees the buffers and returns the runs, which are valid until Close. More
// records may be added afterwards.
func (s *Sorter) Finish(ctx context.Context) (Runs, error) {
	err := parallel.Each(ctx, s.files.Threads, len(s.buffers), func(_, i int) error {
		defer s.buffers[i].free()
		return s.flush(&s.buffers[i], true)
	})
	// Each worker reads every run through a buffer. Only as many are merged first as that calls for.
	most := min(max(int(s.files.Memory/8)/(s.files.Threads*3*extent), fewRuns), 512)
	if s.files.Grain > 0 {
		most = fewRuns
	}
	for err == nil && len(s.runs) > most {
		const size = fewRuns / 2
		merged := min(len(s.runs), ((len(s.runs)-most)/(size-1)+1)*size)
		old := s.runs[:merged]
		s.runs = slices.Clone(s.runs[merged:])
		groups := slices.Collect(slices.Chunk(old, size))
		err = parallel.Each(ctx, s.files.Threads, len(groups), func(_, i int) error {
			defer s.remove(groups[i])
			return s.mergeRuns(ctx, groups[i])
		})
		s.remove(old)
	}
	return s.runs, err
}

func (s *Sorter) mergeRuns(ctx context.Context, runs Runs) error {
	m := runs.NewMerger()
	return s.writeRun(writeUnit, false, func(add func([]byte) error) error {
		err := m.Enter(Span{})
		for n := 0; err == nil && m.Valid; n++ {
			if n%4096 == 0 && ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err = add(m.heap[0].record); err == nil {
				err = m.Next()
			}
		}
		return err
	})
}

func (s *Sorter) remove(runs Runs) {
	for _, run := range runs {
		s.files.removeTemporary(run.reader)
		*run = Run{}
	}
}

// Runs returns the runs so far.
func (s *Sorter) Runs() Runs { return slices.Clone(s.runs) }

// Close frees the sorter's memory and files.
func (s *Sorter) Close() {
	for i := range s.buffers {
		s.buffers[i].free()
	}
	s.remove(s.runs)
	s.runs = nil
}
