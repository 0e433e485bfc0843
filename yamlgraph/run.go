package yamlgraph

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// ErrNoWorkflow means that a state did not begin with [Workflow.Input].
var ErrNoWorkflow = graph.NewError("no_workflow", "not the run of a workflow")

// A Run is what a workflow's run began with, and what it has made so far. Its
// JSON names are those of the graph's channels.
type Run struct {
	Task   string `json:"task"`
	Origin Origin `json:"origin"`
	// Outputs has the latest output of each node that has run, oldest first.
	Outputs []Output `json:"outputs"`
	// Files has the text of each artifact, by path.
	Files map[string]string `json:"files"`
	// Result is the path of the result in Files, once the run has completed.
	Result string `json:"result"`
	// LimitReached says that a judge's loop was cut short.
	LimitReached bool `json:"limit_reached"`
	// RejectedAt names the gate at which a person ended the run. There is then no Result.
	RejectedAt string `json:"rejected_at"`
	State      State  `json:"state"`
}

// An Origin is the workflow as it was when a run began. Resume a run with
// [Origin.Load], whatever has happened to the file since.
type Origin struct {
	File   string            `json:"file"`
	Source string            `json:"source"`
	Labels map[string]string `json:"labels,omitzero"` // the host's own, from [Workflow.Input]
}

// An Output is what a node gave on its latest visit: text, or a judge's verdict.
type Output struct {
	Node    string         `json:"node"`
	Visit   int            `json:"visit"` // from 1
	Text    string         `json:"text,omitzero"`
	Verdict *agent.Verdict `json:"verdict,omitzero"`
}

// Input returns the input that starts a run of w's graph on a task. It stores
// the workflow's text with the run, and the labels, which may be nil. On a thread
// that has run before, it starts afresh.
func (w *Workflow) Input(task string, labels map[string]string) state.Update {
	input := state.Update{
		taskChannel.Write(task),
		originChannel.Write(Origin{File: strings.ToValidUTF8(w.Report.File, "\ufffd"), Source: w.text, Labels: labels}),
	}
	return append(input, w.channels.reset...)
}

// ReadRun returns the run in a state of a workflow's graph, such as the one that
// Invoke returns.
func ReadRun(s state.Snapshot) (Run, error) {
	// Channels are found by name, since Get would panic on the state of another graph.
	values := maps.Collect(s.All())
	run := Run{
		Task:         valueOf(values, taskChannel),
		Origin:       valueOf(values, originChannel),
		Outputs:      valueOf(values, outputsChannel),
		Files:        valueOf(values, filesChannel),
		Result:       valueOf(values, resultChannel),
		LimitReached: valueOf(values, limitChannel),
		RejectedAt:   valueOf(values, rejectedChannel),
		State:        State{},
	}
	if run.Origin.Source == "" {
		return Run{}, ErrNoWorkflow
	}
	for name, value := range values {
		key, declared := strings.CutPrefix(name, statePrefix)
		if !declared {
			continue
		}
		raw, err := json.Marshal(value)
		if err != nil {
			return Run{}, fmt.Errorf("state key %q: %w", key, err)
		}
		run.State[key] = raw
	}
	return run, nil
}

// valueOf returns a channel's value, or zero if values has no such thing.
func valueOf[T any](values map[string]any, channel state.Channel[T]) T {
	value, _ := values[channel.Name()].(T)
	return value
}

// StoredRun returns a thread's run as of its latest checkpoint. It needs neither
// the workflow nor its graph.
func StoredRun(ctx context.Context, thread *graph.StoredThread) (Run, error) {
	values, err := thread.Values(ctx, 0)
	if err != nil {
		return Run{}, err
	}
	run, err := decodeRun(values)
	if err == nil && run.Result == "" && run.RejectedAt == "" {
		run.RejectedAt, err = storedFormat1Rejection(ctx, thread)
	}
	return run, err
}

// decodeRun reads a run from the JSON of its channels, by name.
func decodeRun(values map[string]json.RawMessage) (Run, error) {
	text, err := json.Marshal(values)
	if err != nil {
		return Run{}, err
	}
	var run Run
	err = json.Unmarshal(text, &run)
	if err != nil || run.Origin.Source == "" {
		return Run{}, ErrNoWorkflow
	}
	run.State = State{}
	for name, value := range values {
		if key, ok := strings.CutPrefix(name, statePrefix); ok {
			run.State[key] = value
		}
	}
	return run, nil
}

// requireInput makes a node refuse a run that did not begin with [Workflow.Input].
func requireInput(body graph.NodeFunc) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if originChannel.View(s).Source == "" {
			return nil, fmt.Errorf("%w: start it with Workflow.Input", ErrNoWorkflow)
		}
		return body(ctx, s)
	}
}
