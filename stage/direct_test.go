package stage

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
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
	// The kernel reports a lost write to one sync only.
	firstSyncFails atomic.Bool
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

func (f slowFile) Sync() error {
	if f.disk.firstSyncFails.Swap(false) {
		return syscall.EIO
	}
	return f.File.Sync()
}

// writeUncached stores random bytes, and checks them if that succeeds.
func writeUncached(t *testing.T, disk *slowDisk, seed byte, buffers int) error {
	data := make([]byte, directAfter+buffers*directBuffer+300_001)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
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

func TestALargeUncachedFileIsWholeOnceFinishedOrFails(t *testing.T) {
	sound := &slowDisk{}
	must(t, writeUncached(t, sound, 0, 5))
	for n := range sound.writes.Load() {
		if err := writeUncached(t, &slowDisk{failing: n + 1}, 0, 5); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("write %d failed, and gave %v", n+1, err)
		}
	}
}

func TestASyncThatFailsOnTheWayFailsTheFile(t *testing.T) {
	disk := &slowDisk{}
	disk.firstSyncFails.Store(true)
	if err := writeUncached(t, disk, 0, syncStep/directBuffer); !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v", err)
	}
}

func TestFilesThatShareABacklogKeepTheirOwnBytes(t *testing.T) {
	directBuffers.setBacklog(2 * slabSize)
	defer directBuffers.setBacklog(0)
	var writers sync.WaitGroup
	for seed := range 4 {
		writers.Go(func() {
			if err := writeUncached(t, &slowDisk{}, byte(seed), 6*seed); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if directBuffers.writers != 0 || len(directBuffers.releases) != 0 {
		t.Errorf("%d writers and %d slabs are left", directBuffers.writers, len(directBuffers.releases))
	}
}
