package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/state"
)

// RunStart is the kind of the event with which a run starts or goes on. Each such
// stretch ends with a [graph.RunEnd], unless its process dies.
const RunStart graph.EventKind = "run_start"

// An Event is a [graph.Event] as any process can have it. The fields that both have mean
// the same, but Task counts afresh in each stretch of a run.
//
// Data whose type has a method Transient() bool that reports true, such as a model's
// tokens, is kept only in memory, and only for a while. Every other event is stored.
type Event struct {
	Position int64           `json:"position"` // rises over the whole thread
	RunID    int64           `json:"run_id"`
	Kind     graph.EventKind `json:"kind"`
	Time     time.Time       `json:"time"`

	Path       []string `json:"path,omitzero"`
	Step       int      `json:"step,omitzero"`
	Inner      string   `json:"inner,omitzero"`
	Checkpoint int64    `json:"checkpoint,omitzero"`
	Node       string   `json:"node,omitzero"`
	Task       int      `json:"task,omitzero"`
	Parent     int      `json:"parent,omitzero"`
	Attempt    int      `json:"attempt,omitzero"`
	Nodes      []string `json:"nodes,omitzero"`
	Finished   bool     `json:"finished,omitzero"`
	Note       string   `json:"note,omitzero"`

	Update      json.RawMessage   `json:"update,omitzero"` // as a [state.Update] marshals
	Error       *graph.Failure    `json:"error,omitzero"`
	Interrupts  []graph.Interrupt `json:"interrupts,omitzero"`
	Data        json.RawMessage   `json:"data,omitzero"`
	DataType    string            `json:"data_type,omitzero"`    // its Go type, as in "agent.TokenEvent"
	DataPackage string            `json:"data_package,omitzero"` // the import path of that type, if it is a named one
	Run         *Run              `json:"run,omitzero"`          // with RunStart and RunEnd

	values *state.Snapshot // if the run is in this process
	runner *Runner
	thread string
}

// eventOf converts an event. Data that has no JSON is shown as text, so that the event is not lost.
func eventOf(run int64, from *graph.Event) *Event {
	e := &Event{RunID: run, Kind: from.Kind, Time: from.Time.UTC(), Path: from.Path, Step: from.Step, Inner: from.Inner,
		Checkpoint: from.Checkpoint, Node: from.Node, Task: from.Task, Parent: from.Parent, Attempt: from.Attempt, Nodes: from.Nodes,
		Finished: from.Finished, Note: from.Note, Error: graph.FailureOf(from.Err), Interrupts: from.Interrupts}
	if len(from.Update) > 0 {
		e.Update = embedded(from.Update) // Only a called graph that stores nothing can have writes with no JSON.
	}
	if from.Data != nil {
		e.Data = embedded(from.Data)
		if e.Data == nil {
			e.Data = embedded(fmt.Sprint(from.Data))
		}
		e.DataType = fmt.Sprintf("%T", from.Data)
		e.DataPackage = reflect.TypeOf(from.Data).PkgPath()
	}
	return e
}

// embedded returns the JSON of value, or nil if it has none that an event can hold.
func embedded(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil || codec.TooDeepToEmbed(text) {
		return nil
	}
	return text
}

func isTransient(data any) bool {
	t, ok := data.(interface{ Transient() bool })
	return ok && t.Transient()
}

// DataOf returns the event's data, and whether it is a T.
func DataOf[T any](e Event) (data T, ok bool) {
	if e.DataType != fmt.Sprintf("%T", data) || e.DataPackage != reflect.TypeFor[T]().PkgPath() {
		return data, false
	}
	err := json.Unmarshal(e.Data, &data)
	return data, err == nil
}

// Values returns the state at a StepStart, StepEnd or RunEnd. It reads the store unless
// the run is in this process. That cannot give a called graph's state as Go values, so
// for one of those use [graph.StoredThread.In]. At a RunEnd it has only the graph's outputs.
func (e Event) Values(ctx context.Context) (state.Snapshot, error) {
	if e.values != nil {
		return *e.values, nil
	}
	if e.runner == nil || e.Checkpoint == 0 {
		return state.Snapshot{}, nil
	}
	t, err := e.runner.Thread(ctx, e.thread)
	if err != nil {
		return state.Snapshot{}, err
	}
	if e.Inner != "" {
		t = t.In(e.Inner)
	}
	if e.Kind != graph.RunEnd {
		return t.StateAt(ctx, e.Checkpoint)
	}
	values, err := e.endValues(ctx, t)
	return t.Graph().OutputsOf(values), err
}

// endValues returns every channel as the run left it.
func (e Event) endValues(ctx context.Context, t *graph.Thread) (state.Snapshot, error) {
	if e.Run.Status != Done {
		now, err := t.State(ctx)
		if err != nil || now.Checkpoint == e.Checkpoint {
			return now.Values, err
		}
	}
	return t.StateAt(ctx, e.Checkpoint)
}
