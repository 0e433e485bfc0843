package record

// A Frontier is the work that lies ahead of a checkpoint.
type Frontier struct {
	Ran   []string // the nodes of the step that led here
	Tasks []Task   // in merge order
	Held  []Task   // longest held first
	Joins []Join
	// Leaving holds the routes by which a finished subgraph goes on in its parent.
	Leaving []Task
}

func (f *Frontier) walk(w *wire) {
	w.texts(&f.Ran)
	list(w, &f.Tasks, (*Task).walkScheduled)
	list(w, &f.Held, (*Task).walk)
	list(w, &f.Joins, (*Join).walk)
	if !w.format1 {
		list(w, &f.Leaving, (*Task).walk)
	}
}

// Finished reports whether nothing lies ahead.
func (f *Frontier) Finished() bool { return len(f.Tasks)+len(f.Held)+len(f.Joins) == 0 }

// nameAsFormat1 gives the tasks the IDs that format 1 worked out from the number of
// their boundary, so that their keys, records and interrupts stay theirs.
func (f *Frontier) nameAsFormat1(boundary int64) {
	sends := int64(0)
	for i := range f.Tasks {
		t := &f.Tasks[i]
		if t.Send {
			sends++
			t.ID = Sum(boundary, "", Numbered("", sends))
		} else {
			t.ID = Sum(boundary, t.Node)
		}
	}
}

// A Task is a node that is scheduled, held or routed to.
type Task struct {
	Node  string
	Send  bool
	Args  []Value
	Fired []string // if it has been held, the nodes whose edges to it fired
	ID    Digest   // if it is scheduled
}

func (t *Task) walk(w *wire) {
	w.text(&t.Node)
	w.flag(&t.Send)
	list(w, &t.Args, (*Value).walk)
	w.texts(&t.Fired)
}

func (t *Task) walkScheduled(w *wire) {
	t.walk(w)
	if !w.format1 {
		w.digest(&t.ID)
	}
}

// A Join is a strict join at which some sources have arrived.
type Join struct {
	To      string
	Index   int // among the joins to that node
	Arrived []string
}

func (j *Join) walk(w *wire) {
	w.text(&j.To)
	number(w, &j.Index)
	w.texts(&j.Arrived)
}
