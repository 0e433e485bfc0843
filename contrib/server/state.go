package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

type shownState struct {
	Values     values           `json:"values"`
	Next       []string         `json:"next"`
	Tasks      []shownTask      `json:"tasks"`
	Interrupts []wire.Interrupt `json:"interrupts"`
	Checkpoint *shownCheckpoint `json:"checkpoint"`
	Parent     *shownCheckpoint `json:"parent_checkpoint"`
	Metadata   stateMetadata    `json:"metadata"`
	Created    *time.Time       `json:"created_at"`
}

type stateMetadata struct {
	Source string `json:"source,omitzero"`
	Step   *int   `json:"step,omitzero"`
	Graph  string `json:"graph_id,omitzero"`
}

type shownCheckpoint struct {
	Thread    string `json:"thread_id"`
	ID        string `json:"checkpoint_id"`
	Namespace string `json:"checkpoint_ns"`
}

func showCheckpoint(threadID string, n int64) *shownCheckpoint {
	return &shownCheckpoint{Thread: threadID, ID: wire.CheckpointID(threadID, n)}
}

type shownTask struct {
	ID         string           `json:"id"`
	Name       string           `json:"name"`
	Error      *string          `json:"error"`
	Interrupts []wire.Interrupt `json:"interrupts"`
}

func tasksAt(threadID string, n int64, nodes []string) []shownTask {
	tasks := make([]shownTask, len(nodes))
	for i, node := range nodes {
		tasks[i] = shownTask{ID: wire.TaskID(wire.CheckpointID(threadID, n), i), Name: node, Interrupts: []wire.Interrupt{}}
	}
	return tasks
}

// showTasks returns the unfinished tasks. Where a node has several, its first carries
// the interrupts and the error of them all.
func (c *call) showTasks(t *thread, s graph.Summary) []shownTask {
	tasks := tasksAt(t.ID, s.Checkpoint, s.Next)
	if len(tasks) == 0 {
		return tasks
	}
	first := map[string]int{}
	for i, node := range slices.Backward(s.Next) {
		first[node] = i
	}
	for _, in := range wire.Interrupts(s.Interrupts) {
		task := &tasks[first[in.Node()]]
		task.Interrupts = append(task.Interrupts, in)
	}
	if s.Status == checkpoint.Failed && s.Failure != nil {
		node := append(slices.Clip(s.Failure.Path), s.Failure.Node)[0]
		tasks[first[node]].Error = new(c.showFailure(s.Failure).Message)
	}
	return tasks
}

func emptyState() shownState {
	return shownState{Values: values{}, Next: []string{}, Tasks: []shownTask{}, Interrupts: []wire.Interrupt{}}
}

// showState returns the state at a checkpoint. The latest is shown as it now stands,
// with the turn so far.
func (c *call) showState(t *thread, tree *tree, entry graph.Checkpoint, current graph.State) (shownState, error) {
	shown := emptyState()
	shown.Checkpoint, shown.Created = showCheckpoint(t.ID, entry.ID), new(entry.Time.UTC())
	shown.Metadata = stateMetadata{sourceOf(entry), &entry.Step, t.Graph}
	snapshot := current.Values
	if entry.ID == current.Checkpoint {
		shown.Tasks, shown.Interrupts = c.showTasks(t, current.Summary), wire.Interrupts(current.Interrupts)
	} else {
		shown.Tasks = tasksAt(t.ID, entry.ID, entry.Next)
	}
	for _, task := range shown.Tasks {
		shown.Next = append(shown.Next, task.Name)
	}
	if entry.ID == 0 {
		return shown, nil
	}
	parent, err := tree.parentOf(entry)
	if err == nil && entry.ID != current.Checkpoint {
		snapshot, err = tree.thread.StateAt(c.ctx, entry.ID)
	}
	if err != nil {
		return shown, err
	}
	shown.Parent = showCheckpoint(t.ID, parent)
	shown.Values, err = t.assistant.showValues(nil, snapshot)
	return shown, err
}

func (c *call) getState() error { return c.replyState(checkpointRef{id: c.r.PathValue("checkpoint")}) }

func (c *call) getStateAt() error {
	var req struct {
		Checkpoint checkpointRef `json:"checkpoint"`
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	return c.replyState(req.Checkpoint)
}

func (c *call) replyState(ref checkpointRef) error {
	t, err := c.needThread()
	if err != nil {
		return err
	}
	n, named, err := ref.number(t.ID)
	if err != nil {
		return err
	}
	current, err := c.stateOf(t)
	switch {
	case err != nil:
		return err
	case current.Checkpoint == 0 && named:
		return notFound("checkpoint", ref.id)
	case current.Checkpoint == 0:
		return c.reply(emptyState())
	case !named:
		n = current.Checkpoint
	}
	tree := c.treeOf(t)
	entry, err := tree.at(n)
	if err != nil {
		return err
	}
	shown, err := c.showState(t, tree, entry, current)
	if err != nil {
		return err
	}
	return c.reply(shown)
}

// origin is the members by which a request names the checkpoint to start from.
type origin struct {
	Checkpoint   checkpointRef `json:"checkpoint"`
	CheckpointID string        `json:"checkpoint_id"`
}

// forkPoint returns the checkpoint to fork from, as package graph names it, or 0 for
// none. Naming the latest is no fork: some clients always do, and it would drop the
// thread's questions.
func (c *call) forkPoint(t *thread, o origin) (int64, error) {
	ref := checkpointRef{cmp.Or(o.Checkpoint.id, o.CheckpointID), o.Checkpoint.namespace}
	n, named, err := ref.number(t.ID)
	if err != nil || !named {
		return 0, err
	}
	summary, err := c.summaryOf(t)
	switch {
	case err != nil || n == summary.Checkpoint:
		return 0, err
	case n > summary.Checkpoint:
		return 0, notFound("checkpoint", ref.id)
	}
	return engineID(n), nil
}

// stateFrom returns a reader of the state that a write at a fork point is merged into.
func (c *call) stateFrom(t *thread, from int64) func() (state.Snapshot, error) {
	return func() (state.Snapshot, error) {
		if from != 0 {
			return c.open(t).StateAt(c.ctx, from)
		}
		current, err := c.stateOf(t)
		return current.Values, err
	}
}

func (c *call) editState() error {
	var req struct {
		Values values `json:"values"`
		AsNode string `json:"as_node"`
		origin
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	t, err := c.needThread()
	if err != nil {
		return err
	}
	if t.assistant == nil {
		return refuse(http.StatusConflict, "the thread has no graph yet; run it, or create it with a graph_id")
	}
	if err := c.allow(Action{Right: EditState, Graph: t.Graph}); err != nil {
		return err
	}
	from, err := c.forkPoint(t, req.origin)
	if err != nil {
		return err
	}
	update, err := sieve{assistant: t.assistant, stored: c.stateFrom(t, from), editing: true}.update(req.Values)
	if err != nil {
		return err
	}
	if err := c.checkEdit(t, req.AsNode, from); err != nil {
		return err
	}
	if err := c.applyEdit(t, req.AsNode, from, update); err != nil {
		return err
	}
	summary, err := c.open(t).Summary(c.ctx)
	if err != nil {
		return err
	}
	made, _ := json.Marshal(showCheckpoint(t.ID, summary.Checkpoint)) // it is three strings
	return c.reply(values{"checkpoint": made, "configurable": made})
}

// checkEdit refuses an edit before any part of it is made.
func (c *call) checkEdit(t *thread, asNode string, from int64) error {
	known := slices.ContainsFunc(t.assistant.topology.Nodes, func(n graph.TopologyNode) bool { return n.Name == asNode })
	if !known && asNode != "" && asNode != graph.Start {
		return invalid("the graph has no node %.100q", asNode)
	}
	busy, err := c.runner.Busy(c.ctx, t.ID)
	if err != nil {
		return err
	}
	if busy {
		return checkpoint.ErrBusy
	}
	// Standing in for a node skips whatever it would have asked, as an approval does.
	if known {
		return c.allow(Action{Right: Approve, Graph: t.Graph})
	}
	return c.allowReplay(t, from)
}

func (c *call) applyEdit(t *thread, asNode string, from int64, update state.Update) error {
	handle, by := c.open(t), graph.By(c.user.ID)
	if from != 0 {
		if err := handle.Fork(c.ctx, from, by); err != nil {
			return err
		}
	}
	var err error
	switch asNode {
	case graph.Start:
		return handle.With(graph.WithAbandon()).Accept(c.ctx, update)
	case "":
		err = handle.Edit(c.ctx, update, by)
	default:
		err = handle.Update(c.ctx, asNode, update, by)
	}
	if !errors.Is(err, checkpoint.ErrNotFound) || t.hasInput() {
		return err
	}
	// A thread's first write has to be an input.
	if asNode != "" {
		return refuse(http.StatusConflict, "the thread has not run yet, so leave out as_node")
	}
	return handle.Accept(c.ctx, update)
}
