package dimension

import (
	"context"
	"maps"
	"slices"

	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// Layer is what the steps From to Through added to a snapshot. A step is one commit.
type Layer[T any] struct {
	From    int `json:"from"`
	Through int `json:"through"`
	Data    *T  `json:"data"`
}

// Snapshot is a table's whole state. Its layers are oldest first.
type Snapshot struct {
	Shape *Shape `json:"shape"`
	// History holds the changes that make up every version, in Parquet.
	History []Layer[stage.Segment] `json:"history,omitempty"`
	// Heads holds each member's diff.Head.
	Heads []Layer[stage.IndexLayer] `json:"heads,omitempty"`
	// Log holds the revisions of a Logged shape.
	Log []Layer[stage.IndexLayer] `json:"log,omitempty"`

	// LogLayouts gives the columns of logged rows, by epoch, since the log was begun.
	LogLayouts map[int64]table.Schema `json:"log_layouts,omitempty"`
	Live       int64                  `json:"live"` // members that a full extract should hold
	Versions   int64                  `json:"versions"`
	Arrived    []string               `json:"arrived,omitempty"` // optional columns that a drop has had
	// Unknown and Calendar are the declarations that those rows were last made from.
	Unknown  string `json:"unknown,omitempty"`
	Calendar string `json:"calendar,omitempty"`
	// AdoptedUntil is the last start or end of an adopted version.
	AdoptedUntil *int64 `json:"adopted_until,omitempty"`
}

// Reshaped returns a copy that goes on under a compatible shape. A nil snapshot gives an empty one.
func (s *Snapshot) Reshaped(shape *Shape) *Snapshot {
	next := &Snapshot{Shape: shape}
	if s != nil {
		*next = *s
		next.Shape = shape.following(s.Shape)
		next.History, next.Heads, next.Log = slices.Clone(s.History), slices.Clone(s.Heads), slices.Clone(s.Log)
		next.Arrived, next.LogLayouts = slices.Clone(s.Arrived), maps.Clone(s.LogLayouts)
	}
	if !shape.Logged {
		next.Log, next.LogLayouts = nil, nil
		return next
	}
	if next.LogLayouts == nil {
		next.LogLayouts = map[int64]table.Schema{}
	}
	next.LogLayouts[next.Shape.Rules.Epoch] = next.Shape.Rules.Schema()
	return next
}

func data[T any](layers []Layer[T]) []*T {
	list := make([]*T, len(layers))
	for i, layer := range layers {
		list[i] = layer.Data
	}
	return list
}

func push[T any](layers []Layer[T], from, through int, data *T) []Layer[T] {
	if data == nil {
		return layers
	}
	return append(slices.Clip(layers), Layer[T]{from, through, data})
}

// Segments returns the layers of the history.
func (s *Snapshot) Segments() []*stage.Segment { return data(s.History) }

// MostMembers returns an upper bound on the members that have ever been there.
func (s *Snapshot) MostMembers() int64 { return records(s.Heads) }

func records(layers []Layer[stage.IndexLayer]) (count int64) {
	for _, layer := range layers {
		count += layer.Data.Count
	}
	return count
}

// Refs lists the files. A nil snapshot has none.
func (s *Snapshot) Refs() (refs []stage.Ref) {
	if s == nil {
		return nil
	}
	for _, layer := range s.History {
		refs = append(refs, layer.Data.Refs()...)
	}
	for _, layer := range slices.Concat(s.Heads, s.Log) {
		refs = append(refs, layer.Data.Refs()...)
	}
	return refs
}

// Outline returns a copy without layers, for AsOf.
func (s *Snapshot) Outline() *Snapshot {
	outline := *s
	outline.History, outline.Heads, outline.Log = nil, nil, nil
	return &outline
}

func upTo[T any](layers []Layer[T], step int) ([]Layer[T], bool) {
	n := slices.IndexFunc(layers, func(l Layer[T]) bool { return l.Through > step })
	if n < 0 {
		return slices.Clone(layers), true
	}
	return slices.Clone(layers[:n]), layers[n].From > step
}

// AsOf returns the snapshot as it was after a step, given its outline then, or nil if
// layers have been merged across that step.
func (s *Snapshot) AsOf(step int, outline *Snapshot) *Snapshot {
	past := *outline
	var history, heads, log bool
	past.History, history = upTo(s.History, step)
	past.Heads, heads = upTo(s.Heads, step)
	past.Log, log = upTo(s.Log, step)
	if !history || !heads || !log {
		return nil
	}
	return &past
}

// due returns the first layer to merge after a step. Every 4th step merges the last 4,
// every 16th the last 16, and so on: a row is rewritten a few times in its life, and
// all tables keep layer boundaries at the same steps, from which a replay can start.
// A layer much larger than all later ones together is left alone. With eager, earlier layers
// join in while the later ones outweigh them, which suits layers whose records supersede others.
func due[T any](layers []Layer[T], step int, eager bool, size func(*T) int64) int {
	const fanOut = 4
	reach := 1
	for step > 0 && step%(reach*fanOut) == 0 {
		reach *= fanOut
	}
	first := len(layers)
	var later int64
	for i := len(layers) - 1; i >= 0 && reach > 1; i-- {
		own := size(layers[i].Data)
		if layers[i].Through <= step-reach && (!eager || own > later) {
			break
		}
		if own <= 2*later || i == len(layers)-1 {
			first = i
		}
		later += own
	}
	if first >= len(layers)-1 {
		return len(layers)
	}
	return first
}

// Compact merges the layers that are due after a step.
func (s *Snapshot) Compact(ctx context.Context, files *stage.Files, step int) error {
	count := func(l *stage.IndexLayer) int64 { return l.Count }
	return s.merge(ctx, files, due(s.History, step, false, func(s *stage.Segment) int64 { return s.Rows }), due(s.Heads, step, true, count), due(s.Log, step, false, count))
}

// Settle makes a replay's layers after a step end at another step, and merges them. The
// history's are always written again, as they are scratch.
func (s *Snapshot) Settle(ctx context.Context, files *stage.Files, after, step int) error {
	worthMerging := func(layers []Layer[stage.IndexLayer]) int {
		first := relabel(layers, after, step)
		for ; first < len(layers); first++ {
			if later := records(layers[first+1:]); layers[first].Data.Count <= 2*later {
				break
			}
		}
		return first
	}
	return s.merge(ctx, files, relabel(s.History, after, step), worthMerging(s.Heads), worthMerging(s.Log))
}

// AsBase returns a copy whose layers come before every step, to start a replay from.
func (s *Snapshot) AsBase() *Snapshot {
	base := s.Reshaped(s.Shape)
	relabel(base.History, -1, 0)
	relabel(base.Heads, -1, 0)
	relabel(base.Log, -1, 0)
	return base
}

// relabel makes the layers after a step end at another, and returns the first of them.
func relabel[T any](layers []Layer[T], after, step int) int {
	kept, _ := upTo(layers, after)
	for i := len(kept); i < len(layers); i++ {
		layers[i].From, layers[i].Through = min(layers[i].From, after+1), step
	}
	return len(kept)
}

func (s *Snapshot) merge(ctx context.Context, files *stage.Files, history, heads, log int) (err error) {
	if s.History, err = mergeLayers(s.History, history, func() (*stage.Segment, error) { return s.mergeHistory(ctx, files, history) }); err != nil {
		return err
	}
	if s.Heads, err = mergeIndex(ctx, files, "heads", s.Heads, heads); err != nil {
		return err
	}
	s.Log, err = mergeIndex(ctx, files, "log", s.Log, log)
	return err
}

func mergeLayers[T any](layers []Layer[T], first int, merge func() (*T, error)) ([]Layer[T], error) {
	if first == len(layers) {
		return layers, nil
	}
	merged, err := merge()
	if err != nil {
		return layers, err
	}
	return push(layers[:first], layers[first].From, layers[len(layers)-1].Through, merged), nil
}

func mergeIndex(ctx context.Context, files *stage.Files, kind string, layers []Layer[stage.IndexLayer], first int) ([]Layer[stage.IndexLayer], error) {
	return mergeLayers(layers, first, func() (*stage.IndexLayer, error) {
		index, err := files.OpenIndex(data(layers))
		if err != nil {
			return nil, err
		}
		defer index.Close()
		return index.Merge(ctx, kind, first)
	})
}

// Flatten makes the whole history one segment of inserts, as of a step.
func (s *Snapshot) Flatten(ctx context.Context, files *stage.Files, step int) error {
	segment, err := s.mergeHistory(ctx, files, 0)
	if err == nil {
		s.History = push(nil, 0, step, segment)
	}
	return err
}
