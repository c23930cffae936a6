package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unsafe"

	"github.com/starload/starload/table"
)

// Evaluator runs a program on one goroutine, reusing its buffers.
type Evaluator struct {
	root     *node
	in       *Input
	idle     []bool // rows that do not reach the current node; empty if all do
	failed   []bool
	failures []Failure
	free     []*frame
	result   *frame
	heldText int
	scratch  scratch
}

// frame is one evaluation of a node. Frames are recycled as soon as their result is
// used, so memory follows the depth of an expression and not its length.
type frame struct {
	*table.Vector // the result: own, a constant or an input column
	*Evaluator
	rowMask int // row i is at i&rowMask: 0 if one value stands for every row, else -1
	node    *node
	args    []*frame
	own     table.Vector
	held    int    // its share of heldText
	skip    []bool // the rows that it keeps from an argument, or takes from another
}

// kernel computes a frame's result.
type kernel func(f *frame)

// NewEvaluator returns an evaluator for the use of one goroutine.
func (p *Program) NewEvaluator() *Evaluator { return &Evaluator{root: p.root} }

// Eval computes the expression for every row. The results are valid until the next
// call, and may be one of the input's vectors. A row that fails is NULL and has one
// Failure; those are in row order.
func (e *Evaluator) Eval(in *Input) (*table.Vector, []Failure) {
	if e.result != nil {
		e.release(e.result)
	}
	e.start(in)
	f := e.newFrame(e.root)
	e.result = f
	if in.Rows == 0 {
		return f.Vector, nil
	}
	value := f.evalArg(e.root)
	value.widen()
	result := value.Vector
	if value.Len() != in.Rows || len(e.failures) > 0 {
		e.idle = e.failed
		f.copyRows(value, value, nil)
		result = f.Vector
		slices.SortFunc(e.failures, func(a, b Failure) int { return a.Row - b.Row })
	}
	if (result == &f.own || result == &value.own) && !slices.Contains(result.Nulls, true) {
		result.Nulls = result.Nulls[:0]
	}
	return result, e.failures
}

// fold returns the value of a node with constant arguments, or why it has none.
// Its frame is not recycled, so all constants count towards the limit on text.
func (e *Evaluator) fold(n *node) (*table.Vector, string) {
	e.start(&Input{Rows: 1})
	f := e.eval(n)
	if len(e.failures) > 0 {
		return nil, e.failures[0].Reason
	}
	if f.widen(); !f.IsNull(0) {
		f.Nulls = nil
	}
	return f.Vector, ""
}

func (e *Evaluator) start(in *Input) {
	e.in, e.idle, e.failures = in, nil, e.failures[:0]
	e.failed = table.Resize(e.failed, in.Rows)
	clear(e.failed)
}

func (e *Evaluator) newFrame(n *node) *frame {
	if len(e.free) == 0 {
		e.free = append(e.free, &frame{Evaluator: e})
	}
	f := e.free[len(e.free)-1]
	e.free = e.free[:len(e.free)-1]
	f.node, f.Vector, f.own.Type = n, &f.own, n.typ
	f.Reset()
	return f
}

func (e *Evaluator) release(f *frame) {
	f.releaseArgs()
	e.heldText -= f.held
	f.held = 0
	e.free = append(e.free, f)
}

func (f *frame) releaseArgs() {
	for _, arg := range slices.Backward(f.args) {
		f.release(arg)
	}
	f.args = f.args[:0]
}

func (e *Evaluator) eval(n *node) *frame {
	f := e.newFrame(n)
	if n.constant != nil {
		f.Vector = n.constant
	} else {
		n.run(f)
		f.releaseArgs()
	}
	f.rowMask = -1
	if f.Len() == 1 {
		f.rowMask = 0
	}
	return f
}

func (f *frame) evalArg(n *node) *frame {
	arg := f.eval(n)
	if f.args = append(f.args, arg); f.node.loop == nil {
		arg.widen()
	}
	return arg
}

// evalArgWhere evaluates an argument for the wanted rows. The others cannot fail,
// and their results mean nothing.
func (f *frame) evalArgWhere(n *node, wanted func(i int) bool) *frame {
	if len(n.args) == 0 {
		return f.evalArg(n)
	}
	outer := f.idle
	f.skip = table.Resize(f.skip, f.in.Rows)
	for i := range f.skip {
		f.skip[i] = len(outer) > 0 && outer[i] || !wanted(i)
	}
	f.idle = f.skip
	arg := f.evalArg(n)
	f.idle = outer
	return arg
}

// evalArgs evaluates every argument, and makes the result NULL where one of them is.
func (f *frame) evalArgs() {
	f.Nulls = append(f.Nulls, f.idle...)
	for _, n := range f.node.args {
		f.inheritNulls(f.evalArg(n))
	}
}

func (f *frame) inheritNulls(arg *frame) {
	if len(arg.Nulls) == 0 {
		return
	}
	nulls := f.nullFlags()
	for i := range nulls {
		nulls[i] = truth(nulls[i])|truth(arg.Nulls[i&arg.rowMask]) != 0
	}
}

// nullFlags returns a flag for each row of the result, however many are filled in.
func (f *frame) nullFlags() []bool {
	if len(f.Nulls) == 0 {
		f.Nulls = table.Resize(f.Nulls, f.in.Rows)
		clear(f.Nulls)
	}
	return f.Nulls
}

// null makes row i NULL, and returns what such a row holds.
func (f *frame) null(i int) int64 {
	f.nullFlags()[i] = true
	return 0
}

// fail is null for a row that has gone wrong. Only its first failure is kept.
func (f *frame) fail(i int, format string, args ...any) int64 {
	if !f.failed[i] {
		f.failed[i] = true
		f.failures = append(f.failures, Failure{i, shorten(f.node.source, 80) + ": " + fmt.Sprintf(format, args...)})
	}
	return f.null(i)
}

func (f *frame) isNull(i int) bool   { return f.IsNull(i & f.rowMask) }
func (f *frame) int(i int) int64     { return f.Ints[i&f.rowMask] }
func (f *frame) float(i int) float64 { return f.Float(i & f.rowMask) }
func (f *frame) bytes(i int) []byte  { return f.At(i & f.rowMask) }

// show spells row i for a message.
func (f *frame) show(i int) string {
	if f.Type.Kind == table.Text {
		return strconv.Quote(shorten(view(f.bytes(i)), 60))
	}
	return f.String(i & f.rowMask)
}

// view reads bytes as a string without copying. The string must not be kept.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// fillInts computes the rows of an int64 type that are not already NULL.
func (f *frame) fillInts(row func(f *frame, i int) int64) {
	f.Ints = table.Resize(f.Ints, f.in.Rows)
	out, nulls := f.Ints, f.Nulls
	for i := range out {
		if i < len(nulls) && nulls[i] {
			out[i] = 0
		} else {
			out[i] = row(f, i)
		}
	}
}

// fillBytes is fillInts for a bytes type: row appends its value to f.Bytes.
func (f *frame) fillBytes(row func(f *frame, i int)) {
	f.Offsets = table.Resize(f.Offsets, f.in.Rows+1)
	ends, room := f.Offsets[1:], maxBatchText-f.heldText
	for i := range ends {
		start := len(f.Bytes)
		switch {
		case f.IsNull(i):
		case start > room:
			f.fail(i, "the results for one block of rows take more than %d MiB: make them shorter", maxBatchText>>20)
		default:
			if row(f, i); f.IsNull(i) {
				f.Bytes = f.Bytes[:start]
			}
		}
		ends[i] = int32(len(f.Bytes))
	}
	f.held = len(f.Bytes)
	f.heldText += f.held
}

// copyRows takes each row from second where useSecond says so, and otherwise from first.
// Rows that are NULL already stay so. It does not branch on the choice, which is often random.
func (f *frame) copyRows(first, second *frame, useSecond []bool) {
	sources := [2]*frame{first, second}
	from := func(i int) *frame { return sources[truth(i < len(useSecond) && useSecond[i])&1] }
	if len(f.idle)+len(first.Nulls)+len(second.Nulls) > 0 {
		nulls := f.nullFlags()
		for i := range nulls {
			nulls[i] = (truth(nulls[i]) | truth(i < len(f.idle) && f.idle[i]) | truth(from(i).isNull(i))) != 0
		}
	}
	if !f.Type.IsBytes() {
		f.Ints = table.Resize(f.Ints, f.in.Rows)
		for i := range f.Ints {
			f.Ints[i] = from(i).int(i)
		}
		f.zeroNulls()
		return
	}
	if first.rowMask|second.rowMask == 0 && len(f.Nulls) == 0 && f.chooseLabels(first.At(0), second.At(0), useSecond) {
		return
	}
	f.fillBytes(func(f *frame, i int) { f.Bytes = append(f.Bytes, from(i).bytes(i)...) })
}

// chooseLabels is copyRows for two constants, and reports whether they were short enough.
func (f *frame) chooseLabels(first, second []byte, useSecond []bool) bool {
	const longest = 16
	if max(len(first), len(second)) > longest || len(useSecond) == 0 {
		return false
	}
	var labels [2][longest]byte
	lengths := [2]int{copy(labels[0][:], first), copy(labels[1][:], second)}
	text, ends, used := table.Resize(f.Bytes, longest*len(useSecond)), table.Resize(f.Offsets, len(useSecond)+1), 0
	for i, choice := range useSecond {
		*(*[longest]byte)(text[used:]) = labels[truth(choice)&1]
		used += lengths[truth(choice)&1]
		ends[i+1] = int32(used)
	}
	f.Bytes, f.Offsets = text[:used], ends
	return true
}

// mapInts makes the kernel of an operation that gives NULL for any NULL argument.
func mapInts(row func(f *frame, i int) int64) kernel {
	return func(f *frame) {
		if f.evalArgs(); !f.runLoop() {
			f.fillInts(row)
		}
	}
}

// mapBytes is mapInts for a bytes type: row appends its value to f.Bytes.
func mapBytes(row func(f *frame, i int)) kernel {
	return func(f *frame) {
		if f.evalArgs(); !f.runLoop() {
			f.fillBytes(row)
		}
	}
}

// mapFloats is mapInts for floats, which must stay finite.
func mapFloats(row func(f *frame, i int) float64) kernel {
	return mapInts(func(f *frame, i int) int64 {
		x := row(f, i)
		switch {
		case x == 0:
			return 0
		case math.IsNaN(x) || math.IsInf(x, 0):
			return f.fail(i, "there is no finite result for %s: test the value first with ? :", f.showArgs(i))
		}
		return int64(math.Float64bits(x))
	})
}

func (f *frame) showArgs(i int) string {
	shown := f.args[0].show(i)
	for _, arg := range f.args[1:] {
		shown += " and " + arg.show(i)
	}
	return shown
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
