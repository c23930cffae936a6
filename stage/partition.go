package stage

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/starload/starload/internal/memory"
)

// Partitions spills fingerprints, each with a number, by the high bits of their Lo.
type Partitions struct {
	files   *Files
	parts   []*partition
	buffers [][]spillBuffer // by worker and partition
	windows []Window        // by worker

	pool    []byte // for buffers that need not be spilled
	taken   atomic.Int64
	release func()
}

type spillBuffer struct {
	data   []byte
	used   int
	pooled bool
}

type partition struct {
	mutex sync.Mutex
	held  [][]byte
	spill *Reader
	count int64
}

const (
	spilledSize    = fingerprintSize + 8
	partitionGroup = 64
)

// NewPartitions returns so many empty partitions, which hold up to the given bytes in memory.
func (f *Files) NewPartitions(count int, hold int64) *Partitions {
	p := &Partitions{files: f, windows: make([]Window, f.Threads)}
	p.pool, p.release = memory.Allocate(int(hold))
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
			*b = p.newBuffer(full)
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

func (p *Partitions) newBuffer(size int) spillBuffer {
	if end := int(p.taken.Add(int64(size))); end <= len(p.pool) {
		return spillBuffer{data: p.pool[end-size : end], pooled: true}
	}
	return spillBuffer{data: make([]byte, size)}
}

func (p *Partitions) write(i int, b *spillBuffer) (err error) {
	part, data := p.parts[i], b.data[:b.used]
	part.mutex.Lock()
	defer part.mutex.Unlock()
	if part.count, b.used = part.count+int64(len(data)/spilledSize), 0; b.pooled {
		part.held, b.data = append(part.held, data), nil
		return nil
	}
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
func (p *Partitions) Count(i int) int64 { return p.parts[i].count }

// Read visits a partition, a group at a time.
func (p *Partitions) Read(worker, i int, visit func(prints []Fingerprint, numbers []int64)) error {
	const groupSize = partitionGroup * spilledSize
	var prints [partitionGroup]Fingerprint
	var numbers [partitionGroup]int64
	visitGroup := func(data []byte) {
		n := len(data) / spilledSize
		for j := range n {
			prints[j], numbers[j] = readFingerprint(data), int64(binary.LittleEndian.Uint64(data[fingerprintSize:]))
			data = data[spilledSize:]
		}
		visit(prints[:n], numbers[:n])
	}
	part, window := p.parts[i], &p.windows[worker]
	for _, held := range part.held {
		for group := range slices.Chunk(held, groupSize) {
			visitGroup(group)
		}
	}
	*window = Window{reader: part.spill, buffer: window.buffer[:0]}
	for from := int64(0); part.spill != nil && from < part.spill.size; from += groupSize {
		size := int(min(part.spill.size-from, groupSize))
		data, err := window.Slice(from, size)
		if err != nil {
			return err
		}
		visitGroup(data[:size])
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

// Close frees the memory and removes the files. It may be called again.
func (p *Partitions) Close() {
	p.release()
	p.pool, p.release = nil, func() {}
	for _, part := range p.parts {
		p.files.removeTemporary(part.spill)
	}
}
