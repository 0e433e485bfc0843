package yamlgraph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// ErrNoWorkflow means that a state did not begin with [Workflow.Input].
var ErrNoWorkflow = errors.New("not the run of a workflow")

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
// Load(File, []byte(Source)), whatever has happened to the file since.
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

// The channels that every workflow has.
var (
	taskChannel     = state.Value[string]("task")
	originChannel   = state.Value[Origin]("origin")
	outputsChannel  = state.Reduced("outputs", reducer.Func(keepLatest))
	filesChannel    = state.Reduced("files", reducer.Merge[string, string]())
	resultChannel   = state.Value[string]("result")
	limitChannel    = state.Reduced("limit_reached", reducer.Last[bool]())
	rejectedChannel = state.Reduced("rejected_at", reducer.Last[string]())
)

// keepLatest moves a node that has run again to the end, so that the list is in
// the order of the work.
func keepLatest(old, next []Output) []Output {
	for _, output := range next {
		if i := indexOf(old, output.Node); i >= 0 {
			old = slices.Concat(old[:i], old[i+1:])
		}
		old = append(old, output)
	}
	return old
}

func indexOf(outputs []Output, node string) int {
	return slices.IndexFunc(outputs, func(o Output) bool { return o.Node == node })
}

// visits counts the finished runs of a node.
func visits(s state.Snapshot, node string) int {
	outputs := outputsChannel.Get(s)
	if i := indexOf(outputs, node); i >= 0 {
		return outputs[i].Visit
	}
	return 0
}

func (w *Workflow) channels() []state.AnyChannel {
	channels := []state.AnyChannel{taskChannel, outputsChannel, filesChannel, resultChannel, limitChannel, rejectedChannel}
	for _, key := range w.State {
		channels = append(channels, w.slots[key.Name].channel)
	}
	return append(channels, originChannel)
}

// Input returns the input that starts a run of w's graph on a task. It stores
// the workflow's text with the run, and the labels, which may be nil. On a thread
// that has run before, it starts afresh.
func (w *Workflow) Input(task string, labels map[string]string) state.Update {
	input := state.Update{
		taskChannel.Write(task),
		originChannel.Write(Origin{File: strings.ToValidUTF8(w.Report.File, "\ufffd"), Source: w.text, Labels: labels}),
		outputsChannel.Replace(nil), filesChannel.Replace(nil), resultChannel.Write(""),
		limitChannel.Replace(false), rejectedChannel.Replace(""),
	}
	for _, key := range w.State {
		input = append(input, w.slots[key.Name].reset)
	}
	return input
}

// ReadRun returns the run in a state of a workflow's graph, such as the one that
// Invoke returns.
func ReadRun(s state.Snapshot) (Run, error) {
	text, err := s.MarshalJSON()
	if err != nil {
		return Run{}, err
	}
	return decodeRun(text)
}

// StoredRun returns a thread's run as of its latest checkpoint. It needs neither
// the workflow nor its graph.
func StoredRun(ctx context.Context, thread *graph.StoredThread) (Run, error) {
	values, err := thread.Values(ctx, 0)
	if err != nil {
		return Run{}, err
	}
	text, err := json.Marshal(values)
	if err != nil {
		return Run{}, err
	}
	run, err := decodeRun(text)
	if err == nil && run.Result == "" && run.RejectedAt == "" {
		run.RejectedAt, err = storedRejection(ctx, thread)
	}
	return run, err
}

func decodeRun(channels []byte) (Run, error) {
	var run Run
	var values State
	if json.Unmarshal(channels, &run) != nil || json.Unmarshal(channels, &values) != nil || run.Origin.Source == "" {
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

// requireInput refuses a run that did not begin with the workflow's own input.
func requireInput(s state.Snapshot) error {
	if originChannel.Get(s).Source == "" {
		return fmt.Errorf("%w: start it with Workflow.Input", ErrNoWorkflow)
	}
	return nil
}
