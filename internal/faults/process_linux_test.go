package faults

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/stage"
)

const lastNight = 6

var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "starload-faults-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "starload")
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", program, "../../cmd/starload").CombinedOutput()
})

// process is the real program at work on a shop.
type process struct {
	*exec.Cmd
	messages bytes.Buffer
}

func (s *shop) start(args ...string) *process {
	if output, err := build(); err != nil {
		s.Fatalf("%v\n%s", err, output)
	}
	p := &process{Cmd: exec.CommandContext(s.Context(), program, args...)}
	p.Dir, p.Stderr = s.dir, &p.messages
	s.must(p.Start())
	return p
}

// exit waits, and returns the exit code, or -1 if a signal ended the process.
func (p *process) exit() int {
	_ = p.Wait() // the code tells
	return p.ProcessState.ExitCode()
}

func (s *shop) succeed(p *process) {
	if s.Helper(); p.exit() != 0 {
		s.Fatalf("%v: %v\n%s", p.Args[1:], p.ProcessState, &p.messages)
	}
}

// unbroken returns how the commands end when nothing disturbs them.
func (s *shop) unbroken(commands ...command) ending {
	d := newDisk(s.dir, newFolder())
	for _, c := range commands {
		s.must(s.do(d, c))
	}
	return s.ending(d)
}

func (s *shop) failures() (text string) {
	entries, err := engine.Log(s.Context(), engine.Config{JobFile: s.path("starload.yaml")})
	s.must(err)
	for _, entry := range entries {
		text += entry.Error
	}
	return text
}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	s, random := newShop(t, 30_000, lastNight), rand.New(rand.NewPCG(3, 4))
	want := s.unbroken(on(5, engine.Run), engine.Pack, replay(date(4)), prune(3), engine.Run)
	kills := 0
	for kills < map[bool]int{false: 10, true: 500}[exhaustive] {
		s.must(os.RemoveAll(s.path("var")))
		s.must(os.RemoveAll(s.path("sent")))
		for _, args := range []string{"run --as-of " + date(5), "pack", "replay --without " + date(4), "prune --before " + date(3), "run"} {
			for patience := 30 * time.Millisecond; ; patience += patience / 2 {
				p := s.start(strings.Fields(args)...)
				timer := time.AfterFunc(time.Duration(random.Int64N(int64(patience))), func() { _ = p.Process.Kill() })
				code := p.exit()
				if timer.Stop(); code == 0 {
					break
				} else if kills++; code > 0 {
					t.Fatalf("%s: %s", args, &p.messages)
				}
				s.must(s.showsWholeBatches(stage.OS{}, want))
			}
		}
		s.must(s.endsAs(stage.OS{}, want))
		if !strings.Contains(s.failures(), "it was killed") {
			t.Error("the log shows no killed command")
		}
	}
	t.Logf("%d kills", kills)
}

// pausedRun starts a run, and stops it once it is staging.
func (s *shop) pausedRun() *process {
	p := s.start("run")
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if staged, _ := os.ReadDir(s.path("var/state/data")); len(staged) > 0 {
			s.must(p.Process.Signal(syscall.SIGSTOP))
			return p
		}
	}
	s.Fatal("the run staged nothing")
	return nil
}

func TestSignalsAndSecondRuns(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		s := newShop(t, 30_000, lastNight)
		want, first := s.unbroken(engine.Run), s.pausedRun()
		second := s.start("run")
		if second.exit() != 3 || !strings.Contains(second.messages.String(), fmt.Sprintf("`starload run` (process %d ", first.Process.Pid)) {
			t.Errorf("the second run: %v, %s", second.ProcessState, &second.messages)
		}
		s.must(first.Process.Signal(signal))
		s.must(first.Process.Signal(syscall.SIGCONT))
		if first.exit() != 1 || !strings.Contains(s.failures(), signal.String()) {
			t.Errorf("%v: %v, %s, and the log has %q", signal, first.ProcessState, &first.messages, s.failures())
		}
		s.must(s.showsWholeBatches(stage.OS{}, want))
		s.succeed(s.start("run"))
		s.must(s.endsAs(stage.OS{}, want))
	}
}

func TestDropStillBeingWritten(t *testing.T) {
	s := newShop(t, 40, 1)
	want, path := s.unbroken(engine.Run), s.path("customers_"+date(1)+".csv")
	whole, err := os.ReadFile(path)
	s.must(err)
	half := bytes.LastIndexByte(whole[:len(whole)/2], '\n') + 1
	drop, err := os.Create(path)
	s.must(err)
	_, err = drop.Write(whole[:half])
	s.must(err)
	if !stage.BeingWritten(path) {
		t.Skip("this file system does not tell who has a file open")
	}
	early := s.start("run", "--dry-run")
	if s.succeed(early); !strings.Contains(early.messages.String(), "still writing") {
		t.Errorf("the run did not wait: %s", &early.messages)
	}
	_, err = drop.Write(whole[half:])
	s.must(err)
	s.must(drop.Close())
	s.succeed(s.start("run"))
	s.must(s.endsAs(stage.OS{}, want))
}

func TestDropGrowsWhileItIsLoaded(t *testing.T) {
	s := newShop(t, 40, 1)
	d := newDisk(s.dir, newFolder())
	s.limits.Reached = func(string) {
		s.members++
		s.deliver(1, 0)
	}
	if err := s.do(d, engine.Run); err == nil || !strings.Contains(err.Error(), "changed while") || len(s.out(d)) > 0 {
		t.Errorf("%v, with %d files in out", err, len(s.out(d)))
	}
	s.limits.Reached = nil
	s.must(s.do(d, engine.Run))
	s.must(s.endsAs(d, s.unbroken(engine.Run)))
}

func TestDeletedOutIsWrittenAgain(t *testing.T) {
	s := newShop(t, 2000, lastNight)
	s.succeed(s.start("run"))
	s.deliver(2, 3)
	s.succeed(s.start("replay"))
	want := s.ending(stage.OS{})
	s.must(os.RemoveAll(s.path("sent")))
	s.succeed(s.start("run", "--threads", "1"))
	s.must(s.endsAs(stage.OS{}, want))
}
