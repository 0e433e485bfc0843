package graph

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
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

// An Interrupt is a question that waits for its [Answer].
type Interrupt struct {
	ID       string          `json:"id"`
	Path     []string        `json:"path,omitzero"` // the subgraph nodes around Node, outermost first
	Node     string          `json:"node"`
	Question string          `json:"question"`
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

// A survey reads a head's unfinished superstep, at every depth, with no graph.
type survey struct {
	tasks       []TaskSummary
	interrupts  []Interrupt
	breakpoints []Breakpoint
	askers      map[string]askers
}

type askers struct {
	index int // in interrupts
	works []*record.Work
}

func (h *head) survey() *survey {
	s := &survey{}
	s.frontier(&h.last.Frontier, h.last.Visit, h.work, nil)
	return s
}

// frontier reports whether anything in it waits for a person.
func (s *survey) frontier(f *record.Frontier, visit int64, w *record.Work, path []string) (waiting bool) {
	if b := w.Breaks; b != nil && !b.Passed {
		for _, name := range b.After {
			s.breakpoints = append(s.breakpoints, Breakpoint{path, name, true})
		}
		for _, name := range b.Before {
			s.breakpoints = append(s.breakpoints, Breakpoint{path, name, false})
		}
		waiting = true
	}
	for i, t := range f.Tasks {
		at := len(s.tasks)
		s.tasks = append(s.tasks, TaskSummary{Path: path, Node: t.Node, Status: TaskReady})
		if own := w.At(f, visit, i); own != nil && s.task(at, own) {
			waiting = true
		}
	}
	for _, t := range f.Held {
		s.tasks = append(s.tasks, TaskSummary{Path: path, Node: t.Node, Status: TaskHeld})
	}
	return waiting
}

func (s *survey) task(at int, w *record.Work) (waiting bool) {
	t := s.tasks[at]
	defer func() { s.tasks[at] = t }()
	if w.Result != nil {
		t.Status = TaskFinished
		return false
	}
	if w.Note != nil {
		t.Attempts, t.Error = w.Note.Attempts, w.Note.Error
		for i := range w.Note.Interrupts {
			if in := &w.Note.Interrupts[i]; !w.Answered[in.ID] {
				a, seen := s.askers[in.ID]
				if waiting = true; !seen {
					a.index, s.interrupts = len(s.interrupts), append(s.interrupts, interruptOf(in, t.Path, t.Node))
				}
				a.works = append(a.works, w)
				put(&s.askers, in.ID, a)
			}
		}
	}
	for i := 1; i < len(w.Steps); i++ { // the first is only Start's
		t.Ran = append(t.Ran, w.Steps[i].Ran...)
	}
	slices.Sort(t.Ran)
	t.Ran = slices.Compact(t.Ran)
	if n := len(w.Steps); n > 0 && s.frontier(&w.Steps[n-1].Frontier, int64(n), w, added(t.Path, t.Node)) {
		waiting = true
	}
	if t.Error != "" {
		t.Status = TaskFailed
	} else if waiting {
		t.Status = TaskWaiting
	}
	return waiting
}

func (s *survey) paused(thread string) *Paused { return &Paused{thread, s.interrupts, s.breakpoints} }

func interruptOf(in *record.Interrupt, path []string, node string) Interrupt {
	prompt, mends := codec.Split(in.Prompt)
	return Interrupt{ID: in.ID, Path: path, Node: node, Question: in.Question, Prompt: prompt, Mends: mends, Details: in.Details,
		Schema: in.Schema, Asked: timeOf(in.Asked), Deadline: timeOf(in.Deadline), Refusal: in.Refusal}
}

func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func (h *head) summary(info checkpoint.Thread) Summary {
	found := h.survey()
	s := Summary{Thread: info, Checkpoint: h.last.ID, Run: h.last.Run, Step: h.last.Step,
		Tasks: found.tasks, Interrupts: found.interrupts, Breakpoints: found.breakpoints}
	if s.Status == checkpoint.Failed && h.work.Note != nil {
		s.Error = h.work.Note.Error
	}
	for _, t := range s.Tasks {
		if len(t.Path) == 0 && t.Status != TaskFinished && t.Status != TaskHeld {
			s.Next = append(s.Next, t.Node)
		}
	}
	return s
}
