package stage

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/starload/starload/internal/memory"
)

// Partitions spills fingerprints, each with a number, by the high bits of their Lo.
type Partitions struct {
	files   *Files
	parts   []*partition
	buffers [][]spillBuffer // by worker and partition
	windows []Window        // by worker
}

type spillBuffer struct {
	data []byte
	used int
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
		p.buffers = append(p.buffers, make([]spillBuffer, count))
	}
	return p
}

// Add spills some fingerprints.
func (p *Partitions) Add(worker int, prints []Fingerprint, numbers []int64) error {
	const wholePages = 3 * 4096 // and whole records
	buffers := p.buffers[worker]
	full := min(max(4<<20/len(buffers)/wholePages, 1), 20) * wholePages
	for i, f := range prints {
		part, _ := bits.Mul64(f.Lo, uint64(len(buffers)))
		b := &buffers[part]
		if b.data == nil {
			b.data = make([]byte, full)
		}
		record := b.data[b.used : b.used+spilledSize]
		binary.LittleEndian.PutUint64(record, f.Lo)
		binary.LittleEndian.PutUint64(record[8:], f.Hi)
		binary.LittleEndian.PutUint64(record[16:], uint64(numbers[i]))
		// The processor cannot follow so many streams by itself.
		memory.Prefetch(unsafe.Pointer(&b.data[min(b.used+128, full-1)]), 1)
		if b.used += spilledSize; b.used == full {
			if err := p.write(int(part), b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Partitions) write(i int, b *spillBuffer) (err error) {
	part := p.parts[i]
	part.mutex.Lock()
	defer part.mutex.Unlock()
	if part.spill == nil {
		if part.spill, err = p.files.createTemporary(); err != nil {
			return err
		}
	}
	n, err := part.spill.file.Write(b.data[:b.used])
	part.spill.size, b.used = part.spill.size+int64(n), 0
	return err
}

// Flush ends the adding.
func (p *Partitions) Flush() error {
	for _, buffers := range p.buffers {
		for i := range buffers {
			if buffers[i].used > 0 {
				if err := p.write(i, &buffers[i]); err != nil {
					return err
				}
			}
			buffers[i].data = nil
		}
	}
	return nil
}

// Count returns the fingerprints in a partition.
func (p *Partitions) Count(i int) int64 { return p.parts[i].count() }

// Read visits a partition, a group at a time.
func (p *Partitions) Read(worker, i int, visit func(prints []Fingerprint, numbers []int64)) error {
	window := &p.windows[worker]
	*window = Window{reader: p.parts[i].spill, buffer: window.buffer[:0]}
	var prints [partitionGroup]Fingerprint
	var numbers [partitionGroup]int64
	for from, end := int64(0), p.Count(i); from < end; from += partitionGroup {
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

// take visits a whole partition, and then removes it.
func (p *Partitions) take(worker, i int, visit func(prints []Fingerprint, numbers []int64)) error {
	err := p.Read(worker, i, visit)
	p.files.removeTemporary(p.parts[i].spill)
	p.parts[i].spill = nil
	return err
}

// Close removes the files.
func (p *Partitions) Close() {
	for _, part := range p.parts {
		p.files.removeTemporary(part.spill)
	}
}
