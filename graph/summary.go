package graph

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// Paused is the error of a run that waits at questions or breakpoints. The pause
// has been stored; [Thread.Resume] goes on from it.
type Paused struct {
	Thread      string       `json:"thread"`
	Interrupts  []Interrupt  `json:"interrupts,omitzero"` // in merge order
	Breakpoints []Breakpoint `json:"breakpoints,omitzero"`
}

func (p *Paused) Error() string {
	var reasons []string
	for _, in := range p.Interrupts[:min(len(p.Interrupts), 3)] {
		reason := fmt.Sprintf("node %q asks %q", in.Node, in.Question)
		if in.Wait != ForAnswer {
			reason = fmt.Sprintf("node %q waits for the %s %q", in.Node, in.Wait, in.Question)
		}
		if in.Refusal != "" {
			reason += fmt.Sprintf(" again (the answer was %s)", in.Refusal)
		}
		reasons = append(reasons, reason)
	}
	for _, b := range p.Breakpoints[:min(len(p.Breakpoints), 3)] {
		side := "before"
		if b.After {
			side = "after"
		}
		reasons = append(reasons, fmt.Sprintf("%s node %q", side, b.Node))
	}
	if more := len(p.Interrupts) + len(p.Breakpoints) - len(reasons); more > 0 {
		reasons = append(reasons, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("thread %q is paused: %s", p.Thread, strings.Join(reasons, "; "))
}

// Unwrap returns [ErrBadAnswer] if a question is pending again because its node
// refused the answer, and otherwise nil.
func (p *Paused) Unwrap() error {
	for _, in := range p.Interrupts {
		if in.Refusal != "" {
			return ErrBadAnswer
		}
	}
	return nil
}

// An Interrupt is a question that waits for its [Answer], or a wait for a signal or a time.
type Interrupt struct {
	ID       string          `json:"id"`
	Path     []string        `json:"path,omitzero"` // the subgraph nodes around Node, outermost first
	Node     string          `json:"node"`
	Question string          `json:"question"`
	Wait     Wait            `json:"wait,omitzero"`
	Prompt   json.RawMessage `json:"prompt"`
	Mends    json.RawMessage `json:"mends,omitzero"` // what JSON alone would lose of the prompt
	Details  json.RawMessage `json:"details,omitzero"`
	Schema   json.RawMessage `json:"schema,omitzero"` // of the answer's value
	Asked    time.Time       `json:"asked"`
	Deadline time.Time       `json:"deadline,omitzero"`
	Refusal  string          `json:"refusal,omitzero"` // why the last answer was not taken
}

// A Breakpoint is a pause asked for by [WithPauseBefore] or [WithPauseAfter].
type Breakpoint struct {
	Path  []string `json:"path,omitzero"`
	Node  string   `json:"node"`
	After bool     `json:"after,omitzero"`
}

// A Summary says where a thread stands.
type Summary struct {
	checkpoint.Thread
	Checkpoint int64  `json:"checkpoint"`     // the latest
	Run        int64  `json:"run"`            // the checkpoint of the latest run's input
	Step       int    `json:"step"`           // supersteps that the run has finished
	Error      string `json:"error,omitzero"` // why it failed, if it has
	// Code is that of the last call's [Outcome], if the run failed or was stopped in it.
	Code    string   `json:"code,omitzero"`
	Failure *Failure `json:"failure,omitzero"` // Error, with its codes and its node

	// Inside leads to the graph that [StoredThread.In] named, which is the last of it.
	Inside []Level `json:"inside,omitzero"`

	Next        []string      `json:"next,omitzero"`  // a name for each unfinished task of the graph itself
	Tasks       []TaskSummary `json:"tasks,omitzero"` // each followed by those inside it
	Interrupts  []Interrupt   `json:"interrupts,omitzero"`
	Breakpoints []Breakpoint  `json:"breakpoints,omitzero"`
}

// A TaskSummary is one task of a superstep that has not committed.
type TaskSummary struct {
	Path     []string   `json:"path,omitzero"`
	Node     string     `json:"node"`
	Status   TaskStatus `json:"status"`
	Attempts int        `json:"attempts,omitzero"` // that ended in a pause or failure
	Error    string     `json:"error,omitzero"`
	Ran      []string   `json:"ran,omitzero"` // of a subgraph under way: its nodes that have run, each once

	ID      string    `json:"id,omitzero"`      // for [Thread.Update], [Thread.Resend] and [Thread.Skip]
	In      string    `json:"in,omitzero"`      // the history of the graph that it is in, for [Thread.In]; "" for the thread's own
	Started time.Time `json:"started,omitzero"` // its first attempt, if one has ended
	Inner   []Inner   `json:"inner,omitzero"`
	Result  *TaskLog  `json:"result,omitzero"` // if it has finished

	// If a Send started it: its place among the superstep's Sends, from 1, and what it set.
	Send int                        `json:"send,omitzero"`
	Args map[string]json.RawMessage `json:"args,omitzero"`
}

// A TaskStatus says how a task stands.
type TaskStatus string

const (
	TaskReady    TaskStatus = "ready" // or running, if the thread is
	TaskWaiting  TaskStatus = "waiting"
	TaskFailed   TaskStatus = "failed"
	TaskFinished TaskStatus = "finished"
	TaskHeld     TaskStatus = "held" // a fan-in or deferred node that is not yet scheduled
)

func pausedAt(id string, s *thread.Survey) *Paused {
	p := &Paused{Thread: id}
	p.Interrupts = slices.Grow(p.Interrupts, len(s.Interrupts))
	for _, in := range s.Interrupts {
		p.Interrupts = append(p.Interrupts, interruptOf(in.Interrupt, in.Path, in.Node))
	}
	for _, b := range s.Breakpoints {
		p.Breakpoints = append(p.Breakpoints, Breakpoint{slices.Clone(b.Path), b.Node, b.After})
	}
	return p
}

func interruptOf(in *record.Interrupt, path []string, node string) Interrupt {
	shown := Interrupt{ID: in.ID, Path: slices.Clone(path), Node: node, Question: in.Question, Wait: waits[in.Wait],
		Details: slices.Clone(in.Details), Schema: slices.Clone(in.Schema),
		Asked: thread.TimeOf(in.Asked), Deadline: thread.TimeOf(in.Deadline), Refusal: in.Refusal}
	shown.Prompt, shown.Mends = split(in.Prompt)
	return shown
}

// noteOf returns how a run's end is stored.
func noteOf(f *Failure) *record.Note {
	note := &record.Note{Error: f.Message, Codes: append([]string{f.Code}, f.Codes...)}
	if f.Node != "" {
		note.Where = added(f.Path, f.Node)
	}
	return note
}

// failureIn undoes noteOf. Format 1 stored no codes.
func failureIn(note *record.Note, status checkpoint.Status) *Failure {
	f := &Failure{Outcome: Outcome{status, "error"}, Message: note.Error}
	if len(note.Codes) > 0 {
		f.Code, f.Codes = note.Codes[0], note.Codes[1:]
	}
	if last := len(note.Where) - 1; last >= 0 {
		f.Path, f.Node = note.Where[:last], note.Where[last]
	}
	return f
}

func summaryOf(h *thread.Head, at *location) Summary {
	s := Summary{Thread: h.Info, Checkpoint: at.last.ID, Run: h.Root.Last.Run, Step: at.last.Step, Inside: at.levels()}
	if note := h.Root.Note; note != nil {
		f := failureIn(note, s.Status)
		if s.Status == checkpoint.Failed {
			s.Error, s.Failure = f.Message, f
		}
		if s.Failure != nil || s.Status == checkpoint.Stopped && slices.Contains(stopCodes, f.Code) {
			s.Code = f.Code
		}
	}
	if at.work == nil {
		return s
	}
	found := at.work.Survey(at.path())
	pending := pausedAt(s.ID, found)
	s.Interrupts, s.Breakpoints = pending.Interrupts, pending.Breakpoints
	for _, t := range found.Tasks {
		shown := taskSummaryOf(t)
		s.Tasks = append(s.Tasks, shown)
		if t.Graph == at.work && shown.Status != TaskFinished && shown.Status != TaskHeld {
			s.Next = append(s.Next, t.Node)
		}
	}
	return s
}

func taskSummaryOf(t thread.Surveyed) TaskSummary {
	s := TaskSummary{Path: t.Path, Node: t.Node, Status: TaskReady, In: innerID(t.Graph.History()), Send: t.Send, Args: jsonByChannel(t.Args)}
	if t.Held {
		s.Status = TaskHeld
		return s
	}
	s.ID = hex.EncodeToString(t.ID[:])
	w := t.Work
	if w == nil {
		return s
	}
	s.Inner = innersOf(w.InnerLogs())
	if w.Result != nil {
		s.Status, s.Result = TaskFinished, new(resultLogOf(t, w.Result))
		return s
	}
	s.Ran = w.Ran()
	if w.Note != nil {
		s.Attempts, s.Error, s.Started = w.Note.Attempts, w.Note.Error, thread.TimeOf(w.Note.Started)
	}
	if s.Error != "" {
		s.Status = TaskFailed
	} else if t.Waiting {
		s.Status = TaskWaiting
	}
	return s
}

// jsonByChannel returns nil for no values.
func jsonByChannel(values []record.Value) (byName map[string]json.RawMessage) {
	for _, v := range values {
		text, _ := split(v.Data)
		put(&byName, v.Channel, text)
	}
	return byName
}
