package stage

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// slowDisk is the real one, with slow writes of which one may fail.
type slowDisk struct {
	OS
	writes  atomic.Int64
	failing int64
}

type slowFile struct {
	*os.File // whose descriptor lets writes go around the page cache
	disk     *slowDisk
}

func (d *slowDisk) Create(path string, mode fs.FileMode) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, mode)
	return slowFile{f, d}, err
}

func (f slowFile) Write(p []byte) (int, error) {
	if len(p) > writeUnit {
		time.Sleep(3 * time.Millisecond)
	}
	if f.disk.writes.Add(1) == f.disk.failing {
		return 0, syscall.ENOSPC
	}
	return f.File.Write(p)
}

func TestALargeUncachedFileIsWholeOnceFinishedOrFails(t *testing.T) {
	data := make([]byte, directAfter+5*directBuffer+300_001)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	write := func(disk *slowDisk) error {
		files := NewFiles(disk, t.TempDir(), Limits{Threads: 1})
		defer files.Abandon()
		files.outputs.Durable = true
		w, err := files.Create("test")
		must(t, err)
		w.Uncached(true)
		if _, err := w.Write(data); err != nil {
			return err
		}
		ref, err := w.Finish()
		if err != nil {
			return err
		}
		var read []byte
		must(t, files.Each(t.Context(), ref, func(p []byte) error {
			read = append(read, p...)
			return nil
		}))
		if !bytes.Equal(read, data) {
			t.Error("the file differs")
		}
		return files.outputs.Wait()
	}
	sound := &slowDisk{}
	must(t, write(sound))
	for n := range sound.writes.Load() {
		if err := write(&slowDisk{failing: n + 1}); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("write %d failed, and gave %v", n+1, err)
		}
	}
}
