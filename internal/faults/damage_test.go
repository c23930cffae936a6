package faults

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/stage"
)

// users are the commands that read the state, after four nights.
var users = map[string]command{
	"run": engine.Run, "replay": on(4, replay(date(3))), "prune": prune(3), "pack": engine.Pack, "publish": publish,
	"report": func(ctx context.Context, config engine.Config) error {
		_, err := engine.Overview(ctx, config)
		return err
	},
}

// damaged is a state to damage, with what each command does to it when it is sound.
type damaged struct {
	*shop
	sound  *disk
	before ending
	after  map[string]ending
}

func newDamaged(s *shop) *damaged {
	c := &damaged{shop: s, sound: newDisk(s.dir, newFolder()), after: map[string]ending{}}
	for _, step := range []command{on(2, engine.Run), engine.Pack, on(4, engine.Run)} {
		s.must(s.do(c.sound, step))
	}
	c.before = s.ending(c.sound)
	for name, user := range users {
		d := c.sound.clone()
		s.must(s.do(d, user))
		c.after[name] = s.ending(d)
	}
	return c
}

// each flips a bit of every stride-th file of at least a size, cuts it, and removes it.
func (c *damaged) each(least, stride int) {
	random, state := rand.New(rand.NewPCG(1, 2)), c.path("var/state")
	files, count, tried, rebuilt := c.sound.files(state), 0, 0, 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if len(files[strings.TrimSuffix(name, ".sums")].data) < least {
			continue
		}
		for _, harm := range []string{"flipped", "cut", "removed"} {
			if count++; count%stride != 0 && name != stage.ManifestName {
				continue
			}
			d, path := c.sound.clone(), filepath.Join(state, name)
			n := d.find(path)
			switch at := random.IntN(len(n.data)); harm {
			case "flipped":
				n.data = bytes.Clone(n.data)
				n.data[at] ^= 1 << random.IntN(8)
			case "cut":
				n.data, n.synced = n.data[:at], at
			default:
				c.must(d.RemoveAll(path))
			}
			repaired, err := c.check(d, path)
			if tried++; err != nil {
				c.Errorf("%s %s: %v", name, harm, err)
			} else if repaired {
				rebuilt++
			}
		}
	}
	if c.Logf("%d damaged files, %d of them rebuilt by replay", tried, rebuilt); tried == 0 {
		c.Error("no file was damaged")
	}
}

func (c *damaged) check(d *disk, path string) (rebuilt bool, err error) {
	names := func(err error) bool { return err != nil && strings.Contains(err.Error(), path+" ") }
	advice := c.do(d, engine.Verify)
	if !names(advice) {
		return false, fmt.Errorf("verify gave %w", advice)
	}
	for name, user := range users {
		copied, want := d.clone(), c.after[name]
		if err := c.do(copied, user); names(err) {
			want.tables = c.before.tables
		} else if err != nil {
			return false, fmt.Errorf("%s does not name it: %w", name, err)
		}
		if err := c.showsWholeBatches(copied, want); err != nil {
			return false, fmt.Errorf("%s: %w", name, err)
		}
		if tables, err := c.exports(copied); !names(err) && tables.differsFrom(want.tables) != nil {
			return false, fmt.Errorf("export after %s gave %w and %w", name, err, tables.differsFrom(want.tables))
		}
	}
	if !strings.Contains(advice.Error(), "starload replay") {
		if strings.Contains(path, "heads") || strings.Contains(path, "history") {
			return false, fmt.Errorf("a snapshot can be rebuilt, but verify says: %w", advice)
		}
		return false, nil
	}
	if err := c.do(d, on(4, replay())); err != nil {
		return false, err
	}
	if err := c.do(d, engine.Run); err != nil {
		return false, err
	}
	return true, c.endsAs(d, c.after["run"])
}

func TestDamagedFiles(t *testing.T) {
	t.Parallel()
	newDamaged(newShop(t, 40, 5)).each(1, map[bool]int{false: 13, true: 1}[exhaustive])
}

// Large files are checked piece by piece as they are read, against a file of checksums.
func TestDamagedLargeFiles(t *testing.T) {
	t.Parallel()
	newDamaged(newShop(t, 30_000, 5)).each(1<<20+1, map[bool]int{false: 11, true: 1}[exhaustive])
}

func TestNewerFormatIsDeclined(t *testing.T) {
	s := newShop(t, 40, 5)
	d := newDisk(s.dir, newFolder())
	s.must(s.do(d, on(4, engine.Run)))
	const newer = stage.FormatVersion + 1
	manifest := d.find(s.path("var/state/manifest"))
	_, body, _ := bytes.Cut(manifest.data, []byte("\n"))
	manifest.data = fmt.Appendf(nil, "starload state %d %016x\n%s", newer, xxh3.HashSeed(body, newer), body)
	files := len(d.files(s.dir))
	for name, user := range users {
		if err := s.do(d, user); err == nil || !strings.Contains(err.Error(), "Use a newer starload") || len(d.files(s.dir)) != files {
			t.Errorf("%s gave %v, and left %d of %d files", name, err, len(d.files(s.dir)), files)
		}
	}
}
