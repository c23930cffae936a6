package engine

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// manifest is the state: it names every file that belongs to it.
type manifest struct {
	Generation int    `json:"generation"`
	JobID      string `json:"job_id,omitempty"`
	// Steps lists the commits that changed tables. The first is number 1.
	Steps   []*step                `json:"steps,omitempty"`
	Drops   []*dropFile            `json:"drops,omitempty"`
	Skipped []*dropFile            `json:"skipped,omitempty"`
	Tables  map[string]*tableState `json:"tables"`
	Base    *base                  `json:"base,omitempty"`
	// Mentioned holds, by source, the undeclared columns that the user has been told of.
	Mentioned map[string][]string `json:"mentioned,omitempty"`
}

func newManifest() *manifest {
	return &manifest{Tables: map[string]*tableState{}, Mentioned: map[string][]string{}}
}

// The kinds of step.
const (
	kindLoad   = "run"
	kindFill   = "fill" // of tables that the target lacks
	kindReplay = "replay"
	kindAdopt  = "adopt"
)

type step struct {
	Kind   string        `json:"kind"`
	Batch  int           `json:"batch,omitempty"` // 0 for a replay that found nothing to correct
	ID     string        `json:"id,omitempty"`
	Time   int64         `json:"time"`
	Target writer.Target `json:"target"`
	JobSum string        `json:"job_sum"`

	Job     stage.Ref   `json:"job"`
	Summary stage.Ref   `json:"summary"`
	Detail  stage.Ref   `json:"detail"`
	Files   []stage.Ref `json:"files,omitempty"` // what Detail refers to
	Pruned  bool        `json:"pruned,omitempty"`

	// Faithful says that the tables are as a fresh load of the drops would leave them.
	Faithful bool `json:"faithful,omitempty"`
	Withdrew bool `json:"withdrew,omitempty"` // it removed versions
	From     int  `json:"from,omitempty"`     // the step that a replay started after
	// Widened says that a replay gave up narrowing. A rebuild must too, to give out the same keys.
	Widened bool `json:"widened,omitempty"`
}

// detail is what it takes to write a step's batch again, and to start a replay after it.
type detail struct {
	After    string                         `json:"after,omitempty"`
	Changes  []*change                      `json:"changes,omitempty"`
	Attached map[string]stage.Ref           `json:"attached,omitempty"` // files of the folder, by name
	Outlines map[string]*dimension.Snapshot `json:"outlines,omitempty"`
}

// dropFile is one file of a drop. The files of one source and time make up the drop.
type dropFile struct {
	Source string `json:"source"`
	Name   string `json:"name"` // from the job's folder
	Time   int64  `json:"time"`
	reader.Input
	Raw *stage.Blocks `json:"raw,omitempty"`

	Step      int  `json:"step,omitempty"`
	Batch     int  `json:"batch,omitempty"`   // the batch_id of its facts
	Retired   int  `json:"retired,omitempty"` // the step that replaced or withdrew it
	Withdrawn bool `json:"withdrawn,omitempty"`
	Pruned    bool `json:"pruned,omitempty"`

	Set          map[string]string `json:"set,omitempty"`
	AllowDeletes bool              `json:"allow_deletes,omitempty"`
	Digest       digest            `json:"digest,omitzero"`
}

// activeAt reports whether the file counts after a step.
func (d *dropFile) activeAt(step int) bool {
	return d.Step <= step && (d.Retired == 0 || d.Retired > step)
}

// argument names the file's drop for --without.
func (d *dropFile) argument() string { return d.Source + "=" + table.Moment(d.Time) }

type tableState struct {
	// Snapshot is nil for facts that are only appended, which have Columns.
	Snapshot *dimension.Snapshot `json:"snapshot,omitempty"`
	Columns  table.Schema        `json:"columns,omitempty"`
	Units    []*unit             `json:"units,omitempty"` // of facts, in time order
	NextKey  int64               `json:"next_key"`

	// Loaded is the time of the last drop that a dimension took, from whichever source.
	Loaded *int64 `json:"loaded,omitempty"`

	InTarget *writer.Table `json:"in_target,omitempty"` // nil until the target has it
	Foreign  bool          `json:"foreign,omitempty"`   // someone else created it there
	Adoption *adoption     `json:"adoption,omitempty"`
}

// adoption is where an adopted table's history starts.
type adoption struct {
	Step     int                 `json:"step"`
	Snapshot *dimension.Snapshot `json:"snapshot,omitempty"` // nil once a prune has moved the start
	NextKey  int64               `json:"next_key"`
	Existing writer.Table        `json:"existing"`
	Derived  []string            `json:"derived,omitempty"`
	Sum      string              `json:"sum"` // of the file
}

// unit is the facts that one drop gave, or with aggregates, all the drops of one time.
type unit struct {
	Time   int64  `json:"time"`
	Source string `json:"source,omitempty"`
	Batch  int    `json:"batch"`
	// Step is the one whose job file made the rows, and Written the one that last changed them.
	Step    int           `json:"step"`
	Written int           `json:"written"`
	Rows    *stage.Blocks `json:"rows,omitempty"`  // nil in a table with a key
	Sketch  sketch        `json:"sketch,omitzero"` // of those rows
	// Latest holds, by dimension, the latest time that a lookup asked about.
	Latest map[string]int64 `json:"latest,omitempty"`
}

// base is the tables as of the date before which staging was pruned.
type base struct {
	Before int64                          `json:"before"`
	Tables map[string]*dimension.Snapshot `json:"tables"`
}

// derivedRefs lists the files that were worked out from staging.
func (m *manifest) derivedRefs() (refs []stage.Ref) {
	for _, st := range m.Steps {
		refs = append(append(refs, st.Summary, st.Detail), st.Files...)
	}
	for _, t := range m.Tables {
		refs = append(refs, t.Snapshot.Refs()...)
		for _, u := range t.Units {
			refs = append(refs, u.Rows.Refs()...)
		}
	}
	return refs
}

// originalRefs lists the files that nothing else can bring back.
func (m *manifest) originalRefs() (refs []stage.Ref) {
	for _, st := range m.Steps {
		refs = append(refs, st.Job)
	}
	for _, d := range m.Drops {
		refs = append(refs, d.Raw.Refs()...)
	}
	for _, t := range m.Tables {
		if t.Adoption != nil {
			refs = append(refs, t.Adoption.Snapshot.Refs()...)
		}
	}
	if m.Base != nil {
		for _, snapshot := range m.Base.Tables {
			refs = append(refs, snapshot.Refs()...)
		}
	}
	return refs
}

func (m *manifest) refs() []stage.Ref { return append(m.derivedRefs(), m.originalRefs()...) }

func distinct(refs []stage.Ref) []stage.Ref {
	slices.SortFunc(refs, func(a, b stage.Ref) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(refs)
}

// lastBatch returns the step of the latest batch, or an empty one.
func (m *manifest) lastBatch() *step {
	for _, st := range slices.Backward(m.Steps) {
		if st.Batch > 0 {
			return st
		}
	}
	return &step{}
}

// active returns the drop files that count now.
func (m *manifest) active() []*dropFile {
	return filter(m.Drops, func(d *dropFile) bool { return d.Retired == 0 })
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// sumOf returns 32 hex digits that stand for some values.
func sumOf(values ...any) string {
	text, _ := json.Marshal(values) // plain data
	sum := xxh3.Hash128(text).Bytes()
	return hex.EncodeToString(sum[:])
}

func byTime(a, b *dropFile) int { return cmp.Compare(a.Time, b.Time) }
