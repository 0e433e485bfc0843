package graph

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// A Task says which task a context belongs to.
type Task struct {
	Graph   string   // the name of the run's graph
	Thread  string   // "" if the run has none
	Run     int64    // the checkpoint of the run's input; 0 with no thread
	Branch  int64    // the checkpoint of the fork that the run is on, or 0
	Path    []string // the subgraph nodes and callers around it, outermost first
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
	a := attemptOf(ctx)
	if a == nil {
		return Task{}, false
	}
	noteInquiry(ctx, "graph.Current")
	r := a.frame.run
	t := Task{Graph: r.root.g.name, Thread: r.identity.thread, Run: r.identity.run, Branch: r.identity.branch,
		Path: slices.Clone(a.frame.path), Step: int(a.step), Attempt: int(a.number), Serial: int(a.serial)}
	if a.node.index != topo.Start {
		t.Node, t.Key = a.node.name, a.publicKey()
	}
	return t, true
}

// Disguise returns a stand-in for name, for the key of a journal entry that is derived from
// private data: an encrypted store leaves keys readable. It is the same throughout a thread,
// and no guess of name can be tested against it. It may be called in a transaction.
//
// It is name itself outside a stored run, and on a thread begun in format 1.
func Disguise(ctx context.Context, name string) string {
	a := attemptOf(ctx)
	if a == nil || a.frame.run.identity.secret() == 0 {
		return name
	}
	sum := record.Sum(a.frame.run.identity.secret(), "disguise", name)
	return hex.EncodeToString(sum[:])
}

// Values returns the state of a run middleware's graph at its latest superstep
// boundary. Call it before or after next. With any other context it is empty.
func Values(ctx context.Context) state.Snapshot {
	a := attemptOf(ctx)
	if a == nil || a.node.index != topo.Start {
		return state.Snapshot{}
	}
	return state.Snapshot(a.frame.state)
}

// Halted returns nil until the run is cancelled or asked to stop, and then the reason.
// A node that works in stages, and records each, can check it between them. If the
// node returns that error, its task is unfinished but has not failed.
func Halted(ctx context.Context) error {
	a := attemptOf(ctx)
	if a == nil {
		return ctx.Err()
	}
	reason := a.frame.halted(ctx)
	if errors.Is(reason, ErrStopped) {
		_ = a.with(func(u *usage) error { u.toldToHalt = true; return nil }) // It matters only to a running node.
	}
	return reason
}

// Memo returns memory that belongs to the running task, under a key in ctx's [Scope].
// It is zero at first. It lasts from one attempt to the next, and across a pause while
// this process has the thread cached, but it is never stored. So it may only spare the
// node work that the node could do again, such as going over its records.
func Memo[T any](ctx context.Context, key string) *T {
	a := callerOf(ctx)
	memo := new(T)
	if a == nil {
		return memo
	}
	name := fmt.Sprint(a.scopeIn(ctx).name, "/", reflect.TypeFor[T](), "/", key)
	_ = a.with(func(*usage) error { // After the node has returned, new memory serves.
		if kept, ok := a.records().Memo(name, func() any { return memo }).(*T); ok {
			memo = kept
		}
		return nil
	})
	return memo
}

// Settings visits the values of type T that [WithSetting] and [Setting] have
// attached to the running node and to all that is around it, outermost first.
// Each comes with the path of the node that it covers, empty for the run's graph.
// In that path, a called graph has an element of its own, which differs for each call.
//
// This is how a package such as budget takes its configuration.
func Settings[T any](ctx context.Context) iter.Seq2[[]string, T] {
	noteInquiry(ctx, "graph.Settings")
	return func(yield func([]string, T) bool) {
		var chain []*attempt
		for a := attemptOf(ctx); a != nil; a = a.frame.owner {
			chain = append(chain, a)
		}
		var path []string
		visit := func(values []any) bool {
			for _, value := range values {
				if v, ok := value.(T); ok && !yield(slices.Clone(path), v) {
					return false
				}
			}
			return true
		}
		for _, a := range slices.Backward(chain) {
			f := a.frame
			if f.kind == calledFrame {
				path = append(path, f.label)
			}
			if f.kind != subgraphFrame && !visit(f.g.settings) {
				return
			}
			path = append(path, a.node.name)
			if a.node.sub != nil && !visit(a.node.sub.settings) || !visit(a.node.settings) {
				return
			}
		}
	}
}
