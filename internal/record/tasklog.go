package record

import (
	"bytes"
	"slices"
)

// An Ending is how a task left its superstep.
type Ending byte

const (
	Finished Ending = iota
	Caught          // it failed, and took its error route
	Given           // an update from outside stood in for it
	Dropped         // its run was abandoned, forked or ended before it finished
)

// A Timing is what a task's attempts have come to so far.
type Timing struct {
	Started  int64 // Unix microseconds, of the first attempt; 0 if none began
	Ended    int64 // of the last
	Attempts int
	Failure  string // the error of the last attempt that failed
}

// A TaskLog is what history keeps of one task.
type TaskLog struct {
	ID     Digest // not stored
	Node   string
	Send   int // its place among the superstep's Sends, from 1; 0 if it is not one
	Ending Ending
	Timing
	Routes []RouteLog
	// A write has no Data where the checkpoint's change says all that is needed.
	Writes []Value
	Inner  []InnerLog
}

// A RouteLog is a target that a task chose.
type RouteLog struct {
	To    string
	Sends int // 0 for a Goto
}

// AddRoute logs a route. Sends in a row to one node are counted together.
func (l *TaskLog) AddRoute(to string, send bool) {
	last := len(l.Routes) - 1
	switch {
	case !send:
		l.Routes = append(l.Routes, RouteLog{To: to})
	case last >= 0 && l.Routes[last].To == to && l.Routes[last].Sends > 0:
		l.Routes[last].Sends++
	default:
		l.Routes = append(l.Routes, RouteLog{To: to, Sends: 1})
	}
}

// Lend replaces the writes to a channel with one that is Lent.
func (l *TaskLog) Lend(channel string) {
	l.Writes = slices.DeleteFunc(l.Writes, func(v Value) bool { return v.Channel == channel })
	l.Writes = append(l.Writes, Value{Channel: channel, Lent: true})
}

// Borrow undoes [TaskLog.Lend], given the lender's history.
func (l *TaskLog) Borrow(channel string, lender []*Checkpoint) {
	at := slices.IndexFunc(l.Writes, func(v Value) bool { return v.Lent && v.Channel == channel })
	if at < 0 {
		return
	}
	var borrowed []Value
	for _, c := range lender {
		for _, log := range c.Logs {
			for _, v := range log.Writes {
				if v.Channel == channel {
					borrowed = append(borrowed, v)
				}
			}
		}
	}
	l.Writes = slices.Replace(l.Writes, at, at+1, borrowed...)
}

// An InnerLog points to the history of a task's subgraph, or of a graph that it called.
type InnerLog struct {
	History string
	Graph   string // the name of a called graph
	Called  bool
}

func (l *TaskLog) walk(w *wire, now int64, shared *excerpts) {
	w.text(&l.Node)
	number(w, &l.Send)
	number(w, &l.Ending)
	w.require(l.Ending <= Dropped)
	w.before(now, &l.Started)
	w.before(now, &l.Ended)
	number(w, &l.Attempts)
	w.text(&l.Failure)
	list(w, &l.Routes, func(r *RouteLog, w *wire) {
		w.text(&r.To)
		number(w, &r.Sends)
	})
	list(w, &l.Writes, shared.walk)
	list(w, &l.Inner, func(in *InnerLog, w *wire) {
		w.text(&in.History)
		w.text(&in.Graph)
		w.flag(&in.Called)
	})
}

func (t *Timing) walk(w *wire) {
	number(w, &t.Started)
	number(w, &t.Ended)
	number(w, &t.Attempts)
	w.text(&t.Failure)
}

// How a logged write's data is stored.
const (
	omitted = iota
	inline
	excerpted
	lent
)

// minExcerpt is the length below which a write is not worth looking for.
const minExcerpt = 32

// excerpts store a write as a stretch of the change that it made, if it is one.
// What several tasks append to a list is thus in their checkpoint only once.
type excerpts struct {
	changes []Change
	next    map[string]int // by channel: where the last excerpt ended
}

func (e *excerpts) walk(v *Value, w *wire) {
	w.text(&v.Channel)
	form, at := omitted, 0
	if !w.reading && v.Data != nil {
		form, at = e.find(v)
	}
	if v.Lent {
		form = lent
	}
	number(w, &form)
	w.require(form <= lent)
	if w.reading {
		v.Lent = form == lent
	}
	if form == omitted || form == lent {
		return
	}
	number(w, &v.Schema)
	w.flag(&v.Replace)
	if form == inline {
		w.bytes(&v.Data)
		return
	}
	size := len(v.Data) - 2
	number(w, &at)
	number(w, &size)
	if !w.reading {
		return
	}
	source := e.source(v.Channel)
	w.require(at < len(source) && size < len(source)-at)
	if !w.bad {
		v.Data = slices.Concat(source[:1], source[at:at+size], source[len(source)-1:])
	}
}

// source returns the data of the channel's last edit.
func (e *excerpts) source(channel string) []byte {
	for _, c := range e.changes {
		if c.Channel == channel && c.Lender == "" && len(c.Edits) > 0 {
			return c.Edits[len(c.Edits)-1].Data
		}
	}
	return nil
}

// find looks for what lies between the write's brackets, just after the last
// excerpt. Writes are merged in order, so it need look nowhere else.
func (e *excerpts) find(v *Value) (form, at int) {
	source, last := e.source(v.Channel), len(v.Data)-1
	if len(source) < minExcerpt || last < 2 || source[0] != v.Data[0] || source[len(source)-1] != v.Data[last] {
		return inline, 0
	}
	inside := v.Data[1:last]
	at = e.next[v.Channel] + 1
	if at >= len(source) || !bytes.HasPrefix(source[at:len(source)-1], inside) {
		return inline, 0
	}
	if e.next == nil {
		e.next = map[string]int{}
	}
	e.next[v.Channel] = at + len(inside)
	return excerpted, at
}
