package stage

import (
	"context"
	"slices"
	"unsafe"

	"github.com/starload/starload/internal/parallel"
)

// SpareSieve keeps a sieve's hash table for the next sieve of the same index, which then
// loads only the layers that were added. A nil one keeps nothing.
type SpareSieve struct {
	// Memory is the bytes that are left for spare tables, which share it.
	Memory *int64

	mappedTable
	layers []string
	live   Bits
}

func (p *SpareSieve) size() int64 { return int64(len(p.table)) * int64(unsafe.Sizeof(p.table[0])) }

// Close frees the table.
func (p *SpareSieve) Close() {
	*p.Memory += p.size()
	p.free()
}

func (p *SpareSieve) keep(s *Sieve) {
	if p == nil || s.table == nil {
		return
	}
	p.mappedTable, s.mappedTable = s.mappedTable, mappedTable{}
	p.layers, p.live = s.index.layerNames(), slices.Clone(s.live)
	if *p.Memory -= p.size(); *p.Memory < 0 {
		p.Close()
	}
}

func (x *Index) layerNames() (names []string) {
	for _, prints := range x.prints {
		names = append(names, prints.path)
	}
	return names
}

// handOver gives a new sieve the table, less the dead records, if it holds the index's first
// layers and has room for the others. It returns the number of layers that it holds.
func (p *SpareSieve) handOver(s *Sieve, dead Bits) int {
	if p == nil || p.table == nil {
		return 0
	}
	defer p.Close()
	x, n := s.index, len(p.layers)
	if n > len(x.Runs) || !slices.Equal(p.layers, x.layerNames()[:n]) {
		return 0
	}
	if p.filled += x.Runs[n:].Count(); p.filled > int64(len(p.table)*len(p.table[0]))*4/5 {
		return 0
	}
	const stretch = 1 << 14
	_ = parallel.Each(context.Background(), x.files.Threads, (len(p.table)+stretch-1)/stretch, func(_, i int) error {
		p.table[i*stretch : min((i+1)*stretch, len(p.table))].erase(dead)
		return nil
	})
	for i, word := range p.live[:min(len(p.live), len(dead))] {
		s.live[i] = word &^ dead[i]
	}
	*p.Memory += p.size()
	s.mappedTable, p.mappedTable = p.mappedTable, mappedTable{}
	return n
}
