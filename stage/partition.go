package stage

import (
	"context"
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/starload/starload/internal/parallel"
)

// partitions spills fingerprints, each with a number, by some of their bits.
type partitions struct {
	files   *Files
	parts   []*partition
	buffers [][][]byte // by worker and partition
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

func newPartitions(files *Files, count int) *partitions {
	p := &partitions{files: files}
	for range count {
		p.parts = append(p.parts, &partition{})
	}
	for range files.Threads {
		p.buffers = append(p.buffers, make([][]byte, count))
	}
	return p
}

func (p *partitions) add(worker int, prints []Fingerprint, numbers []int64) error {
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

func (p *partitions) write(i int, data []byte) (err error) {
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

func (p *partitions) flush() error {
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

// each visits one partition in parallel, a group at a time, and then removes it.
func (p *partitions) each(ctx context.Context, i int, visit func(worker int, prints []Fingerprint, numbers []int64)) error {
	const stretch = 1 << 13
	part := p.parts[i]
	count := part.count()
	windows := make([]Window, p.files.Threads)
	err := parallel.Each(ctx, p.files.Threads, int((count+stretch-1)/stretch), func(worker, task int) error {
		from := int64(task) * stretch
		left := int(min(stretch, count-from))
		windows[worker].reader = part.spill
		data, err := windows[worker].Slice(from*spilledSize, left*spilledSize)
		var prints [partitionGroup]Fingerprint
		var numbers [partitionGroup]int64
		for ; err == nil && left > 0; left -= partitionGroup {
			n := min(left, partitionGroup)
			for j := range n {
				prints[j], numbers[j] = readFingerprint(data), int64(binary.LittleEndian.Uint64(data[fingerprintSize:]))
				data = data[spilledSize:]
			}
			visit(worker, prints[:n], numbers[:n])
		}
		return err
	})
	p.files.removeTemporary(part.spill)
	part.spill = nil
	return err
}

func (p *partitions) close() {
	for _, part := range p.parts {
		p.files.removeTemporary(part.spill)
	}
}
