// Package selfbench times the phases of a load, in a temporary folder.
//
// A load parses, stages and hashes each chunk in one go, so those phases have no times
// of their own. Each night is therefore read three times: only parsed, parsed and
// staged, and loaded. A phase is charged what it adds to the ones before it.
package selfbench

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strings"

	"github.com/starload/starload/internal/draft"
	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/internal/parallel"
	"github.com/starload/starload/internal/workload"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
)

// Options say what to time.
type Options struct {
	File     string // the user's own, or "" for generated data
	Workload workload.Options
	Dir      string // where to make the temporary folder; "" for the system's choice
	Limits   stage.Limits
	Profile  io.Writer // takes a CPU profile of the last night's load; may be nil
}

// Night is the load of one drop.
type Night struct {
	Name   string                `json:"night"`
	Rows   int64                 `json:"rows"`
	Bytes  int64                 `json:"bytes"`
	Phases []Phase               `json:"phases"`
	Tables []engine.TableSummary `json:"tables"`
}

// Phase is one step of a load. Elapsed and the rates cover it and the phases before it.
type Phase struct {
	Name          string  `json:"phase"`
	Seconds       float64 `json:"seconds"`
	Elapsed       float64 `json:"elapsed"`
	MBPerSecond   float64 `json:"mb_per_second"`
	RowsPerSecond int64   `json:"rows_per_second"`
	PeakMemory    int64   `json:"peak_memory"`
	Written       int64   `json:"bytes_written"`
}

var dates = []string{"2027-01-01", "2027-01-02"}

type bench struct {
	Options
	dir, jobFile string
	job          *job.Job
}

// Run times a first night and the next. A user's file comes unchanged on the next, unless
// it has no key: then it is facts, which cannot be loaded twice.
func Run(ctx context.Context, options Options) (nights []Night, err error) {
	b := &bench{Options: options}
	if b.dir, err = os.MkdirTemp(b.Dir, "starload-bench-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.dir)
	if b.jobFile = filepath.Join(b.dir, "starload.yaml"); b.File == "" {
		err = b.generate(ctx)
	} else {
		err = b.draft(ctx)
	}
	if err == nil {
		b.job, err = job.Load(b.jobFile, nil)
	}
	if err != nil {
		return nil, err
	}
	names := []string{"first", "next"}
	if b.job.Tables[0].Fact {
		names = names[:1]
	}
	for i, name := range names {
		night := Night{Name: name}
		if err := b.measure(ctx, &night, dates[i], i == len(names)-1); err != nil {
			return nil, err
		}
		nights = append(nights, night)
	}
	return nights, nil
}

// generate does not wait for the generator once it is told to stop.
func (b *bench) generate(ctx context.Context) error {
	done := make(chan error, 1)
	go func() { done <- workload.Write(b.dir, b.Workload) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

var extensions = regexp.MustCompile(`(\.[A-Za-z]\w*){0,2}$`)

// draft links the user's file as the drop of each night, and writes a job for it.
func (b *bench) draft(ctx context.Context) error {
	file, err := filepath.Abs(b.File)
	if err != nil {
		return err
	}
	if _, err := reader.Describe(ctx, b.File, &reader.Spec{}); err != nil {
		return err
	}
	var link string
	for _, date := range dates {
		link = filepath.Join(b.dir, "data_"+date+extensions.FindString(file))
		if err := os.Symlink(file, link); err != nil && os.Link(file, link) != nil {
			return fmt.Errorf("%w. Give --dir a folder on the same disk as the file", err)
		}
	}
	_, err = draft.Write(ctx, []string{link}, b.jobFile, b.Limits.Threads)
	return err
}

func (b *bench) measure(ctx context.Context, night *Night, date string, last bool) error {
	source := b.job.Sources[0]
	drop := b.job.Path(strings.ReplaceAll(source.Files, "{date}", date))
	if _, err := reader.Checksum(drop); err != nil { // so that no pass is alone in waiting for the disk
		return err
	}
	ignore := func(int, *reader.Block) error { return nil }
	var m meter
	m.start()
	result, err := reader.Read(ctx, []string{drop}, &source.Spec, b.Limits.ReaderOptions(nil), ignore)
	if err != nil {
		return err
	}
	m.mark("parse")
	if err := b.stage(ctx, &m, drop, &source.Spec, ignore); err != nil {
		return err
	}
	asOf, err := job.Moment(date)
	if err != nil {
		return err
	}
	config := engine.Config{JobFile: b.jobFile, Limits: b.Limits, FS: &m, AsOf: &asOf, AllowDeletes: true}
	config.Limits.Reached = m.mark
	config.Report = func(s *engine.Summary) { night.Rows, night.Tables = s.Rows, s.Tables }
	if last && b.Profile != nil {
		if err := pprof.StartCPUProfile(b.Profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	m.start()
	if err := engine.Run(ctx, config); err != nil {
		return err
	}
	m.mark("write")
	night.Bytes = result.Inputs[0].Size
	night.Phases = m.phases(night.Bytes, night.Rows)
	return nil
}

func (b *bench) stage(ctx context.Context, m *meter, drop string, spec *reader.Spec, visit reader.Visit) error {
	dir := filepath.Join(b.dir, "staged")
	defer os.RemoveAll(dir)
	store, err := stage.OpenForWriting(m, dir, "bench")
	if err != nil {
		return err
	}
	defer store.Close()
	files := store.Begin(1, b.Limits)
	defer files.Abandon()
	m.start()
	if _, _, err := files.Stage(ctx, drop, spec, false, nil, &parallel.Turns{}, visit); err != nil {
		return err
	}
	m.mark("stage")
	return store.Commit(files, nil, func() error { return nil }) // leaves the disk idle for the next pass
}
