// Package parallel runs numbered tasks on several goroutines, with results that
// do not depend on how many there are.
package parallel

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// Each runs task for 0 to n-1, starting them in order on up to threads workers.
// After a failure no new task starts, and the error of the lowest task is returned.
func Each(ctx context.Context, threads, n int, task func(worker, i int) error) error {
	var (
		next     atomic.Int64
		group    sync.WaitGroup
		mutex    sync.Mutex
		failed   = n
		firstErr error
	)
	for worker := range min(threads, n) {
		group.Go(func() {
			for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
				if err := task(worker, i); err != nil {
					next.Store(int64(n))
					mutex.Lock()
					if i < failed {
						failed, firstErr = i, err
					}
					mutex.Unlock()
				}
				if ctx.Err() != nil {
					return
				}
			}
		})
	}
	group.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return firstErr
}

// ErrAbandoned is returned to a task whose turn will not come, as an earlier one failed.
var ErrAbandoned = errors.New("abandoned after an earlier failure")

// Turns lets tasks that run in parallel take one step in the order of their numbers.
// The zero value starts with task 0. Every task must call Pass or Fail.
type Turns struct {
	mutex  sync.Mutex
	wake   sync.Cond
	next   int
	broken bool
	failed int
}

// Wait blocks until every task before i has passed.
func (t *Turns) Wait(i int) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.wake.L = &t.mutex
	for t.next < i {
		if t.broken && t.failed < i {
			return ErrAbandoned
		}
		t.wake.Wait()
	}
	return nil
}

// Pass ends the turn of task i, which must have waited for it.
func (t *Turns) Pass(i int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.next = i + 1
	t.wake.Broadcast()
}

// Fail releases the tasks after i.
func (t *Turns) Fail(i int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !t.broken || i < t.failed {
		t.broken, t.failed = true, i
	}
	t.wake.Broadcast()
}

// Do runs step in the turn of task i.
func (t *Turns) Do(i int, step func() error) error {
	err := t.Wait(i)
	if err == nil {
		err = step()
	}
	if err != nil {
		t.Fail(i)
		return err
	}
	t.Pass(i)
	return nil
}

// Each is the function Each for tasks that take turns: one that fails releases the later ones.
func (t *Turns) Each(ctx context.Context, threads, n int, task func(worker, i int) error) error {
	return Each(ctx, threads, n, func(worker, i int) error {
		err := task(worker, i)
		if err != nil {
			t.Fail(i)
		}
		return err
	})
}
