package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync/atomic"
)

// Files reads a folder of immutable files, and adds files to it.
type Files struct {
	Limits
	fs       FS
	dir      string
	prefix   string
	created  *atomic.Int64
	outputs  *Outputs
	segments *Files // where those go, if elsewhere
	readOnly bool   // another command may be sweeping the folder
}

// NewFiles returns the files of an existing folder that no manifest governs.
func NewFiles(fsys FS, dir string, limits Limits) *Files {
	return &Files{Limits: limits, fs: fsys, dir: dir, created: new(atomic.Int64), outputs: &Outputs{FS: fsys, Mode: 0o600}}
}

// Scratch returns a view whose new files are not synced, as no commit will name them.
func (f *Files) Scratch() *Files {
	scratch := *f
	scratch.outputs = &Outputs{FS: f.fs, Mode: 0o600}
	return &scratch
}

// ScratchSegments returns a view in which only segments are scratch, and Abandon is for those.
func (f *Files) ScratchSegments() *Files {
	view := *f
	view.segments = f.Scratch()
	return &view
}

// Abandon closes what a failure left open.
func (f *Files) Abandon() { cmp.Or(f.segments, f).outputs.Abandon() }

// Written returns the bytes in the finished files.
func (f *Files) Written() int64 { return f.outputs.Written() }

func (f *Files) path(name string) string { return filepath.Join(f.dir, name) }

func (f *Files) newName(kind string) string {
	return fmt.Sprintf("%s%04d-%s", f.prefix, f.created.Add(1), kind)
}

// Create starts a file. The kind ends its name, and never comes from a user.
func (f *Files) Create(kind string) (*Writer, error) {
	name := f.newName(kind)
	out, err := f.outputs.Create(f.path(name))
	if err != nil {
		return nil, err
	}
	w := &Writer{files: f, out: out, ref: Ref{Name: name}}
	out.observe = func(p []byte) { w.sums = appendSums(w.sums, p) }
	return w, nil
}

// Open opens a file for reading.
func (f *Files) Open(ref Ref) (*Reader, error) { return openChecked(f.fs, f.path(ref.Name), ref) }

// Write stores a whole file.
func (f *Files) Write(kind string, data []byte) (Ref, error) {
	w, err := f.Create(kind)
	if err != nil {
		return Ref{}, err
	}
	if _, err := w.Write(data); err != nil {
		return Ref{}, err
	}
	return w.Finish()
}

// WriteJSON stores a value.
func (f *Files) WriteJSON(kind string, value any) (Ref, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return Ref{}, err
	}
	return f.Write(kind+".json", data)
}

// ReadJSON reads what WriteJSON stored.
func (f *Files) ReadJSON(ref Ref, value any) error {
	var data []byte
	err := f.Each(context.Background(), ref, func(p []byte) error {
		data = append(data, p...)
		return nil
	})
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// Each visits a file's bytes from start to end, which checks them all.
func (f *Files) Each(ctx context.Context, ref Ref, visit func([]byte) error) error {
	r, err := f.Open(ref)
	if err != nil {
		return err
	}
	defer r.Close()
	window := r.Window()
	for offset := int64(0); offset < ref.Size && ctx.Err() == nil; {
		data, err := window.Slice(offset, int(min(writeUnit, ref.Size-offset)))
		if err != nil {
			return err
		}
		if err := visit(data); err != nil {
			return err
		}
		offset += int64(len(data))
	}
	return context.Cause(ctx)
}

// Remove deletes files that were never committed, to free their space early.
func (f *Files) Remove(refs []Ref) {
	for _, ref := range refs {
		_ = f.fs.RemoveAll(f.path(ref.Name)) // the next sweep tries again
	}
}
