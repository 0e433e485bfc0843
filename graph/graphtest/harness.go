package graphtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/salt"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

const (
	threadID = "graphtest"
	// maxPauses ends a loop through a question, which the step limit cannot, as
	// it counts from each resume.
	maxPauses = 1000
)

// A harness takes one thread from its input to its end.
type harness struct {
	answer   func(graph.Interrupt) graph.Answer
	standIns map[string]graph.NodeFunc
	later    []state.Update // the inputs after the first
	readOnly bool
	options  []graph.Option

	asked []graph.Interrupt

	mu      sync.Mutex
	mutated error // kept here, so that no error route can hide it
}

func newHarness(options []Option) *harness {
	h := &harness{standIns: map[string]graph.NodeFunc{}}
	for _, option := range options {
		option(h)
	}
	return h
}

func fullName(path []string, node string) string {
	return strings.Join(append(slices.Clip(path), node), "/")
}

// listNodes adds each node's full name, and whether it is a subgraph.
func listNodes(into map[string]bool, t *graph.Topology, prefix string) map[string]bool {
	for _, n := range t.Nodes {
		into[prefix+n.Name] = n.Subgraph != nil
		if n.Subgraph != nil {
			listNodes(into, n.Subgraph, prefix+n.Name+"/")
		}
	}
	return into
}

// thread returns g's thread in store, with the options applied.
func (h *harness) thread(g *graph.Graph, store checkpoint.Store, watch graph.Option) (*graph.Thread, error) {
	if g == nil {
		return nil, fmt.Errorf("%w: the graph is nil", graph.ErrInvalid)
	}
	subgraph := listNodes(map[string]bool{}, new(g.Topology()), "")
	for _, name := range slices.Sorted(maps.Keys(h.standIns)) {
		if _, ok := subgraph[name]; !ok {
			return nil, fmt.Errorf("%w: %q has a stand-in, but the graph has only %q", graph.ErrUnknownNode, name, slices.Sorted(maps.Keys(subgraph)))
		}
		if h.standIns[name] == nil {
			return nil, fmt.Errorf("%w: the stand-in for %q is nil", graph.ErrInvalid, name)
		}
	}
	// The long lease keeps renewals out of the store calls that Crash counts.
	g = g.With(h.options...).With(graph.WithCheckpointer(store), graph.WithLease(24*time.Hour), graph.WithSetting(salt.Fixed{}), watch,
		graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
			task, _ := graph.Current(ctx)
			name := fullName(task.Path, task.Node)
			if body := h.standIns[name]; body != nil {
				next = body
			}
			if subgraph[name] { // it runs beside other nodes, and its own are guarded
				return next(ctx, s)
			}
			return h.guard(ctx, name, s, next)
		}))
	if h.readOnly {
		g = g.With(graph.WithConcurrency(1))
	}
	return g.Thread(threadID), nil
}

// A move is one call to the thread: an input, or else a resume.
type move struct {
	invoke  bool
	input   state.Update
	answers []graph.Answer
	overdue []string // the interrupts whose deadlines are to pass
}

func (m move) make(ctx context.Context, t *graph.Thread) (state.Snapshot, error) {
	if m.invoke {
		return t.Invoke(ctx, m.input)
	}
	return t.Resume(thread.WithOverdue(ctx, m.overdue), m.answers...)
}

// play runs the first input and then the later ones, until one fails or stays paused.
func (h *harness) play(first state.Update, call func(move) (state.Snapshot, error)) (out state.Snapshot, err error) {
	for _, input := range append([]state.Update{first}, h.later...) {
		out, err = h.drive(input, call)
		if err != nil {
			break
		}
	}
	return out, err
}

// drive makes calls until one ends with something other than a pause that it can pass.
func (h *harness) drive(input state.Update, call func(move) (state.Snapshot, error)) (state.Snapshot, error) {
	next := move{invoke: true, input: input}
	for pauses := 0; ; pauses++ {
		out, err := call(next)
		if h.mutated != nil {
			return out, h.mutated
		}
		paused, ok := errors.AsType[*graph.Paused](err)
		if !ok || errors.Is(err, graph.ErrBadAnswer) {
			return out, err
		}
		if pauses == maxPauses {
			return out, fmt.Errorf("the run has paused %d times; give answers that let it end: %w", maxPauses, err)
		}
		var misuse error
		next, misuse = h.answerAll(paused.Interrupts)
		if misuse != nil {
			return out, misuse
		}
		if len(next.answers)+len(next.overdue)+len(paused.Breakpoints) == 0 {
			return out, err
		}
	}
}

// answerAll returns the resume that the script calls for. Time passes only once there
// is nothing to answer, as it would for a person who answers at once.
func (h *harness) answerAll(interrupts []graph.Interrupt) (move, error) {
	var answers []graph.Answer
	var soonest *graph.Interrupt
	for i, in := range interrupts {
		a := h.answerTo(in)
		switch {
		case a.ID == expireID && in.Deadline.IsZero():
			return move{}, fmt.Errorf("%w: question %q has no deadline, so it cannot expire", graph.ErrInvalid, in.Question)
		case a.ID == expireID:
			if soonest == nil || in.Deadline.Before(soonest.Deadline) {
				soonest = &interrupts[i]
			}
		case a.ID != "" || a.Value != nil:
			a.ID = cmp.Or(a.ID, in.ID)
			answers = append(answers, a)
		}
	}
	if len(answers) == 0 && soonest != nil {
		return move{overdue: []string{soonest.ID}}, nil
	}
	return move{answers: answers}, nil
}

func (h *harness) answerTo(in graph.Interrupt) graph.Answer {
	if in.Wait == graph.ForTime {
		return Expire()
	}
	if !slices.ContainsFunc(h.asked, func(old graph.Interrupt) bool { return old.ID == in.ID }) {
		h.asked = append(h.asked, in)
	}
	if h.answer == nil {
		return graph.Answer{}
	}
	return h.answer(in)
}
