package graph

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/internal/record"
)

// An attempt is the context of one call of a node. A node may keep its context,
// so every call gets a new one, and its size is much of the cost of a superstep.
type attempt struct {
	*site
	node       *node
	step, send int32
	state      atomic.Pointer[attemptState] // nil until it is needed
}

// A site is the part of an attempt that most attempts of a frame have in common.
type site struct {
	context.Context
	frame  *frame
	lead   int64 // of the frame's visit over the attempt's step
	number int32
	serial int32
}

// siteFor returns the site of a first attempt in the coming superstep.
func (f *frame) siteFor(ctx context.Context) site {
	return site{Context: ctx, frame: f, lead: f.visit - int64(f.step+1), number: 1}
}

// attemptState is what a node has done through its context.
type attemptState struct {
	mu      sync.Mutex
	ended   bool
	paused  bool
	halted  bool  // its subgraph was stopped
	fault   error // fails the attempt, even if the node swallows it
	once    map[onceUse]bool
	unlocks []func()
	questions
}

// endedState stands for any attempt that ended without having needed a state.
var endedState = &attemptState{ended: true}

type attemptKey struct{}

func (a *attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

func attemptIn(ctx context.Context, user string) (*attempt, error) {
	if a, ok := ctx.Value(attemptKey{}).(*attempt); ok {
		return a, nil
	}
	return nil, fmt.Errorf("%w: %s needs the context of a running node; pass on the one that the node was given, or in a test run the node with package graphtest", ErrInvalid, user)
}

// with calls f with the attempt's state locked, unless the attempt has ended.
func (a *attempt) with(f func(*attemptState) error) error {
	if a.state.Load() == nil {
		a.state.CompareAndSwap(nil, &attemptState{})
	}
	s := a.state.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return fmt.Errorf("%w: node %q has returned, so its context can no longer be used", ErrInvalid, a.node.name)
	}
	return f(s)
}

// end freezes the attempt's state and returns it, or nil if it has none.
func (a *attempt) end() *attemptState {
	// With no thread and no listener, a late use of the context can do no harm.
	if f := a.frame; a.state.Load() == nil && (f.run.thread == nil && !f.listening || a.state.CompareAndSwap(nil, endedState)) {
		return nil
	}
	s := a.state.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	for _, unlock := range s.unlocks {
		unlock()
	}
	return s
}

// stoppedBy notes why a subgraph's loop ended, so that middleware cannot hide a
// pause or a stop.
func (a *attempt) stoppedBy(err error) error {
	if _, failed := errors.AsType[*NodeError](err); failed {
		return err
	}
	return a.with(func(s *attemptState) error {
		if s.halted = errors.Is(err, ErrStopped); errors.Is(err, errPaused) {
			s.paused, err = true, ErrWaiting
		} else if errors.Is(err, ErrStepLimit) || errors.Is(err, ErrIncompleteJoin) {
			err = Permanent(err)
		}
		return err
	})
}

// attemptOf returns an attempt that serves only to name t.
func (f *frame) attemptOf(t *task) *attempt {
	return &attempt{site: new(f.siteFor(context.Background())), node: t.node, step: int32(f.step + 1), send: t.send}
}

func (a *attempt) id() record.Digest {
	return record.TaskID(a.lead+int64(a.step), cmp.Or(a.node.origin, a.node.name), int(a.send))
}

// work returns what the task has recorded. The caller holds run.mu.
func (a *attempt) work() *record.Work { return a.frame.work().Task(a.id()) }

// place is the key of the task's work, which no other task of the thread shares.
func (a *attempt) place() string {
	if a.frame.owner == nil {
		return record.TaskKey(record.Pending, a.id())
	}
	return record.TaskKey(a.frame.owner.place(), a.id())
}

// A Task says which task a context belongs to.
type Task struct {
	Graph   string   // the name of the run's graph
	Thread  string   // "" if the run has none
	Run     int64    // the checkpoint of the run's input; 0 with no thread
	Branch  int64    // the checkpoint of the fork that the run is on, or 0
	Path    []string // the subgraph nodes around it, outermost first
	Node    string   // "" in a run middleware
	Step    int      // of the node's own graph, from 1
	Attempt int      // from 1; it goes on counting after a pause or failure
	Serial  int      // the Task field of its events; 0 if nobody listens
	// Key is the same for every attempt of this task, in any process, and
	// differs for every other task, even on a deleted thread of the same ID. Give
	// it to a service as an idempotency key.
	Key string
}

// Current returns the task that ctx was given to, and whether there is one.
func Current(ctx context.Context) (Task, bool) {
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok {
		return Task{}, false
	}
	r := a.frame.run
	t := Task{Graph: r.root.g.name, Path: a.frame.path, Step: int(a.step), Attempt: int(a.number), Serial: int(a.serial)}
	var scope string
	var salt int64
	if r.thread != nil {
		t.Thread, t.Run, t.Branch = r.thread.id, r.thread.run, r.thread.branch
		scope, salt = r.thread.id, r.thread.salt
	} else {
		s := r.lock()
		if s.nonce == "" {
			s.nonce = rand.Text()
		}
		scope = s.nonce
		r.mu.Unlock()
	}
	if a.node.index != startIndex {
		key := record.Sum(salt, scope, a.place())
		t.Node, t.Key = a.node.name, hex.EncodeToString(key[:])
	}
	return t, true
}

// Settings visits the values of type T that [WithSetting] and [Setting] have
// attached to the running node and to all that is around it, outermost first.
// Each comes with the path of the node that it covers, empty for the run's graph.
//
// This is how a package such as budget takes its configuration.
func Settings[T any](ctx context.Context) iter.Seq2[[]string, T] {
	return func(yield func([]string, T) bool) {
		var chain []*attempt
		for a, _ := ctx.Value(attemptKey{}).(*attempt); a != nil; a = a.frame.owner {
			chain = append(chain, a)
		}
		visit := func(values []any, path func() []string) bool {
			for _, value := range values {
				if v, ok := value.(T); ok && !yield(path(), v) {
					return false
				}
			}
			return true
		}
		for _, a := range slices.Backward(chain) {
			own := func() []string { return added(a.frame.path, a.node.name) }
			if a.frame.owner == nil && !visit(a.frame.g.settings, func() []string { return nil }) ||
				a.node.sub != nil && !visit(a.node.sub.settings, own) || !visit(a.node.settings, own) {
				return
			}
		}
	}
}

type keyLock struct {
	held  chan struct{}
	users int
}

// Lock waits until no other task of the run holds key, and then holds it until
// unlock is called or the node returns. Locks are not stored.
func Lock(ctx context.Context, key string) (unlock func(), err error) {
	a, err := attemptIn(ctx, "graph.Lock")
	if err != nil {
		return nil, err
	}
	r := a.frame.run
	s := r.lock()
	l := s.locks[key]
	if l == nil {
		l = &keyLock{held: make(chan struct{}, 1)}
		put(&s.locks, key, l)
	}
	l.users++
	r.mu.Unlock()
	leave := func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(s.locks, key)
		}
	}
	select {
	case l.held <- struct{}{}:
		unlock = sync.OnceFunc(func() { <-l.held; leave() })
		if err := a.with(func(s *attemptState) error { s.unlocks = append(s.unlocks, unlock); return nil }); err != nil {
			unlock()
			return nil, err
		}
		return unlock, nil
	case <-ctx.Done():
		leave()
		return nil, withCause(ctx, ctx.Err())
	}
}

// put sets a key of a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
