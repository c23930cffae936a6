package stage

import (
	"errors"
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
	owner            *Outputs
	file             File
	size, writtenOut int64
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

func (f *Output) Write(p []byte) (int, error) {
	const writeBackStep = 8 << 20
	n, err := f.file.Write(p)
	f.size += int64(n)
	if f.owner.Durable && f.size-f.writtenOut >= writeBackStep {
		end := f.size &^ (1<<21 - 1) // a page under write-back would stall the next write
		startWriteBack(f.file, f.writtenOut, end-f.writtenOut)
		f.writtenOut = end
	}
	return n, err
}

// Close ends the file. Wait reports whether it reached the disk.
func (f *Output) Close() error {
	o := f.owner
	o.mutex.Lock()
	defer o.mutex.Unlock()
	delete(o.open, f)
	o.written += f.size
	o.syncing.Go(func() {
		var err error
		if o.Durable {
			err = f.file.Sync()
		}
		err = errors.Join(err, f.file.Close())
		o.mutex.Lock()
		defer o.mutex.Unlock()
		if o.err == nil {
			o.err = err
		}
	})
	return nil
}

// Wait returns once every closed file is on the disk.
func (o *Outputs) Wait() error {
	o.syncing.Wait()
	return o.err
}

// Abandon closes the files that a failure left open.
func (o *Outputs) Abandon() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for out := range o.open {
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
