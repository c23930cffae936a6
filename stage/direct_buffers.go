package stage

import (
	"sync"

	"github.com/starload/starload/internal/memory"
)

const (
	directBuffer = 1 << 20
	slabSize     = 4 * directBuffer
)

// bufferPool lends aligned buffers to direct writers. It has a slab of them for each writer, and
// grows by a shared backlog while the disk pauses, so that the workers need not.
type bufferPool struct {
	mutex    sync.Mutex
	returned sync.Cond
	backlog  int // slabs
	writers  int
	idle     [][]byte // last in, first out, as that one may still be in cache
	releases []func()
}

var directBuffers = newBufferPool()

func newBufferPool() *bufferPool {
	p := &bufferPool{}
	p.returned.L = &p.mutex
	return p
}

func (p *bufferPool) setBacklog(bytes int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.backlog = int(bytes / slabSize)
}

func (p *bufferPool) join() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.writers++
}

// leave is for a writer that has given all its buffers back. The last one frees the memory.
func (p *bufferPool) leave() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.writers--; p.writers > 0 {
		return
	}
	for _, release := range p.releases {
		release()
	}
	p.idle, p.releases = nil, nil
}

// take returns an empty buffer. Each writer fills only one at a time, so if none is idle, some are on their way to the disk.
func (p *bufferPool) take() []byte {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for len(p.idle) == 0 {
		if len(p.releases) < p.writers+p.backlog {
			p.addSlab()
		} else {
			p.returned.Wait()
		}
	}
	buffer := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return buffer
}

func (p *bufferPool) addSlab() {
	slab, release := memory.AllocateHuge(slabSize)
	for start := 0; start < slabSize; start += directBuffer {
		p.idle = append(p.idle, slab[start:start:start+directBuffer])
	}
	p.releases = append(p.releases, release)
}

func (p *bufferPool) giveBack(buffer []byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, buffer[:0])
	p.returned.Signal()
}
