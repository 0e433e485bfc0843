package graph

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/internal/effect"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
)

// An attempt is the context of one call of a node. A node may keep its context,
// so every call gets a new one, and its size is much of the cost of a superstep.
// A run middleware has one too, whose node is Start.
type attempt struct {
	*site
	node       *node
	step, send int32
	used       atomic.Pointer[usage] // nil until it is needed
}

// A site is the part of an attempt that a frame's plain attempts have in common.
type site struct {
	context.Context
	frame  *frame
	task   record.Digest // zero unless the frame names its tasks
	number int32
	serial int32
}

// prepare makes a the next attempt at t.
func (a *attempt) prepare(at *site, t *task) {
	a.site, a.node, a.step, a.send = at, t.node, int32(t.step()), t.Send
	if t.tries > 0 || t.serial > 0 || t.ID != (record.Digest{}) {
		a.site = &site{Context: at.Context, frame: at.frame, task: t.ID, number: t.tries + 1, serial: t.serial}
	}
}

// A usage is what a node has done through its context.
type usage struct {
	// emitting is read-locked while an event is handed on, so that the attempt's end can
	// wait for it without mu being held meanwhile.
	emitting sync.RWMutex

	mu         sync.Mutex // guards all below
	ended      bool       // set under both locks, so either will do for reading it
	paused     bool
	halted     bool    // a graph inside it was stopped
	toldToHalt bool    // Halted has told the node to stop
	fault      error   // fails the attempt, even if the node swallows it
	spoilt     *string // why its result must not be cached
	locks      []*heldLock
	loan       *loan
	calls      *calls
	onces
	questions
}

// endedUsage stands for any attempt that ended without having used its context.
var endedUsage = &usage{ended: true}

// pause notes that something in s waits, so that the task will pause.
func (u *usage) pause(s *scope) {
	u.paused = true
	for ; s != nil; s = s.outer {
		s.waiting = true
	}
	u.markAskingOnces()
}

type attemptKey struct{}

func (a *attempt) Value(key any) any {
	switch key.(type) {
	case attemptKey:
		return a
	case effect.Key:
		if a.node.index == topo.Start {
			return nil
		}
		return effects{}
	}
	return a.Context.Value(key)
}

// A detached context hides the attempt that it was made from.
type detached struct{ context.Context }

func (d detached) Value(key any) any {
	switch key.(type) {
	case attemptKey, effect.Key:
		return nil
	}
	return d.Context.Value(key)
}

// attemptOf returns the attempt that ctx comes from, or nil.
func attemptOf(ctx context.Context) *attempt {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

// attemptFor is attemptOf for a user that cannot do without.
func attemptFor(ctx context.Context, user string) (*attempt, error) {
	if a := attemptOf(ctx); a != nil {
		return a, nil
	}
	return nil, fmt.Errorf("%w: %s needs the context of a running node; pass on the one that the node was given, or in a test run the node with package graphtest", ErrInvalid, user)
}

func (a *attempt) usage() *usage {
	if a.used.Load() == nil {
		a.used.CompareAndSwap(nil, &usage{})
	}
	return a.used.Load()
}

// with calls f with the attempt's usage locked, unless the attempt has ended.
func (a *attempt) with(f func(*usage) error) error {
	u := a.usage()
	if u == endedUsage {
		return a.tooLate()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ended {
		return a.tooLate()
	}
	return f(u)
}

// checkRunning returns an error if the attempt has ended.
func (a *attempt) checkRunning() error { return a.with(func(*usage) error { return nil }) }

func (a *attempt) tooLate() error {
	return fmt.Errorf("%w: node %q has returned, so its context can no longer be used; for work that outlives a node, see graph.Detach", ErrInvalid, a.node.name)
}

// end freezes the attempt's usage and returns it, or nil if it has none. A graph that
// the node has left running is cancelled, and waited for.
func (a *attempt) end() *usage {
	if a.used.CompareAndSwap(nil, endedUsage) {
		return nil
	}
	u := a.used.Load()
	u.emitting.Lock()
	u.mu.Lock()
	u.ended = true
	locks := slices.Clone(u.locks)
	if u.calls != nil {
		for c := range u.calls.running {
			c.cancel(errCallerReturned)
		}
	}
	u.mu.Unlock()
	u.emitting.Unlock()
	if u.calls != nil {
		u.calls.group.Wait()
	}
	for _, held := range locks {
		held.unlock()
	}
	return u
}

// taskID returns named if that is set. Otherwise it works out an ID that is the same
// each time that the frame runs.
func taskID(f *frame, named record.Digest, n *node, step int, send int32) record.Digest {
	switch {
	case named != record.Digest{}:
		return named
	case send > 0:
		return record.SendID(record.TaskID(f.epoch, step, ""), int(send))
	}
	return record.TaskID(f.epoch, step, n.name)
}

func (a *attempt) id() record.Digest { return taskID(a.frame, a.task, a.node, int(a.step), a.send) }

// key returns the key of the task's work, which no other task of the thread shares.
func (a *attempt) key() string { return thread.ChildKey(a.frame.key(), a.id()) }

// publicKey returns the Key of [Task].
func (a *attempt) publicKey() string {
	r := a.frame.run
	key := record.Sum(r.identity.salt, r.records().Info.ID, a.key())
	return hex.EncodeToString(key[:])
}

// records returns the way to what the task has recorded.
func (a *attempt) records() thread.Task { return a.frame.run.records().Task(a.frame.records(), a.id()) }
