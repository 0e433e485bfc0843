package inspect

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/superstep/superstep/graph"
)

// A task is one run of a node, ended or not, at any depth.
type task struct {
	graph.TaskLog
	Path []string `json:"path,omitzero"` // from the graph that was asked about
	// Status is its Ending, or its [graph.TaskStatus] if it has not ended.
	Status string                     `json:"status"`
	Args   map[string]json.RawMessage `json:"args,omitzero"` // what its Send set

	// Rerouted means that an update has since done its routing again.
	Rerouted bool `json:"rerouted,omitzero"`

	// It ran in the history In, where it read the checkpoint Read. Checkpoint has its
	// writes, and is 0 until its superstep has been stored.
	In         string `json:"in,omitzero"`
	Step       int    `json:"step"`
	Read       int64  `json:"read"`
	Checkpoint int64  `json:"checkpoint,omitzero"`
}

// A place is one history, with where it is in the picture.
type place struct {
	in   string
	path []string
}

func (p place) under(node string, inner graph.Inner) place {
	return place{inner.ID, append(slices.Clip(p.path), node)}
}

// A walker visits what was recorded of a run, newest first, and goes inside its tasks.
type walker struct {
	thread *graph.StoredThread // the thread's own graph
	// enter says whether to go inside a task, to the graph at that place.
	enter func(place, graph.Inner) bool
	// input, if set, is told of each beginning of a graph.
	input func(place, graph.Checkpoint)
	// task reports whether to go on.
	task    func(task) bool
	stopped bool
}

func inside(t *graph.StoredThread, in string) *graph.StoredThread {
	if in == "" {
		return t
	}
	return t.In(in)
}

// settled visits the stored supersteps that led to the checkpoint from, or to the latest
// if that is 0. It goes back to the run's input, or to since if it meets that on the way.
func (w *walker) settled(ctx context.Context, at place, from, since int64) (met bool, _ error) {
	// A Send's values are in the checkpoint before its task's, so each waits for its parent.
	var child *graph.Checkpoint
	rerouted := false // an update has undone the routes of the next superstep back
	before := int64(0)
	if from != 0 {
		before = from + 1
	}
	for c, err := range inside(w.thread, at.in).History(ctx, before) {
		if err != nil {
			return false, err
		}
		if child != nil && c.ID > child.Parent { // It is on another branch.
			continue
		}
		if child != nil && c.ID < child.Parent { // The rest was pruned.
			break
		}
		if err := w.step(ctx, at, child, c.Sends, rerouted); err != nil || w.stopped {
			return false, err
		}
		if child != nil && len(child.Ran) > 0 {
			rerouted = child.Kind == "update" && len(c.Next) > 0 && !slices.Contains(c.Next, child.Ran[0])
		}
		if c.ID == since && !rerouted {
			return true, nil
		}
		if c.Kind == "input" {
			if w.input != nil {
				w.input(at, c)
			}
			return false, nil
		}
		child = &c
	}
	return false, w.step(ctx, at, child, nil, rerouted)
}

// step visits the tasks of one checkpoint. Those in a fork's are of the branch that it left.
func (w *walker) step(ctx context.Context, at place, c *graph.Checkpoint, sends []map[string]json.RawMessage, rerouted bool) error {
	if c == nil || c.Kind == "fork" {
		return nil
	}
	for _, log := range slices.Backward(logsOf(c)) {
		t := task{TaskLog: log, Path: at.path, Status: log.Ending, Rerouted: rerouted, In: at.in, Step: c.Step, Read: c.Parent, Checkpoint: c.ID}
		if log.Send > 0 && log.Send <= len(sends) {
			t.Args = sends[log.Send-1]
		}
		if err := w.visit(ctx, at, t, nil); err != nil {
			return err
		}
	}
	return nil
}

// logsOf returns a checkpoint's tasks. Format 1 stored only the names of their nodes.
func logsOf(c *graph.Checkpoint) []graph.TaskLog {
	if len(c.Tasks) > 0 {
		return c.Tasks
	}
	var logs []graph.TaskLog
	for _, node := range c.Ran {
		logs = append(logs, graph.TaskLog{Node: node, Ending: "finished"})
	}
	return logs
}

// visit reports a task, and goes inside it. pending has the tasks of each history whose
// superstep is under way.
func (w *walker) visit(ctx context.Context, at place, t task, pending map[string][]graph.TaskSummary) error {
	w.stopped = w.stopped || !w.task(t)
	for _, inner := range slices.Backward(t.Inner) {
		within := at.under(t.Node, inner)
		if w.stopped || !w.enter(within, inner) {
			continue
		}
		if err := w.inner(ctx, within, pending); err != nil {
			return err
		}
	}
	return nil
}

// inner visits all of a task's subgraph or called graph.
func (w *walker) inner(ctx context.Context, at place, pending map[string][]graph.TaskSummary) error {
	var from int64
	if len(pending[at.in]) > 0 {
		// Its own summary pairs its tasks with their checkpoint, though it may have gone on.
		s, err := w.thread.In(at.in).Summary(ctx)
		if err != nil {
			return err
		}
		if err := w.open(ctx, at, s); err != nil {
			return err
		}
		from = s.Checkpoint
	}
	_, err := w.settled(ctx, at, from, 0)
	return err
}

// open visits the superstep that is under way, given the summary of the graph at that place.
func (w *walker) open(ctx context.Context, at place, s graph.Summary) error {
	pending := map[string][]graph.TaskSummary{}
	for _, t := range s.Tasks {
		pending[t.In] = append(pending[t.In], t)
	}
	for _, own := range slices.Backward(pending[at.in]) {
		t := task{Path: at.path, Status: string(own.Status), Args: own.Args, In: at.in, Step: s.Step + 1, Read: s.Checkpoint}
		t.TaskLog = graph.TaskLog{Node: own.Node, Send: own.Send, Started: own.Started, Attempts: own.Attempts, Error: own.Error, Inner: own.Inner}
		if own.Result != nil {
			t.TaskLog, t.Status = *own.Result, own.Result.Ending
		}
		if err := w.visit(ctx, at, t, pending); err != nil {
			return err
		}
	}
	return nil
}

// A taskPage is the newest of a run's tasks.
type taskPage struct {
	Tasks []task `json:"tasks"`
	Next  int    `json:"next,omitzero"` // the next page's "before"
}

// getTasks lists the tasks on the way to a checkpoint. The parameter "node", repeated,
// is the path to one node. Without it, the tasks of every node are listed.
func getTasks(r *request) (taskPage, error) {
	p := taskPage{Tasks: []task{}}
	v, err := r.viewpoint()
	if err != nil {
		return p, err
	}
	skip, limit, err := r.bounds()
	if err != nil {
		return p, err
	}
	node := r.URL.Query()["node"]
	seen := 0
	w := walker{thread: v.root}
	w.enter = func(at place, _ graph.Inner) bool {
		return len(node) == 0 || len(at.path) < len(node) && slices.Equal(at.path, node[:len(at.path)])
	}
	w.task = func(t task) bool {
		if len(node) > 0 && !slices.Equal(append(slices.Clip(t.Path), t.Node), node) {
			return true
		}
		if len(p.Tasks) == limit {
			p.Next = seen
			return false
		}
		seen++
		if int64(seen) > skip {
			p.Tasks = append(p.Tasks, t)
		}
		return true
	}
	if v.latest() {
		if err := w.open(r.Context(), v.place, v.summary); err != nil {
			return p, err
		}
	}
	_, err = w.settled(r.Context(), v.place, v.checkpoint, 0)
	return p, err
}
