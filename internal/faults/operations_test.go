package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/starload/starload/internal/engine"
)

// scenario is a command to break. Afterwards it is given again, and the nights that remain are loaded.
type scenario struct {
	name           string
	loaded, nights int // beforehand, and in all
	prepare        func(s *shop, d *disk)
	command        command
	creates        string // part of the name of a file that it must create, to be the case that it claims
}

func adopt(ctx context.Context, config engine.Config) error {
	err := engine.Adopt(ctx, config, "dim_customer", strings.Replace(config.JobFile, "starload.yaml", "existing.csv", 1))
	if err != nil && strings.Contains(err.Error(), "already has a history") { // the broken one had committed
		return nil
	}
	return err
}

var scenarios = []scenario{
	{name: "first night", nights: 2, command: on(1, engine.Run)},
	{name: "two nights", nights: 4, loaded: 1, command: on(3, engine.Run)},
	{name: "spills", nights: 3, loaded: 1, command: on(2, engine.Run), creates: "spill", prepare: func(s *shop, _ *disk) { s.limits.Grain, s.limits.Memory = 64, 1000 }},
	{name: "compaction", nights: 6, loaded: 4, command: on(5, engine.Run)},
	{name: "replay", nights: 4, loaded: 3, command: on(3, replay("prices="+date(2))), creates: "rekey", prepare: func(s *shop, _ *disk) { s.deliver(2, 3) }},
	{name: "rebuild", nights: 3, loaded: 2, command: on(2, replay()), prepare: func(s *shop, d *disk) {
		for name, n := range d.files(s.path("var/state")) {
			if strings.HasSuffix(name, "heads") {
				n.data, n.synced = nil, 0
			}
		}
	}},
	{name: "adopt", nights: 1, command: on(1, adopt), prepare: func(s *shop, _ *disk) {
		s.save("existing.csv", "sk,id,name,city,valid_from,valid_to\n5,1,a,x,1900-01-01,2026-01-01\n9,1,a,y,2026-01-01,9999-12-31\n7,2,b,z,1900-01-01,9999-12-31\n")
	}},
	{name: "prune", nights: 4, loaded: 3, command: prune(3)},
	{name: "pack", nights: 3, loaded: 2, command: engine.Pack, creates: "packed"},
	{name: "deleted out", nights: 3, loaded: 2, command: on(2, engine.Run), prepare: func(s *shop, d *disk) { s.must(d.RemoveAll(s.path("sent"))) }},
	{name: "publish", nights: 3, loaded: 2, command: publish},
}

// trial is a scenario that is ready to be broken.
type trial struct {
	*shop
	scenario
	start       *disk
	after, want ending // of the command, and of the last night
}

func TestEveryOperationFails(t *testing.T) {
	t.Parallel()
	for _, sc := range scenarios {
		for _, kind := range []fault{ioError, diskFull, crash} {
			t.Run(sc.name+"/"+strings.ReplaceAll(kind.String(), "/", ""), func(t *testing.T) {
				t.Parallel()
				tr := &trial{shop: newShop(t, 40, sc.nights), scenario: sc}
				points, stride, recoveries := tr.rehearse()[kind], 1, 0
				if !exhaustive {
					stride = points/5 + 1
				}
				for at := points; at > 0; at -= stride {
					d := tr.start.clone()
					d.fault, d.at = kind, at
					n, err := tr.breakAndRecover(d)
					if recoveries += n; err != nil {
						t.Fatalf("at point %d, %s: %v", at, d.hit, err)
					}
				}
				t.Logf("%d points, %d recoveries", points, recoveries)
			})
		}
	}
}

// rehearse runs the scenario unbroken, and returns its number of points for each fault.
func (tr *trial) rehearse() [crash + 1]int {
	tr.start = newDisk(tr.dir, newFolder())
	if tr.loaded > 0 {
		tr.must(tr.do(tr.start, on(tr.loaded, engine.Run)))
	}
	if tr.prepare != nil {
		tr.prepare(tr.shop, tr.start)
	}
	d := tr.start.clone()
	tr.must(tr.do(d, tr.command))
	points := d.points
	if !slices.ContainsFunc(d.created, func(path string) bool { return strings.Contains(path[len(tr.dir):], tr.creates) }) {
		tr.Fatalf("it created no %s file", tr.creates)
	}
	tr.after = tr.ending(d)
	restarted := d.afterPowerCut(loseAll)
	tr.must(restarted.RemoveAll(tr.path("sent/out/.replaced"))) // as the next run does
	if err := tr.endsAs(restarted, tr.after); err != nil {
		tr.Errorf("after a power cut that follows its success: %v", err)
	}
	tr.must(tr.do(d, engine.Run))
	tr.want = tr.ending(d)
	return points
}

// breakAndRecover returns the number of recoveries that it tried.
func (tr *trial) breakAndRecover(d *disk) (int, error) {
	err := tr.do(d, tr.command)
	d.mutex.Lock()
	kind, open := d.fault, fmt.Sprint(d.openByPath)
	d.fault = noFault
	d.mutex.Unlock()
	switch {
	case open != "map[]":
		return 0, fmt.Errorf("it left files open: %s", open)
	case err == nil && kind != crash:
		tables, err := tr.exports(d)
		if err = cmp.Or(err, tables.differsFrom(tr.after.tables)); err != nil {
			return 0, fmt.Errorf("it claimed success: %w", err)
		}
	case err != nil && !errors.Is(err, map[fault]error{ioError: syscall.EIO, diskFull: syscall.ENOSPC, crash: errCrashed}[kind]):
		return 0, fmt.Errorf("its error hides the cause: %w", err)
	}
	tried := 1
	if kind == crash {
		for _, l := range losses(d.at) {
			if err := tr.recover(d.afterPowerCut(l)); err != nil {
				return 0, fmt.Errorf("with %s: %w", l.name, err)
			}
			tried++
		}
	}
	return tried, tr.recover(d)
}

func (tr *trial) recover(d *disk) error {
	if err := tr.showsWholeBatches(d, tr.want); err != nil {
		return fmt.Errorf("half a batch: %w", err)
	}
	for _, c := range []command{tr.command, engine.Run} {
		if err := tr.do(d, c); err != nil {
			return err
		}
	}
	return tr.endsAs(d.afterPowerCut(loseAll), tr.want)
}
