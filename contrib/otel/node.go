package otel

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// A scope is the operation of a call, or of one attempt of a node.
type scope struct {
	operation
	call     *call
	task     graph.Task     // zero for the call
	open     map[int]*scope // the nodes directly inside it, by their events' Task
	returned error          // by the node's func
	ctxErr   error          // of its context, at that moment
}

// node starts a node's span, and leaves it for an event to end. What the func
// returns does not say how the attempt went: it may have swallowed a pause, and
// its router or its writes may yet fail.
func (h *hooks) node(ctx context.Context, values state.Snapshot, next graph.NodeFunc) (state.Update, error) {
	parent := h.scope(ctx)
	if parent == nil {
		return next(ctx, values)
	}
	task, _ := graph.Current(ctx)
	if earlier := parent.take(task.Serial); earlier != nil { // an outer middleware calls it again
		earlier.close(ctx, outcomeOf(earlier.returned, earlier.ctxErr), earlier.returned)
	}
	c, path := parent.call, task.Node
	if len(task.Path) > 0 {
		path = strings.Join(task.Path, "/") + "/" + path
	}
	ctx, op := h.begin(ctx, spanName("node", task.Node), trace.SpanKindInternal, h.meters.node, named(c.labels(), keyNode, path),
		c.details(keyStep.Int(task.Step), keyAttempt.Int(task.Attempt), keyTask.String(task.Key)))
	s := &scope{operation: op, call: c, task: task, returned: errPanicked}
	parent.add(s)
	s.linkToPause(ctx)
	update, err := next(context.WithValue(ctx, scopeKey{}, s), values)
	s.returned, s.ctxErr = err, ctx.Err()
	return update, err
}

// observe is given the context of the call or subgraph around the event's task.
func (h *hooks) observe(ctx context.Context, e graph.Event) {
	parent := h.scope(ctx)
	if parent == nil {
		return
	}
	switch e.Kind {
	case graph.TaskEnd, graph.TaskPause:
		if s := parent.take(e.Task); s != nil {
			s.endNode(ctx, &e)
		}
	case graph.StepEnd:
		if len(e.Path) == 0 && parent.shows(State) {
			parent.call.values = new(e.Values)
		}
	case graph.Custom:
		if event, ok := e.Data.(hitl.Event); ok {
			if s := parent.find(e.Task); s != nil {
				s.noteCall(ctx, &event)
			}
		}
	}
}

func (s *scope) endNode(ctx context.Context, e *graph.Event) {
	how := outcomeOf(e.Err, s.ctxErr)
	if e.Kind == graph.TaskPause {
		how = paused
	}
	if len(e.Interrupts) > 0 {
		s.span.SetAttributes(keyInterrupts.Int(len(e.Interrupts)))
		s.notePause(ctx)
	}
	if len(e.Update) > 0 && s.shows(State) {
		s.span.SetAttributes(encoded(keyUpdate, e.Update)...)
	}
	s.close(ctx, how, e.Err)
}

// close ends s. A node inside it whose event never came, because the store or a
// listener failed, ends in the same way.
func (s *scope) close(ctx context.Context, how outcome, err error) {
	s.call.mu.Lock()
	open := s.open
	s.open = nil
	s.call.mu.Unlock()
	for _, inner := range open {
		inner.close(ctx, how, err)
	}
	s.end(ctx, how, err)
}

func (s *scope) add(inner *scope) {
	s.call.mu.Lock()
	defer s.call.mu.Unlock()
	if s.open == nil {
		s.open = map[int]*scope{}
	}
	s.open[inner.task.Serial] = inner
}

func (s *scope) find(serial int) *scope {
	s.call.mu.Lock()
	defer s.call.mu.Unlock()
	return s.open[serial]
}

func (s *scope) take(serial int) *scope {
	s.call.mu.Lock()
	defer s.call.mu.Unlock()
	inner := s.open[serial]
	delete(s.open, serial)
	return inner
}
