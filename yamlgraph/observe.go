package yamlgraph

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// WithEvents is an option for the workflow's graph that has listen called with
// each event of a run, one at a time. Events are a log and not the record: a
// crash may lose or repeat the last few.
func (w *Workflow) WithEvents(listen func(Event)) graph.Option {
	send := func(thread string, e Event) {
		e.Time, e.Run = time.Now().UTC(), thread
		listen(e)
	}
	return graph.WithOptions(
		graph.WithRunMiddleware(func(ctx context.Context, next func(context.Context) error) error {
			first, err := markOnce(ctx, "yamlgraph/started", 0)
			if err != nil {
				return err
			}
			task, _ := graph.Current(ctx)
			if first {
				send(task.Thread, Event{Name: EventRunStart})
			} else {
				send(task.Thread, Event{Name: EventRunResume})
			}
			return next(ctx)
		}),
		graph.WithObserver(func(ctx context.Context, from graph.Event) {
			for _, e := range translate(w, from, ctx.Err() != nil) {
				if e.Group == "" {
					e.Node = nodeID(cmp.Or(e.Node, from.Node))
				}
				send(from.Thread, e)
			}
		}),
	)
}

// translate returns the events of the format that an event of the engine amounts to.
// Once the run is cancelled, a node's error is no failure of its own.
func translate(w *Workflow, from graph.Event, cancelled bool) []Event {
	switch from.Kind {
	case graph.Custom:
		switch data := from.Data.(type) {
		case Event:
			return []Event{data}
		case hitl.Event:
			return callEvents(data)
		}
	case graph.TaskEnd:
		if outputs, ok := outputsChannel.Written(from.Update); ok {
			return []Event{{Name: EventNodeComplete, Visit: outputs[0].Visit}}
		}
		if !cancelled && graph.OutcomeOf(from.Err).Status == checkpoint.Failed {
			return []Event{{Name: EventNodeError, Error: from.Err.Error()}}
		}
	case graph.StepEnd:
		var events []Event
		for _, g := range w.Groups {
			if slices.Contains(from.Nodes, nodeName(g.Branches[0])) && rejectedChannel.View(from.Values) == "" {
				events = append(events, Event{Name: EventParallelJoin, Group: g.ID, Node: g.Join})
			}
		}
		return events
	case graph.RunEnd:
		return endEvents(from.Values, from.Err)
	}
	return nil
}

func callEvents(from hitl.Event) []Event {
	r := from.Record
	e := Event{Tool: r.Name, Item: r.Number, Args: r.Args}
	switch {
	case from.Kind == hitl.CallAsked:
		e.Name, e.Reason = EventApprovalRequest, r.Error
	case from.Kind == hitl.CallDecided:
		e.Name, e.By, e.Reason = EventApprovalReject, r.By, r.Reason
		switch r.Action {
		case hitl.Accept:
			e.Name = EventApprovalAccept
		case hitl.Edit:
			e.Name, e.Original = EventApprovalEdit, r.Original
		}
	case from.Kind == hitl.CallStarted:
		e.Name = EventToolCall
	case from.Kind == hitl.CallDeduped:
		e = Event{Name: EventToolDedupe, Tool: r.Name, Query: searchQuery(r.Call), Reason: "already_executed_in_run", Skipped: true}
	case from.Kind != hitl.CallEnded || r.DuplicateOf != "" || r.Status == hitl.Rejected:
		return nil
	case r.Attempts > 0:
		e.Name, e.Args, e.Status, e.Error = EventToolResult, nil, string(r.Status), r.Error
	default:
		e.Name, e.Status, e.Reason = EventToolRefused, string(r.Status), r.Error
	}
	return []Event{e}
}

func endEvents(s state.Snapshot, err error) []Event {
	if r, ok := errors.AsType[rejection](err); ok && !failedInNode(err) {
		return []Event{{Name: EventRunEnd, Status: "rejected", Node: r.gate}}
	}
	switch graph.OutcomeOf(err).Status {
	case checkpoint.Done:
		return []Event{{Name: EventRunEnd, Status: "completed", Artifact: resultChannel.View(s), LimitReached: limitChannel.View(s)}}
	case checkpoint.Paused:
		return pauseEvents(err)
	case checkpoint.Stopped:
		return []Event{{Name: EventRunPause, Reason: "stopped"}}
	}
	if neverBegan(err) {
		return nil
	}
	return []Event{{Name: EventRunEnd, Status: "failed", Error: err.Error()}}
}

func pauseEvents(err error) []Event {
	paused, _ := errors.AsType[*graph.Paused](err)
	var events []Event
	for _, b := range paused.Breakpoints {
		e := Event{Name: EventInterruptBefore, Node: b.Node}
		if b.After {
			e.Name = EventInterruptAfter
		}
		events = append(events, e)
	}
	if len(paused.Interrupts) > 0 {
		return append(events, Event{Name: EventRunPause, Reason: "approval"})
	}
	return append(events, Event{Name: EventRunPause, Reason: "interrupt"})
}

// failedInNode tells a node's error from the run's own. A func that calls another
// workflow may return that one's rejection or refusal.
func failedInNode(err error) bool { return err != nil && graph.FailureOf(err).Node != "" }

// neverBegan reports whether the thread refused the call, and so is unchanged.
func neverBegan(err error) bool {
	if failedInNode(err) {
		return false
	}
	refusals := []error{
		checkpoint.ErrBusy, checkpoint.ErrNotFound, graph.ErrUnfinished, graph.ErrGraphChanged,
		graph.ErrUnknownInterrupt, graph.ErrBadAnswer, graph.ErrAnswered, graph.ErrExpired,
	}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}
