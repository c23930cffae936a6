package engine

import (
	"context"
	"slices"
	"time"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

// The statuses in the job log.
const (
	Running  = "running"
	Finished = "finished"
	Failed   = "failed"
	DryRun   = "dry-run"
)

// Summary is one entry of the job log: a batch, or a command that failed or is under way.
type Summary struct {
	Batch  int    `json:"batch,omitempty"`
	Kind   string `json:"command"`
	Status string `json:"status"`
	Time   string `json:"time,omitempty"` // the batch time
	Folder string `json:"folder,omitempty"`

	Started       time.Time `json:"started,omitzero"`
	Ended         time.Time `json:"ended,omitzero"`
	Seconds       float64   `json:"seconds,omitempty"`
	Rows          int64     `json:"rows"` // read from the drops
	RowsPerSecond int64     `json:"rows_per_second,omitempty"`

	Files    []string          `json:"files,omitempty"`
	Set      map[string]string `json:"set,omitempty"`
	Tables   []TableSummary    `json:"tables,omitempty"`
	Rejected int64             `json:"rejected"`          // the rows of rejects.csv
	Rejects  []reader.BadRow   `json:"rejects,omitempty"` // the first few
	Error    string            `json:"error,omitempty"`
}

// TableSummary is what a batch did to a table.
type TableSummary struct {
	Table string `json:"table"`
	dimension.Counts
	*dimension.Explanation
}

func (s *Summary) stop(rows int64) {
	s.Ended, s.Rows = time.Now().UTC(), rows
	s.Seconds = s.Ended.Sub(s.Started).Seconds()
	s.RowsPerSecond = int64(float64(rows) / max(s.Seconds, 1e-6))
}

// reproducible returns the part that is the same whenever the batch is made.
func (s *Summary) reproducible() any {
	return struct {
		Time   string         `json:"time"`
		Files  []string       `json:"files,omitempty"`
		Tables []TableSummary `json:"tables,omitempty"`
	}{s.Time, s.Files, s.Tables}
}

// startAttempt says what the command is now working on, for the log of a failure.
func (s *session) startAttempt(kind string, at int64, files []*dropFile) {
	s.attempt = Summary{Batch: s.manifest.lastBatch().Batch + 1, Kind: kind, Time: table.Moment(at), Started: time.Now().UTC(), Set: s.Set}
	for _, file := range files {
		s.attempt.Files = append(s.attempt.Files, file.Name)
	}
}

func (b *batch) summarize() *Summary {
	summary := b.attempt
	if summary.Status, summary.Folder = Finished, b.folderOf(b.step.Batch); b.DryRun {
		summary.Status, summary.Folder = DryRun, ""
	}
	for _, name := range b.order {
		if counts := b.changes[name].counts; counts != (dimension.Counts{}) {
			summary.Tables = append(summary.Tables, TableSummary{Table: name, Counts: counts})
		}
	}
	return &summary
}

const (
	attemptsName = "attempts"
	killed       = "it was killed, or the machine went down. Nothing was lost: the next run carries on"
)

// logFailure does what it can: the failure itself is already on its way to the user.
func (s *session) logFailure(attempt Summary, reason string) {
	const kept = 1000
	var attempts []Summary
	if _, err := s.store.Load(attemptsName, &attempts); err != nil {
		s.note("%v", err)
		return
	}
	if attempt.Status, attempt.Error = Failed, reason; reason != killed {
		attempt.stop(0)
	}
	_ = s.store.Save(attemptsName, append(attempts[max(0, len(attempts)-kept):], attempt))
}

func (s *session) log() (entries []Summary, err error) {
	if _, err := s.store.Load(attemptsName, &entries); err != nil {
		return nil, err
	}
	for _, st := range s.manifest.Steps {
		var summary Summary
		if err := s.files.ReadJSON(st.Summary, &summary); err != nil {
			return nil, err
		}
		if st.Batch > 0 {
			summary.Folder = s.folderOf(st.Batch)
		}
		entries = append(entries, summary)
	}
	slices.SortStableFunc(entries, func(a, b Summary) int { return a.Started.Compare(b.Started) })
	if owner, alive := s.store.Writer(); alive {
		entries = append(entries, Summary{Batch: s.manifest.lastBatch().Batch + 1, Kind: owner.Command, Status: Running, Started: owner.Started})
	} else if owner != nil {
		entries = append(entries, Summary{Kind: owner.Command, Status: Failed, Started: owner.Started, Error: killed})
	}
	return entries, nil
}

// Log returns the job log, oldest first.
func Log(ctx context.Context, cfg Config) (entries []Summary, err error) {
	err = reading(ctx, cfg, func(s *session) error {
		entries, err = s.log()
		return err
	})
	return entries, err
}

// OverviewData is what the report shows.
type OverviewData struct {
	Job *job.Job
	Log []Summary
	// VersionsByColumn counts, by table and type 2 column, the versions that it changed in.
	VersionsByColumn map[string]map[string]int64
}

// Overview gathers what the report shows.
func Overview(ctx context.Context, cfg Config) (*OverviewData, error) {
	o := &OverviewData{VersionsByColumn: map[string]map[string]int64{}}
	return o, reading(ctx, cfg, func(s *session) (err error) {
		if o.Log, err = s.log(); err != nil {
			return err
		}
		o.Job = s.job
		for name, t := range s.manifest.Tables {
			if t.Snapshot != nil && !t.Snapshot.Shape.Fact {
				if o.VersionsByColumn[name], err = t.Snapshot.VersionsByColumn(ctx, s.files); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
