// Package engine runs the commands: it finds drops, takes them through the tables one
// night at a time, commits the state and publishes the batches.
package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
)

// Config is what every command takes.
type Config struct {
	JobFile string
	Limits  stage.Limits
	FS      stage.FS // nil for the real file system

	Set          map[string]string
	AsOf         *int64
	DryRun       bool
	AllowDeletes bool

	Note     func(message string)                 // tells the user something in passing; may be nil
	Report   func(*Summary)                       // receives each batch; may be nil
	Applied  func(batch int)                      // is told of each batch that reaches the database; may be nil
	Progress func(file string, done, total int64) // called from any goroutine; may be nil
}

// UsageError is a mistake in a command's arguments.
type UsageError struct{ error }

func usage(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// session is one command at work on one job's state.
type session struct {
	Config
	ctx      context.Context
	job      *job.Job
	store    *stage.Store
	manifest *manifest
	files    *stage.Files // those of the next commit

	attempt    Summary // what to log if the command fails
	swept      bool    // by a commit
	rebuilding bool    // steps are being run again, and are neither committed nor published
	jobs       map[string]*job.Job
}

func newSession(ctx context.Context, cfg Config) (s *session, err error) {
	s = &session{Config: cfg, ctx: ctx, manifest: newManifest(), jobs: map[string]*job.Job{}}
	if s.FS == nil {
		s.FS = stage.OS{}
	}
	s.job, err = job.Load(cfg.JobFile, cfg.Set)
	return s, err
}

func (s *session) note(format string, args ...any) {
	if s.Note != nil && !s.rebuilding {
		s.Note(fmt.Sprintf(format, args...))
	}
}

func (s *session) loadManifest() error {
	found, err := s.store.Load(stage.ManifestName, s.manifest)
	if err == nil && !found && s.store.HasData() {
		err = &stage.DamageError{Path: filepath.Join(s.job.StateDir(), stage.ManifestName), Problem: "is missing"}
	}
	s.begin()
	return err
}

func (s *session) begin() {
	if s.files = s.store.Begin(s.manifest.Generation+1, s.Limits); s.DryRun {
		s.files = s.files.Scratch()
	}
}

// reading runs a command that changes nothing.
func reading(ctx context.Context, cfg Config, command func(*session) error) error {
	s, err := newSession(ctx, cfg)
	if err != nil {
		return err
	}
	s.store = stage.OpenForReading(s.FS, s.job.StateDir())
	defer s.store.Close()
	if err := s.loadManifest(); err != nil {
		return err
	}
	return command(s)
}

// writing runs a command under the lock, and logs its failure.
func writing(ctx context.Context, cfg Config, name string, command func(*session) error) error {
	s, err := newSession(ctx, cfg)
	if err != nil {
		return err
	}
	if s.store, err = stage.OpenForWriting(s.FS, s.job.StateDir(), name); err != nil {
		return err
	}
	defer s.store.Close()
	if err := s.loadManifest(); err != nil {
		return err
	}
	s.attempt = Summary{Kind: name, Started: time.Now().UTC()}
	fresh := s.manifest.Generation == 0
	if err = s.recover(); err == nil {
		err = command(s)
	}
	s.files.Abandon()
	if err == nil && !s.DryRun && !s.swept {
		err = s.store.Sweep(s.manifest.refs())
	}
	if err != nil || s.DryRun {
		// What is on disk decides what stays, as a failed commit may have gone through.
		if s.manifest = newManifest(); s.loadManifest() == nil && s.store.Settle() == nil {
			_ = s.store.Sweep(s.manifest.refs()) // the next command sweeps again
		}
	}
	var wrongUsage UsageError
	if err != nil && !s.DryRun && !errors.As(err, &wrongUsage) {
		s.logFailure(s.attempt, err.Error())
	}
	if s.DryRun && fresh && len(s.manifest.Steps) == 0 {
		s.store.Discard()
	}
	return err
}

// recover clears up after a command that was cut short.
func (s *session) recover() error {
	if s.manifest.Generation == 0 {
		if err := stage.SyncAbove(s.FS, s.job.StateDir()); err != nil {
			return err
		}
		// Data files never exist without a manifest, so that a lost one is noticed.
		s.manifest.Generation++
		if err := s.store.Save(stage.ManifestName, s.manifest); err != nil {
			return err
		}
		s.begin()
	}
	if owner := s.store.Interrupted; owner != nil {
		s.logFailure(Summary{Kind: owner.Command, Started: owner.Started}, killed)
	}
	// What a killed command left may be large, so it goes first. Otherwise one sweep at the end will do.
	if err := s.store.Settle(); err != nil || s.store.Interrupted == nil {
		return err
	}
	return s.store.Sweep(s.manifest.refs())
}

// commit makes the manifest the state, once wait has returned.
func (s *session) commit(wait func() error) error {
	if s.DryRun || s.rebuilding {
		return nil
	}
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	s.manifest.Generation++
	if wait == nil {
		wait = func() error { return nil }
	}
	if err := s.store.Commit(s.files, s.manifest, wait); err != nil {
		return err
	}
	s.files.Abandon()
	s.begin()
	s.swept = true
	return s.store.Sweep(s.manifest.refs())
}

// now returns the time of a batch that no drop dates.
func (s *session) now() int64 {
	if s.AsOf != nil {
		return *s.AsOf
	}
	return time.Now().Truncate(time.Second).UnixMicro()
}

// latest returns the time of a batch that only corrects or copies, which must not depend on the clock.
func (s *session) latest() int64 {
	if s.AsOf != nil || len(s.manifest.Steps) == 0 {
		return s.now()
	}
	at := s.manifest.Steps[0].Time
	for _, step := range s.manifest.Steps {
		at = max(at, step.Time)
	}
	return at
}

// jobOf returns the job of a step, with the variables that a drop was loaded with.
func (s *session) jobOf(base *job.Job, st *step, set map[string]string) (j *job.Job, err error) {
	if st != nil && st.JobSum == sumOf(base.Recorded()) {
		st = nil
	}
	if st == nil && len(set) == 0 && len(s.Set) == 0 {
		return base, nil
	}
	id := fmt.Sprintf("%p %v", base, set)
	if st != nil {
		id = st.JobSum + fmt.Sprint(set)
	}
	if s.jobs[id] != nil {
		return s.jobs[id], nil
	}
	if st == nil {
		j, err = base.With(set)
	} else {
		var file job.File
		if err = s.files.ReadJSON(st.Job, &file); err == nil {
			j, err = job.FromRecord(&file, nil)
		}
		if err == nil {
			j, err = j.With(set)
		}
	}
	s.jobs[id] = j
	return j, err
}
