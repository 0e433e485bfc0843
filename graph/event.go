package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/state"
)

// An EventKind says what an [Event] reports.
type EventKind string

const (
	StepStart EventKind = "step_start" // with Nodes and Values
	TaskStart EventKind = "task_start" // once per attempt
	Custom    EventKind = "custom"     // with Data, from [Emit]
	TaskEnd   EventKind = "task_end"   // with Finished and Update, or with Err
	TaskPause EventKind = "task_pause" // in place of TaskEnd; with Interrupts, unless it is a subgraph
	StepEnd   EventKind = "step_end"   // with Nodes and Values, once the step is stored
	RunEnd    EventKind = "run_end"    // with Values, and with Err unless the run is done
)

// An Event is one thing that happened in a run. Each listener gets its own.
type Event struct {
	Kind   EventKind
	Thread string   // "" if the run has none
	Path   []string // the subgraph nodes and callers around it, outermost first
	Step   int      // of the graph at Path, from 1
	Time   time.Time

	// On a thread, Inner names the history of the graph at Path for [Thread.In], and is
	// "" for the thread's own. Checkpoint is the latest in that history.
	Inner      string
	Checkpoint int64

	Node    string
	Task    int // tells a call's tasks apart, such as several Sends to one node
	Parent  int // the Task of the subgraph or caller around it, or 0
	Attempt int // from 1

	Nodes  []string       // a name for each task of the step
	Values state.Snapshot // the state of the graph at Path

	// Finished means that the task's Update is stored, and that it will not run
	// again. Err is then nil, unless the task took its error route.
	Finished bool
	Update   state.Update
	Err      error

	Interrupts []Interrupt

	// Note says why a task that might have run ahead had to wait: see [WithRunAhead].
	Note string

	Data any
	// Provisional marks what is not stored. If this attempt does not finish, the
	// next one may emit it again, or something else.
	Provisional bool
}

// MarshalJSON returns an object with the fields that are set. The error is a
// [Failure], and "data_type" names the Go type of the data. If the data has no JSON,
// "data_error" says why in its place.
func (e Event) MarshalJSON() ([]byte, error) {
	shown := struct {
		Kind        EventKind       `json:"kind"`
		Thread      string          `json:"thread,omitzero"`
		Path        []string        `json:"path,omitempty"`
		Step        int             `json:"step"`
		Time        time.Time       `json:"time,omitzero"`
		Inner       string          `json:"inner,omitzero"`
		Checkpoint  int64           `json:"checkpoint,omitzero"`
		Node        string          `json:"node,omitzero"`
		Task        int             `json:"task,omitzero"`
		Parent      int             `json:"parent,omitzero"`
		Attempt     int             `json:"attempt,omitzero"`
		Nodes       []string        `json:"nodes,omitzero"`
		Values      state.Snapshot  `json:"values,omitzero"`
		Finished    bool            `json:"finished,omitzero"`
		Update      state.Update    `json:"update,omitempty"`
		Error       *Failure        `json:"error,omitzero"`
		Interrupts  []Interrupt     `json:"interrupts,omitzero"`
		Note        string          `json:"note,omitzero"`
		Data        json.RawMessage `json:"data,omitzero"`
		DataType    string          `json:"data_type,omitzero"`
		DataError   string          `json:"data_error,omitzero"`
		Provisional bool            `json:"provisional,omitzero"`
	}{e.Kind, e.Thread, e.Path, e.Step, e.Time, e.Inner, e.Checkpoint, e.Node, e.Task, e.Parent, e.Attempt, e.Nodes,
		e.Values, e.Finished, e.Update, FailureOf(e.Err), e.Interrupts, e.Note, nil, "", "", e.Provisional}
	if e.Data != nil {
		data := e.Data
		if err, ok := data.(error); ok {
			data = FailureOf(err)
		}
		var err error
		shown.Data, err = json.Marshal(data)
		if err != nil {
			shown.DataError = err.Error()
		}
		shown.DataType = fmt.Sprintf("%T", e.Data)
	}
	return json.Marshal(shown)
}

// Emit sends a copy of data, such as a token or a note of progress, to whoever streams
// or observes the run. With no listener, or outside a node, it does nothing.
func Emit(ctx context.Context, data any) {
	a := attemptOf(ctx)
	if a == nil || !a.frame.listening {
		return
	}
	u := a.usage()
	if u == endedUsage {
		return
	}
	// The lock keeps the event ahead of its task's end, after which it is dropped.
	u.emitting.RLock()
	defer u.emitting.RUnlock()
	if !u.ended {
		a.emit(Event{Kind: Custom, Data: clone.Any(data), Provisional: true})
	}
}
