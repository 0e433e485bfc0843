package record

// These are the records of a superstep that has not committed. Package thread
// keeps them in a tree, under [Pending].

// A Result is a finished task.
type Result struct {
	Writes []Value
	Routes []Task
	Caught bool // it failed, and takes its error route
	Given  bool // an update from outside stood in for it
	Timing
}

// Ending says how the task came by its result.
func (r *Result) Ending() Ending {
	switch {
	case r.Caught:
		return Caught
	case r.Given:
		return Given
	}
	return Finished
}

func (r *Result) walk(w *wire) {
	list(w, &r.Writes, (*Value).walk)
	list(w, &r.Routes, (*Task).walk)
	w.flag(&r.Caught)
	if !w.format1 {
		w.flag(&r.Given)
		r.Timing.walk(w)
	}
}

// A Note says why a task has not finished or, at the root, why the run has not.
type Note struct {
	Timing
	Waiting    bool   // running it again would only pause again
	Error      string // if its last attempt failed
	Interrupts []Interrupt
	Codes      []string // of Error
	Where      []string // at the root: the node that failed, after the subgraphs around it
}

func (n *Note) walk(w *wire) {
	if w.format1 {
		number(w, &n.Attempts)
	} else {
		n.Timing.walk(w)
	}
	w.flag(&n.Waiting)
	w.text(&n.Error)
	list(w, &n.Interrupts, (*Interrupt).walk)
	if !w.format1 {
		w.texts(&n.Codes)
		w.texts(&n.Where)
	}
}

// A Wait is what settles an interrupt.
type Wait byte

const (
	ForAnswer Wait = iota
	ForSignal      // the next signal whose name is the interrupt's Question
	ForTime        // only its deadline
)

// An Interrupt is a question that a task asked, or a signal or time that it waits for.
type Interrupt struct {
	ID, Question, Scope, Refusal string
	Prompt, Details, Schema      []byte
	Asked, Deadline              int64 // Unix microseconds; 0 for no deadline
	Wait                         Wait
}

func (i *Interrupt) walk(w *wire) {
	w.text(&i.ID)
	w.text(&i.Question)
	w.text(&i.Scope)
	w.text(&i.Refusal)
	w.bytes(&i.Prompt)
	w.bytes(&i.Details)
	w.bytes(&i.Schema)
	number(w, &i.Asked)
	number(w, &i.Deadline)
	if !w.format1 {
		number(w, &i.Wait)
		w.require(i.Wait <= ForTime)
	}
}

// Breaks are the breakpoints at which a boundary has paused.
type Breaks struct {
	Before, After []string
	Passed        bool // the run has since been resumed
}

func (b *Breaks) walk(w *wire) {
	w.texts(&b.Before)
	w.texts(&b.After)
	w.flag(&b.Passed)
}

// A Cursor says how far an inner history has got.
type Cursor struct {
	Last    int64
	Drafted bool // one of its tasks has stored a Draft
}

func (c *Cursor) walk(w *wire) {
	number(w, &c.Last)
	w.flag(&c.Drafted)
}

// A Call is a graph that a task has invoked.
type Call struct {
	ID    Digest
	Graph string   // its name
	Scope string   // of the task's code that called it
	Input Digest   // of its input
	Code  Digest   // of its nodes' and funcs' names, as they were then
	Nodes []string // to know it again after nodes have been added
	Count int      // among the task's calls that are the same in all of these, from 1

	Settings Digest // of the settings that its graph got through With, which tells apart calls that are otherwise the same
	Overlaps bool   // one of those was running when it began
	Forked   bool   // someone has forked the thread inside it
}

func (c *Call) walk(w *wire) {
	w.digest(&c.ID)
	w.text(&c.Graph)
	w.text(&c.Scope)
	w.digest(&c.Input)
	w.digest(&c.Code)
	w.texts(&c.Nodes)
	number(w, &c.Count)
	w.digest(&c.Settings)
	w.flag(&c.Overlaps)
	w.flag(&c.Forked)
}

// A Draft is a part of what an unfinished task has written so far.
type Draft struct {
	Key             string
	Writes, Closing []Value
}

func (d *Draft) walk(w *wire) {
	w.text(&d.Key)
	list(w, &d.Writes, (*Value).walk)
	list(w, &d.Closing, (*Value).walk)
}

// An Early marks a task that started before its superstep was planned.
type Early struct {
	Node     string
	Step     int
	ReadsAll bool
	Reads    []string
}

func (e *Early) walk(w *wire) {
	w.text(&e.Node)
	number(w, &e.Step)
	w.flag(&e.ReadsAll)
	w.texts(&e.Reads)
}

// A Safeguard is a setting that holds for the whole of a run.
type Safeguard struct {
	Key   string
	Value []byte
}

// A SafeguardList is in order of key.
type SafeguardList []Safeguard

func (l *SafeguardList) walk(w *wire) {
	list(w, (*[]Safeguard)(l), func(s *Safeguard, w *wire) {
		w.text(&s.Key)
		w.bytes(&s.Value)
	})
}

// A Format1Step is a committed superstep of a subgraph, as format 1 stored it: with
// its tasks' writes, and not with what they changed. It is only ever read.
type Format1Step struct {
	Number int64 // held in the key; from 1, which is the step of Start
	Writes []Value
	Frontier
}

func (s *Format1Step) walk(w *wire) {
	w.require(w.format1)
	list(w, &s.Writes, (*Value).walk)
	s.Frontier.walk(w)
	s.nameAsFormat1(s.Number)
}
