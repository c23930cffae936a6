package selfbench

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/starload/starload/stage"
)

// meter is a file system that counts the bytes written, and a stopwatch.
type meter struct {
	stage.OS
	written atomic.Int64
	began   time.Time
	marks   []Phase // with totals since the start of their pass
}

type countedFile struct {
	*os.File
	written *atomic.Int64
}

func (m *meter) Create(path string, mode fs.FileMode) (stage.File, error) {
	file, err := m.OS.Create(path, mode)
	if err != nil {
		return nil, err
	}
	return countedFile{file.(*os.File), &m.written}, nil
}

func (f countedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.written.Add(int64(n))
	return n, err
}

// start begins a pass.
func (m *meter) start() {
	debug.FreeOSMemory()
	takePeakMemory()
	m.written.Store(0)
	m.began = time.Now()
}

// mark ends a phase.
func (m *meter) mark(name string) {
	m.marks = append(m.marks, Phase{Name: name, Elapsed: time.Since(m.began).Seconds(), PeakMemory: takePeakMemory(), Written: m.written.Load()})
}

// phases works out what each phase adds. A shorter pass that took longer than a fuller
// one was disturbed, and gets the time of that one.
func (m *meter) phases(bytes, rows int64) []Phase {
	for i := len(m.marks) - 1; i >= 0; i-- {
		p := &m.marks[i]
		if p.Seconds = p.Elapsed; i > 0 {
			before := &m.marks[i-1]
			before.Elapsed, before.Written = min(before.Elapsed, p.Elapsed), min(before.Written, p.Written)
			p.Seconds, p.Written = p.Elapsed-before.Elapsed, p.Written-before.Written
		}
		elapsed := max(p.Elapsed, 1e-6)
		p.MBPerSecond, p.RowsPerSecond = float64(bytes)/1e6/elapsed, int64(float64(rows)/elapsed)
	}
	return m.marks
}

// takePeakMemory returns the most resident memory since the last call, as Linux counts it.
// Elsewhere it returns what the Go runtime holds now, which it gives back only slowly.
func takePeakMemory() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscan(rest, &kibibytes); err == nil {
		_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // without it, peaks only rise
		return kibibytes << 10
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.Sys - stats.HeapReleased)
}
