package stage

import (
	"runtime"

	"github.com/starload/starload/internal/memory"
)

// Limits are the resources of a command. They never change its results.
type Limits struct {
	Threads int
	Memory  int64 // bytes for the whole process
	// Grain, if set, is the size in bytes of input chunks and of sorted spans. Tests
	// make it tiny to put boundaries everywhere.
	Grain int
	// Reached, if set, is told as each phase of loading a table ends: "sort", then "diff".
	Reached func(phase string)
}

// Reach reports the end of a phase.
func (l Limits) Reach(phase string) {
	if l.Reached != nil {
		l.Reached(phase)
	}
}

// Apply sets up the Go runtime, so that the whole process stays inside l.Memory.
func (l Limits) Apply() {
	// A goroutine that waits for the disk keeps its processor for a while; spare ones keep the workers busy.
	runtime.GOMAXPROCS(2*l.Threads + 2)
	memory.SetBudget(l.Memory)
	directBuffers.setBacklog(min(l.Memory/16, longestBacklog))
}
