package stage

import (
	"io/fs"
	"sync"
)

// Outputs creates files and syncs them in the background as they are closed.
type Outputs struct {
	FS      FS
	Mode    fs.FileMode
	Durable bool // false for files that no commit will name

	syncing sync.WaitGroup
	mutex   sync.Mutex
	open    map[*Output]struct{}
	written int64
	err     error
}

// Output is a file being written from start to end.
type Output struct {
	// Uncached, set before the first write, says that the file will not be read soon.
	Uncached bool

	owner   *Outputs
	file    File
	size    int64
	pending []byte
	observe func([]byte) // sees the bytes in whole units, and then the rest
	direct  *directWriter
	syncing sync.Mutex
}

// Create starts a file.
func (o *Outputs) Create(path string) (*Output, error) {
	file, err := o.FS.Create(path, o.Mode)
	if err != nil {
		return nil, err
	}
	out := &Output{owner: o, file: file}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.open == nil {
		o.open = map[*Output]struct{}{}
	}
	o.open[out] = struct{}{}
	return out, nil
}

// WriteFile writes a whole file.
func (o *Outputs) WriteFile(path string, data []byte) error {
	out, err := o.Create(path)
	if err != nil {
		return err
	}
	if _, err := out.Write(data); err != nil {
		return err
	}
	return out.Close()
}

// writeUnit is large and aligned, which lets the kernel cache it in few, large pages.
const writeUnit = 256 << 10

func (f *Output) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		unit := writeUnit
		if f.direct != nil {
			unit = directBuffer
		}
		n := min(len(rest), unit-len(f.pending))
		if f.pending, rest = append(f.pending, rest[:n]...), rest[n:]; len(f.pending) == unit {
			if err := f.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (f *Output) flush() (err error) {
	if f.size += int64(len(f.pending)); f.observe != nil {
		f.observe(f.pending)
	}
	if f.owner.Durable && f.size%syncStep == 0 && len(f.pending) > 0 {
		f.syncAhead()
	}
	if f.direct != nil {
		f.pending, err = f.direct.swap(f.pending)
		return err
	}
	_, err = f.file.Write(f.pending)
	if f.pending = f.pending[:0]; f.owner.Durable && f.Uncached && f.size == directAfter {
		f.direct, f.pending = newDirectWriter(f.file)
	}
	return err
}

const syncStep = 32 << 20

// syncAhead empties the disk's own cache while the program works, and not at its end.
func (f *Output) syncAhead() {
	if f.syncing.TryLock() {
		f.owner.syncing.Go(func() {
			defer f.syncing.Unlock()
			f.owner.note(f.file.Sync()) // a later sync would not report the same failure again
		})
	}
}

// note keeps the first error for Wait.
func (o *Outputs) note(err error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.err == nil {
		o.err = err
	}
}

// Close ends the file. Wait reports whether it reached the disk.
func (f *Output) Close() error {
	o := f.owner
	if err := f.flush(); err != nil {
		return err
	}
	// The file may be read as soon as this returns.
	err := f.direct.finish()
	if f.direct, f.pending = nil, nil; err != nil {
		return err
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	delete(o.open, f)
	o.written += f.size
	o.syncing.Go(func() {
		f.syncing.Lock()
		defer f.syncing.Unlock()
		if o.Durable {
			o.note(f.file.Sync())
		}
		o.note(f.file.Close())
	})
	return nil
}

// Wait returns once every closed file is on the disk.
func (o *Outputs) Wait() error {
	o.syncing.Wait()
	return o.err
}

// Abandon closes the files that a failure left open, and waits for those being synced.
func (o *Outputs) Abandon() {
	o.syncing.Wait()
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for out := range o.open {
		_ = out.direct.finish()
		_ = out.file.Close()
	}
	o.open = nil
}

// Written returns the bytes in closed files.
func (o *Outputs) Written() int64 {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.written
}
