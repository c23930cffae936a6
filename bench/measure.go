//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// entry is one program doing one task.
type entry struct {
	name  string
	peer  string // "" for starload
	label string // for the column Other
	data  data
	dir   string // where it runs, if not in the usual folder
	// prepare fills the empty folder before each run, and returns the command to time.
	prepare func(dir string) ([]string, error)
	// exitCode is the one that means success.
	exitCode int
	// onServer means that another process does the work, so its memory is unknown.
	onServer bool
	// check, if set, looks at what each run printed.
	check func(printed []byte) error
	// digest sums up what the last run left, in a form common to all programs.
	digest func(dir string) (string, error)
}

func (e entry) called(label string) entry {
	e.label = label
	return e
}

type measurement struct {
	seconds    float64 // the median
	peakMemory int64   // the most of any run
	digest     string
}

// measure runs the entries in turn, round after round, so that a machine whose speed drifts
// favours none of them.
func (b *bench) measure(entries []entry, withDigest func(entry) bool) ([]measurement, error) {
	results, times := make([]measurement, len(entries)), make([][]float64, len(entries))
	for round := 1; round <= b.runs; round++ {
		for i, e := range entries {
			if e.dir == "" {
				e.dir = b.scratch("work")
			}
			run, err := b.runOnce(e)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.name, err)
			}
			log.Printf("%s: %s", e.name, run)
			m := &results[i]
			times[i], m.peakMemory = append(times[i], run.seconds), max(m.peakMemory, run.peakMemory)
			slices.Sort(times[i])
			if m.seconds = (times[i][(round-1)/2] + times[i][round/2]) / 2; round == b.runs && withDigest(e) {
				if m.digest, err = e.digest(e.dir); err != nil {
					return nil, fmt.Errorf("checking %s: %w", e.name, err)
				}
			}
		}
	}
	return results, nil
}

func (b *bench) runOnce(e entry) (m measurement, err error) {
	if err := emptyFolder(e.dir); err != nil {
		return m, err
	}
	args, err := e.prepare(e.dir)
	if err != nil {
		return m, err
	}
	if err := readIntoCache(e.dir); err != nil {
		return m, err
	}
	syscall.Sync()
	forgetPeakMemory()
	cmd := b.command(e.dir, args...)
	start := time.Now()
	printed, err := output(cmd)
	m.seconds = time.Since(start).Seconds()
	if cmd.ProcessState.ExitCode() != e.exitCode {
		return m, errors.Join(fmt.Errorf("expected exit code %d", e.exitCode), err)
	}
	if !e.onServer {
		m.peakMemory = peakMemory(cmd.ProcessState)
	}
	if e.check != nil {
		return m, e.check(printed)
	}
	return m, nil
}

func peakMemory(state *os.ProcessState) int64 {
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

// forgetPeakMemory resets this process's peak, which on Linux its children start from.
func forgetPeakMemory() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

func (b *bench) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, args[0], args[1:]...)
	cmd.Dir = dir
	return cmd
}

// output runs a command. Its error holds what the command had to say.
func output(cmd *exec.Cmd) ([]byte, error) {
	var messages bytes.Buffer
	cmd.Stderr = &messages
	printed, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(messages.Bytes()))
	}
	return printed, err
}

// do runs a command that is not timed.
func (b *bench) do(dir string, args ...string) (string, error) {
	printed, err := output(b.command(dir, args...))
	return string(bytes.TrimSpace(printed)), err
}
