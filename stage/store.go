// Package stage owns what is on disk: raw staging, the external sort, the layers of a
// snapshot, and the commit. It knows nothing of dimensions' rules or of SQL.
//
// A state folder looks like this:
//
//	manifest      names every live file; replacing it is the commit
//	attempts      the commands that failed
//	data/         immutable files, each checked against checksums as it is read
//	lock, readers, alive, owner
//
// Data is synced before the manifest that names it, so after a crash the manifest is
// the old one or the new one, whole. Sweep removes the files that it does not name.
package stage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"
)

// FormatVersion numbers the layout of the state. A program declines a higher one.
const FormatVersion = 1

// ManifestName is the record whose replacement commits.
const ManifestName = "manifest"

// Store is a state folder.
type Store struct {
	// Interrupted is the command before this one, if it was killed.
	Interrupted *Owner

	fs          FS
	dir         string
	lock, alive *flock.Flock
	created     atomic.Int64
}

// LockedError says that another command is changing the state.
type LockedError struct {
	Dir   string
	Owner *Owner
}

func (e *LockedError) Error() string {
	owner := "another starload command"
	if o := e.Owner; o != nil {
		owner = fmt.Sprintf("`starload %s` (process %d on %s, started %s UTC)", o.Command, o.Process, o.Host, o.Started.Format(time.DateTime))
	}
	return fmt.Sprintf("%s is locked by %s. Wait for it to end, then try again", e.Dir, owner)
}

// Owner is a command that holds the lock.
type Owner struct {
	Command string    `json:"command"`
	Process int       `json:"process"`
	Host    string    `json:"host"`
	Started time.Time `json:"started"`
}

// OpenForWriting creates the folder if need be, and takes its lock for the named command.
func OpenForWriting(fsys FS, dir, command string) (*Store, error) {
	if err := fsys.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return nil, err
	}
	if err := fsys.MkdirAll(filepath.Join(dir, "data"), 0o700); err != nil {
		return nil, err
	}
	s := &Store{fs: fsys, dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, &LockedError{dir, s.readOwner()}
	}
	s.Interrupted = s.readOwner()
	host, _ := os.Hostname()
	owner, _ := json.Marshal(Owner{Command: command, Process: os.Getpid(), Host: host, Started: time.Now().UTC()})
	// The note serves only messages and the log, so a failure to write it stops nothing.
	_ = os.WriteFile(s.ownerPath(), owner, 0o600)
	s.alive = flock.New(filepath.Join(dir, "alive"))
	_ = s.alive.Lock()
	return s, nil
}

func (s *Store) ownerPath() string { return filepath.Join(s.dir, "owner") }

func (s *Store) readOwner() *Owner {
	var owner Owner
	if data, err := os.ReadFile(s.ownerPath()); err != nil || json.Unmarshal(data, &owner) != nil {
		return nil
	}
	return &owner
}

// Writer returns the command that has the folder open for writing, or that was killed
// while it had. It probes a lock of its own, as probing the real one could turn a run away.
func (s *Store) Writer() (owner *Owner, alive bool) {
	if owner = s.readOwner(); owner == nil {
		return nil, false
	}
	probe := flock.New(filepath.Join(s.dir, "alive"))
	defer probe.Close()
	free, _ := probe.TryRLock()
	return owner, !free
}

// OpenForReading keeps the folder's files from being swept until Close. It does not
// hold up a run.
func OpenForReading(fsys FS, dir string) *Store {
	s := &Store{fs: fsys, dir: dir, lock: flock.New(filepath.Join(dir, "readers"))}
	_ = s.lock.RLock() // a missing or read-only folder is not being swept
	return s
}

// Close releases the lock.
func (s *Store) Close() {
	if s.alive != nil {
		_ = os.Remove(s.ownerPath())
		_ = s.alive.Close()
	}
	_ = s.lock.Close()
}

// Begin returns the files of the store. Those it creates are named after the
// generation that will commit them.
func (s *Store) Begin(generation int, limits Limits) *Files {
	files := NewFiles(s.fs, filepath.Join(s.dir, "data"), limits)
	files.prefix, files.created, files.outputs.Durable = fmt.Sprintf("%06d-", generation), &s.created, true
	files.readOnly = s.alive == nil
	return files
}

const headerFormat = "starload state %d %016x"

// Load reads a record that Save wrote, and reports whether there is one.
func (s *Store) Load(name string, value any) (bool, error) {
	path := filepath.Join(s.dir, name)
	data, err := ReadFile(s.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	header, body, _ := bytes.Cut(data, []byte("\n"))
	var version int
	var sum uint64
	_, _ = fmt.Sscanf(string(header), headerFormat, &version, &sum) // checked by writing it again
	if string(header) != recordHeader(version, body) {
		return false, &DamageError{path, "does not match its checksum"}
	}
	if version > FormatVersion {
		return false, fmt.Errorf("%s has format %d, and this program knows formats up to %d. Use a newer starload", path, version, FormatVersion)
	}
	return true, json.Unmarshal(body, value)
}

func recordHeader(version int, body []byte) string {
	return fmt.Sprintf(headerFormat, version, xxh3.HashSeed(body, uint64(version)))
}

// Save replaces a record atomically.
func (s *Store) Save(name string, value any) error {
	return s.save(name, value, func() error { return nil })
}

// Commit replaces the manifest, once the files and whatever wait waits for are on the
// disk. After an error the manifest may be the old one or the new one.
func (s *Store) Commit(files *Files, manifest any, wait func() error) error {
	return s.save(ManifestName, manifest, func() error {
		return errors.Join(s.fs.SyncDir(files.dir), wait(), files.outputs.Wait())
	})
}

func (s *Store) save(name string, value any, beforeRename func() error) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	path := filepath.Join(s.dir, name)
	outputs := Outputs{FS: s.fs, Mode: 0o600, Durable: true}
	defer outputs.Abandon()
	if err := outputs.WriteFile(path+".new", append([]byte(recordHeader(FormatVersion, body)+"\n"), body...)); err != nil {
		return err
	}
	if err := errors.Join(beforeRename(), outputs.Wait()); err != nil {
		return err
	}
	if err := s.fs.Rename(path+".new", path); err != nil {
		return err
	}
	return s.fs.SyncDir(s.dir)
}

// Settle makes the records durable, whatever cut an earlier command short.
func (s *Store) Settle() error { return s.fs.SyncDir(s.dir) }

// HasData reports whether the folder holds any data files.
func (s *Store) HasData() bool {
	names, _ := s.fs.List(filepath.Join(s.dir, "data"))
	return len(names) > 0
}

// Sweep removes the data files that are not live, unless a reader may be using them.
func (s *Store) Sweep(live []Ref) error {
	dir := filepath.Join(s.dir, "data")
	names, err := s.fs.List(dir)
	if err != nil {
		return err
	}
	readers := flock.New(filepath.Join(s.dir, "readers"))
	if free, err := readers.TryLock(); !free {
		return err
	}
	_ = readers.Close() // a reader that starts now sees the present manifest
	keep := make(map[string]bool, len(live))
	for _, ref := range live {
		keep[ref.Name] = true
	}
	for _, name := range names {
		if !keep[strings.TrimSuffix(name, sumsSuffix)] {
			err = errors.Join(err, s.fs.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}

// Discard removes a folder that only a dry run has used.
func (s *Store) Discard() {
	for _, name := range []string{ManifestName, "owner", "alive", "readers", "data", "lock", ""} {
		_ = os.Remove(filepath.Join(s.dir, name)) // a folder that holds anything else stays
	}
}
