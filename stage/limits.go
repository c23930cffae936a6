package stage

import (
	"runtime"
	"runtime/debug"
	"sync"
)

// Limits are the resources of a command. They never change its results.
type Limits struct {
	Threads int
	Memory  int64 // bytes for the whole process
	// Grain, if set, is the size in bytes of input chunks and of sorted spans. Tests
	// make it tiny to put boundaries everywhere.
	Grain int
}

// heapBudget is what the garbage collector may use: the process's memory less the
// program itself and the buffers that allocate has mapped.
var heapBudget struct {
	sync.Mutex
	total, mapped int64
}

// Apply sets up the Go runtime, so that the whole process stays inside l.Memory.
func (l Limits) Apply() {
	const programSize = 28 << 20
	heapBudget.Lock()
	heapBudget.total = l.Memory*9/10 - programSize
	heapBudget.Unlock()
	debug.SetGCPercent(200)
	// A goroutine that waits for the disk keeps its processor for a while; spare ones keep the workers busy.
	runtime.GOMAXPROCS(2*l.Threads + 2)
	noteMapped(0)
}

func noteMapped(bytes int) {
	heapBudget.Lock()
	defer heapBudget.Unlock()
	if heapBudget.mapped += int64(bytes); heapBudget.total > 0 {
		debug.SetMemoryLimit(max(heapBudget.total-heapBudget.mapped, heapBudget.total/4))
	}
}
