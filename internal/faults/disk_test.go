package faults

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/starload/starload/stage"
)

// node is a file or a folder, with what of it has been synced.
type node struct {
	data             []byte
	synced           int
	entries, durable map[string]*node // nil in a file
}

func newFolder() *node { return &node{entries: map[string]*node{}, durable: map[string]*node{}} }

// fault is what happens at the chosen operation.
type fault int

const (
	noFault  fault = iota
	ioError        // that operation fails
	diskFull       // it and all later ones that need space fail, a write after half its bytes
	crash          // it and all later ones never happen
)

func (f fault) String() string { return []string{"no fault", "I/O error", "disk full", "crash"}[f] }

// strikes reports whether an operation is a point for the fault. A crash at one that
// changes nothing is a crash at the next that does.
func (f fault) strikes(op string) bool {
	needsSpace := slices.Contains([]string{"create", "write", "mkdir", "sync"}, op)
	return f == ioError || needsSpace || f == crash && (op == "rename" || op == "remove")
}

var errCrashed = errors.New("crashed")

// disk is a stage.FS in memory, for the paths below a real folder.
type disk struct {
	base string

	mutex      sync.Mutex
	root       *node
	fault      fault
	points     [crash + 1]int // counted while there is no fault
	at, count  int
	hit        string // the operation that the fault struck
	openByPath map[string]int
	created    []string
}

func newDisk(base string, root *node) *disk {
	return &disk{base: base, root: root, openByPath: map[string]int{}}
}

// step counts an operation, and returns its injected error.
func (d *disk) step(op, path string) (err error) {
	if d.fault == noFault {
		for kind := ioError; kind <= crash; kind++ {
			if kind.strikes(op) {
				d.points[kind]++
			}
		}
	} else if d.fault.strikes(op) {
		d.count++
	}
	switch {
	case d.fault == noFault || d.count < d.at:
	case d.fault == crash:
		err = errCrashed
	case d.fault == ioError && d.count == d.at:
		err = syscall.EIO
	case d.fault == diskFull && diskFull.strikes(op):
		err = syscall.ENOSPC
	}
	if err == nil {
		return nil
	}
	if d.hit == "" {
		d.hit = op + " " + strings.TrimPrefix(path, d.base)
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// names splits a path. The base and the folders above it are all the root.
func (d *disk) names(path string) []string {
	if rest, below := strings.CutPrefix(path, d.base+string(filepath.Separator)); below {
		return strings.Split(filepath.ToSlash(rest), "/")
	}
	return nil
}

func (d *disk) find(path string) *node {
	n := d.root
	for _, name := range d.names(path) {
		if n = n.entries[name]; n == nil {
			break
		}
	}
	return n
}

// on does an operation to an existing file or folder.
func (d *disk) on(op, path, existing string, do func(*node) error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if err := d.step(op, path); err != nil {
		return err
	}
	if n := d.find(existing); n != nil {
		return do(n)
	}
	return &fs.PathError{Op: op, Path: path, Err: fs.ErrNotExist}
}

func (d *disk) Create(path string, _ fs.FileMode) (f stage.File, err error) {
	err = d.on("create", path, filepath.Dir(path), func(parent *node) error {
		n := &node{}
		d.created = append(d.created, path)
		if old := parent.entries[filepath.Base(path)]; old != nil {
			n, *old = old, node{}
		}
		parent.entries[filepath.Base(path)], f = n, d.handle(path, n)
		return nil
	})
	return f, err
}

func (d *disk) Open(path string) (f stage.File, err error) {
	err = d.on("open", path, path, func(n *node) error {
		f = d.handle(path, n)
		return nil
	})
	return f, err
}

func (d *disk) Rename(from, to string) error {
	return d.on("rename", from, from, func(n *node) error {
		if old := d.find(to); old != nil && old.entries != nil {
			return &fs.PathError{Op: "rename", Path: to, Err: fs.ErrExist}
		}
		delete(d.find(filepath.Dir(from)).entries, filepath.Base(from))
		d.find(filepath.Dir(to)).entries[filepath.Base(to)] = n
		return nil
	})
}

// RemoveAll takes a step for each file, as the real one does.
func (d *disk) RemoveAll(path string) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.remove(path)
}

func (d *disk) remove(path string) error {
	if n := d.find(path); n != nil {
		for _, name := range slices.Sorted(maps.Keys(n.entries)) {
			if err := d.remove(filepath.Join(path, name)); err != nil {
				return err
			}
		}
	}
	err := d.step("remove", path)
	if parent := d.find(filepath.Dir(path)); err == nil && parent != nil {
		delete(parent.entries, filepath.Base(path))
	}
	return err
}

func (d *disk) MkdirAll(path string, _ fs.FileMode) error {
	return d.on("mkdir", path, d.base, func(n *node) error {
		for _, name := range d.names(path) {
			if n.entries[name] == nil {
				n.entries[name] = newFolder()
			}
			n = n.entries[name]
		}
		return nil
	})
}

func (d *disk) List(dir string) (names []string, err error) {
	err = d.on("list", dir, dir, func(n *node) error {
		names = slices.Sorted(maps.Keys(n.entries))
		return nil
	})
	return names, err
}

func (d *disk) SyncDir(dir string) error {
	return d.on("sync", dir, dir, func(n *node) error {
		n.durable = maps.Clone(n.entries)
		return nil
	})
}

type file struct {
	disk *disk
	path string
	node *node
}

func (d *disk) handle(path string, n *node) *file {
	d.openByPath[path]++
	return &file{d, path, n}
}

func (f *file) do(op string, do func(fault error) error) error {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	return do(f.disk.step(op, f.path))
}

func (f *file) Write(p []byte) (n int, err error) {
	err = f.do("write", func(fault error) error {
		if fault == nil {
			n = len(p)
		} else if errors.Is(fault, syscall.ENOSPC) {
			n = len(p) / 2
		}
		f.node.data = append(f.node.data, p[:n]...)
		return fault
	})
	return n, err
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.do("read", func(fault error) error {
		if fault == nil {
			n, fault = bytes.NewReader(f.node.data).ReadAt(p, offset)
		}
		return fault
	})
	return n, err
}

func (f *file) Sync() error {
	return f.do("sync", func(fault error) error {
		if fault == nil {
			f.node.synced = len(f.node.data)
		}
		return fault
	})
}

func (f *file) Close() error {
	return f.do("close", func(fault error) error {
		if f.disk.openByPath[f.path]--; f.disk.openByPath[f.path] <= 0 {
			delete(f.disk.openByPath, f.path)
		}
		return fault
	})
}

type sizeInfo struct {
	fs.FileInfo
	size int64
}

func (s sizeInfo) Size() int64 { return s.size }

func (f *file) Stat() (info fs.FileInfo, err error) {
	err = f.do("stat", func(fault error) error {
		info = sizeInfo{size: int64(len(f.node.data))}
		return fault
	})
	return info, err
}

// loss chooses what of the unsynced changes a power cut takes.
type loss struct {
	name  string
	entry func() bool
	bytes func(unsynced int) int
}

var loseAll = loss{"all unsynced changes lost", func() bool { return true }, func(n int) int { return n }}

func losses(seed int) []loss {
	random := rand.New(rand.NewPCG(1, uint64(seed)))
	return []loss{
		loseAll,
		{"unsynced data lost", func() bool { return false }, loseAll.bytes},
		{"some unsynced changes lost", func() bool { return random.IntN(2) == 0 }, func(n int) int { return random.IntN(n + 1) }},
	}
}

// afterPowerCut returns what the machine finds when it starts again.
func (d *disk) afterPowerCut(l loss) *disk {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return newDisk(d.base, d.root.survivor(l))
}

func (n *node) survivor(l loss) *node {
	if n.entries == nil {
		size := len(n.data) - l.bytes(len(n.data)-n.synced)
		return &node{data: n.data[:size:size], synced: size}
	}
	names, folder := maps.Clone(n.durable), newFolder()
	maps.Copy(names, n.entries)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		child := n.entries[name]
		if child != n.durable[name] && l.entry() {
			child = n.durable[name]
		}
		if child != nil {
			folder.entries[name] = child.survivor(l)
		}
	}
	folder.durable = maps.Clone(folder.entries)
	return folder
}

// clone returns a copy in which everything is synced.
func (d *disk) clone() *disk {
	return d.afterPowerCut(loss{entry: func() bool { return false }, bytes: func(int) int { return 0 }})
}

// files returns the files below a folder, by their paths from it.
func (d *disk) files(dir string) map[string]*node {
	found := map[string]*node{}
	var walk func(path string, n *node)
	walk = func(path string, n *node) {
		if n.entries == nil {
			found[path] = n
		}
		for name, child := range n.entries {
			walk(filepath.Join(path, name), child)
		}
	}
	if n := d.find(dir); n != nil {
		walk("", n)
	}
	return found
}
