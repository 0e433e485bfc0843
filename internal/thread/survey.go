package thread

import (
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// A Survey is a head's unfinished superstep, at every depth, in merge order.
type Survey struct {
	Tasks       []Surveyed // each followed by those inside it
	Interrupts  []Asked
	Breakpoints []Breakpoint

	places map[string]int // by ID: the index in Interrupts, once there are many
	brief  bool           // Tasks is left empty
}

// A Surveyed is a task that is scheduled or held.
type Surveyed struct {
	*record.Task
	Path    []string
	Graph   *Work // of the graph that it is in
	Work    *Work // nil if it has recorded nothing
	Send    int   // its place among the Sends, from 1
	Held    bool
	Waiting bool // for something that has yet to come, itself or inside
}

// An Asked is an interrupt that has no reply.
type Asked struct {
	*record.Interrupt
	Path    []string
	Node    string
	asker   *Work
	sharers []*Work // the other tasks that wait on it
}

func (a *Asked) askers() []*Work { return append([]*Work{a.asker}, a.sharers...) }

// A Breakpoint is one that the run has paused at.
type Breakpoint struct {
	Path  []string
	Node  string
	After bool
}

// Survey reads what the head waits for, and leaves out its Tasks. No task may be running.
func (h *Head) Survey() *Survey {
	s := &Survey{brief: true}
	if most := len(h.Root.Tasks); most > fewInterrupts { // Most of them usually wait for one thing.
		s.Interrupts, s.places = make([]Asked, 0, most), make(map[string]int, most)
	}
	s.graph(h.Root, nil)
	return s
}

// Survey reads the graph whose work is w, and which lies at path.
func (w *Work) Survey(path []string) *Survey {
	s := &Survey{}
	s.graph(w, path)
	return s
}

// graph reports whether anything in it waits.
func (s *Survey) graph(w *Work, path []string) (waiting bool) {
	if w.Last == nil {
		return false
	}
	if b := w.Breaks; b != nil && !b.Passed {
		for _, name := range b.After {
			s.Breakpoints = append(s.Breakpoints, Breakpoint{path, name, true})
		}
		for _, name := range b.Before {
			s.Breakpoints = append(s.Breakpoints, Breakpoint{path, name, false})
		}
		waiting = true
	}
	sends := 0
	for i := range w.Last.Tasks {
		task := Surveyed{Task: &w.Last.Tasks[i], Path: path, Graph: w}
		task.Work = w.Tasks[task.ID]
		if task.Task.Send {
			sends++
			task.Send = sends
		}
		at := len(s.Tasks)
		if !s.brief {
			s.Tasks = append(s.Tasks, task)
		}
		waits := task.Work != nil && task.Work.Result == nil && s.task(task)
		if !s.brief {
			s.Tasks[at].Waiting = waits
		}
		waiting = waiting || waits
	}
	for i := 0; i < len(w.Last.Held) && !s.brief; i++ {
		s.Tasks = append(s.Tasks, Surveyed{Task: &w.Last.Held[i], Path: path, Graph: w, Held: true})
	}
	return waiting
}

func (s *Survey) task(t Surveyed) (waiting bool) {
	w := t.Work
	for i := 0; w.Note != nil && i < len(w.Note.Interrupts); i++ {
		in := &w.Note.Interrupts[i]
		if w.Answered[in.ID] {
			continue
		}
		waiting = true
		if asked := s.find(in.ID); asked != nil {
			asked.sharers = append(asked.sharers, w)
		} else {
			s.add(Asked{Interrupt: in, Path: t.Path, Node: t.Node, asker: w})
		}
	}
	if w.Last == nil && len(w.Tasks) == 0 {
		return waiting
	}
	inside := append(slices.Clip(t.Path), t.Node)
	for _, inner := range append(w.Calls(), w) {
		if s.graph(inner, inside) {
			waiting = true
		}
	}
	return waiting
}

// fewInterrupts is how many are quicker to search than to index.
const fewInterrupts = 8

func (s *Survey) add(a Asked) {
	s.Interrupts = append(s.Interrupts, a)
	if s.places == nil && len(s.Interrupts) <= fewInterrupts {
		return
	}
	for at := len(s.places); at < len(s.Interrupts); at++ {
		set(&s.places, s.Interrupts[at].ID, at)
	}
}

func (s *Survey) find(id string) *Asked {
	at, ok := s.places[id]
	if s.places == nil {
		at = slices.IndexFunc(s.Interrupts, func(a Asked) bool { return a.ID == id })
		ok = at >= 0
	}
	if !ok {
		return nil
	}
	return &s.Interrupts[at]
}

func (s *Survey) askersOf(id string) []*Work {
	if asked := s.find(id); asked != nil {
		return asked.askers()
	}
	return nil
}

// Waits reports whether the graph whose work is w has a question or breakpoint
// pending, or an answer that it has yet to act on.
func (w *Work) Waits() (waits bool) {
	w.Each(func(inner *Work) {
		asks := inner.Result == nil && inner.Note != nil && len(inner.Note.Interrupts) > 0
		waits = waits || asks || inner.Breaks != nil
	})
	return waits
}

// HasAnswers reports whether a task under w has a reply that it has yet to act on.
func (w *Work) HasAnswers() (found bool) {
	w.Each(func(inner *Work) { found = found || inner.Result == nil && len(inner.Answered) > 0 })
	return found
}

// Ran returns the nodes that have run in an inner history, each once. It is for a
// head that has just been loaded.
func (w *Work) Ran() (names []string) {
	for _, c := range w.loaded {
		if c.Kind == record.Step || c.Kind == record.Update {
			names = append(names, c.Ran...)
		}
	}
	for i := 1; i < len(w.Format1); i++ { // The first is only Start's.
		names = append(names, w.Format1[i].Ran...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Deadline returns when a paused thread should go on unasked, or zero for never.
func (h *Head) Deadline() time.Time {
	if h.Info.Status != checkpoint.Paused || !h.Root.mayHaveDeadline() {
		return time.Time{}
	}
	first := int64(0)
	for _, in := range h.Survey().Interrupts {
		if in.Deadline != 0 && (first == 0 || in.Deadline < first) {
			first = in.Deadline
		}
	}
	return TimeOf(first)
}

// mayHaveDeadline is quicker than a survey, but counts interrupts that are not pending too.
func (w *Work) mayHaveDeadline() (found bool) {
	w.Each(func(w *Work) {
		for i := 0; w.Note != nil && i < len(w.Note.Interrupts); i++ {
			found = found || w.Note.Interrupts[i].Deadline != 0
		}
	})
	return found
}

// TimeOf returns a stored time, in which 0 stands for none.
func TimeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// Schema returns the stored text of a type's schema, or nil.
func (h *Head) Schema(hash uint64) []byte { return h.schemas[hash] }
