package graph

import (
	"context"
	"reflect"
	"slices"

	"github.com/superstep/superstep/internal/session"
)

// rules are the options that hold in a frame: those of the frames around it, and
// its own graph's.
type rules struct {
	limits     *limits
	stepLimit  int // as it applies here
	outerLimit int // the highest step limit given around a subgraph
	runAhead   bool
	retried    bool // a task around it may be tried again
	underSend  bool // a task around it was started by a Send

	stops      []<-chan struct{}
	middleware []Middleware
	gates      []gate           // innermost first
	lentSend   chan struct{}    // the place among the Sends that a caller has lent, if any
	nodeGates  *nodeGates       // of the root or call that it is part of
	session    *session.Session // nil if the run has no thread

	hall      *hall      // of this frame's own call, if anyone may listen to it; nil in a subgraph
	audiences []audience // outermost first
	listening bool
	plain     bool // nothing here stands between a task and its node
}

// configure works out the frame's rules.
func (f *frame) configure(own *limits) {
	s, g := rules{hall: f.hall}, f.g
	if f.parent != nil {
		s = f.parent.rules
		s.hall = f.hall
	}
	if f.owner != nil {
		s.retried = s.retried || f.owner.node.retry.Attempts > 1
		s.underSend = s.underSend || f.owner.send != 0
	}
	if f.kind == calledFrame && f.owner != nil {
		s.outerLimit, s.runAhead = 0, false
		s.gates, s.lentSend = lend(f.owner)
	}
	if f.kind != subgraphFrame && g.prog.outline().gated {
		s.nodeGates = &nodeGates{}
	}
	if f.kind == rootFrame && f.run.thread != nil {
		s.session = f.run.thread.Session()
	}
	if f.kind == rootFrame {
		f.run.sends.size = DefaultSendLimit
		if own.hasSendLimit {
			f.run.sends.size = own.sendLimit
		}
	}
	s.limits, s.stepLimit = own, g.prog.stepLimit(own, s.outerLimit)
	s.outerLimit = max(s.outerLimit, own.stepLimit)
	s.runAhead = s.runAhead || g.runAhead
	s.stops = added(s.stops, g.stops...)
	s.middleware = added(s.middleware, g.middleware...)
	if own.concurrency > 0 {
		s.gates = append([]gate{f.graphGate(s.nodeGates, own.concurrency)}, s.gates...)
	}
	if f.kind == calledFrame && own.sendLimit > 0 {
		s.gates = append([]gate{{pool: make(chan struct{}, own.sendLimit), sendsOnly: true}}, s.gates...)
	}
	s.audiences = joinAudience(s.audiences, f)
	s.listening = slices.ContainsFunc(s.audiences, audience.listens)
	s.plain = !s.listening && len(s.middleware)+len(s.gates) == 0 && s.session == nil && !s.underSend
	f.rules = s
}

// stepLimit returns the limit that applies, given the highest one around the graph.
func (p *program) stepLimit(own *limits, outer int) int {
	if own.hasStepLimit {
		return own.stepLimit
	}
	return max(len(p.nodes)-1+100, outer)
}

// graphGate returns the gate of a graph's WithConcurrency. All instances of one
// subgraph share theirs.
func (f *frame) graphGate(shared *nodeGates, size int) gate {
	if f.kind == subgraphFrame {
		return shared.of(f.g, size)
	}
	return newGate(size)
}

// halted returns why no more work should start, or nil.
func (s *rules) halted(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return withCause(ctx, err)
	}
	for _, stop := range s.stops {
		select {
		case <-stop:
			return ErrStopped
		default:
		}
	}
	return nil
}

// await blocks until one of ops can proceed, and returns its index. It returns -1
// if the frame halts first.
func (s *rules) await(ctx context.Context, ops ...reflect.SelectCase) int {
	cases := append(slices.Clip(ops), receive(ctx.Done()))
	for _, stop := range s.stops {
		cases = append(cases, receive(stop))
	}
	chosen, _, _ := reflect.Select(cases)
	if chosen >= len(ops) {
		return -1
	}
	return chosen
}

func receive[T any](c <-chan T) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}
}
