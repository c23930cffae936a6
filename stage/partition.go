package stage

import (
	"context"
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/starload/starload/internal/parallel"
)

// Partitions spills fingerprints, each with a number, by the high bits of their Lo.
type Partitions struct {
	files   *Files
	parts   []*partition
	buffers [][][]byte // by worker and partition
	windows []Window   // by worker
}

type partition struct {
	mutex sync.Mutex
	spill *Reader
}

const (
	spilledSize    = fingerprintSize + 8
	partitionGroup = 64
)

func (p *partition) count() int64 {
	if p.spill == nil {
		return 0
	}
	return p.spill.size / spilledSize
}

// NewPartitions returns so many empty partitions.
func (f *Files) NewPartitions(count int) *Partitions {
	p := &Partitions{files: f, windows: make([]Window, f.Threads)}
	for range count {
		p.parts = append(p.parts, &partition{})
	}
	for range f.Threads {
		p.buffers = append(p.buffers, make([][]byte, count))
	}
	return p
}

// Add spills some fingerprints.
func (p *Partitions) Add(worker int, prints []Fingerprint, numbers []int64) error {
	buffers := p.buffers[worker]
	full := max(4<<10, min(256<<10, 4<<20/len(buffers)))
	for i, f := range prints {
		part, _ := bits.Mul64(f.Lo, uint64(len(buffers)))
		buffers[part] = binary.LittleEndian.AppendUint64(appendFingerprint(buffers[part], f), uint64(numbers[i]))
		if len(buffers[part]) >= full {
			if err := p.write(int(part), buffers[part]); err != nil {
				return err
			}
			buffers[part] = buffers[part][:0]
		}
	}
	return nil
}

func (p *Partitions) write(i int, data []byte) (err error) {
	part := p.parts[i]
	part.mutex.Lock()
	defer part.mutex.Unlock()
	if part.spill == nil {
		if part.spill, err = p.files.createTemporary(); err != nil {
			return err
		}
	}
	n, err := part.spill.file.Write(data)
	part.spill.size += int64(n)
	return err
}

// Flush ends the adding.
func (p *Partitions) Flush() error {
	for _, buffers := range p.buffers {
		for i, buffer := range buffers {
			if len(buffer) > 0 {
				if err := p.write(i, buffer); err != nil {
					return err
				}
			}
			buffers[i] = nil
		}
	}
	return nil
}

// Count returns the fingerprints in a partition.
func (p *Partitions) Count(i int) int64 { return p.parts[i].count() }

// Read visits count fingerprints of a partition from a place on, a group at a time.
func (p *Partitions) Read(worker, i int, from, count int64, visit func(prints []Fingerprint, numbers []int64)) error {
	window := &p.windows[worker]
	if window.reader != p.parts[i].spill {
		*window = Window{reader: p.parts[i].spill, buffer: window.buffer[:0]}
	}
	var prints [partitionGroup]Fingerprint
	var numbers [partitionGroup]int64
	for end := from + count; from < end; from += partitionGroup {
		n := int(min(end-from, partitionGroup))
		data, err := window.Slice(from*spilledSize, n*spilledSize)
		if err != nil {
			return err
		}
		for j := range n {
			prints[j], numbers[j] = readFingerprint(data), int64(binary.LittleEndian.Uint64(data[fingerprintSize:]))
			data = data[spilledSize:]
		}
		visit(prints[:n], numbers[:n])
	}
	return nil
}

// each visits one partition in parallel, and then removes it.
func (p *Partitions) each(ctx context.Context, i int, visit func(worker int, prints []Fingerprint, numbers []int64)) error {
	const stretch = 1 << 15
	part := p.parts[i]
	count := part.count()
	err := parallel.Each(ctx, p.files.Threads, int((count+stretch-1)/stretch), func(worker, task int) error {
		from := int64(task) * stretch
		return p.Read(worker, i, from, min(stretch, count-from), func(prints []Fingerprint, numbers []int64) { visit(worker, prints, numbers) })
	})
	p.files.removeTemporary(part.spill)
	part.spill = nil
	return err
}

// Close removes the files.
func (p *Partitions) Close() {
	for _, part := range p.parts {
		p.files.removeTemporary(part.spill)
	}
}
