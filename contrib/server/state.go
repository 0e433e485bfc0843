package server

import (
	"cmp"
	"context"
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

// taskID names the nth task of a node in the step that follows a checkpoint. It stays
// the same when other nodes' tasks finish.
func taskID(checkpoint, node string, n int) string { return wire.TaskID(checkpoint+" "+node, n) }

func tasksAt(threadID string, n int64, nodes []string) []shownTask {
	tasks := make([]shownTask, len(nodes))
	seen := map[string]int{}
	for i, node := range nodes {
		tasks[i] = shownTask{ID: taskID(wire.CheckpointID(threadID, n), node, seen[node]), Name: node, Interrupts: []wire.Interrupt{}}
		seen[node]++
	}
	return tasks
}

// showTasks returns the unfinished tasks. Where a node has several, its first carries
// the interrupts and the error of them all.
func (t *thread) showTasks(s graph.Summary) []shownTask {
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
		tasks[first[node]].Error = new(t.host.showFailure(s.Failure).Message)
	}
	return tasks
}

func emptyState() shownState {
	return shownState{Values: values{}, Next: []string{}, Tasks: []shownTask{}, Interrupts: []wire.Interrupt{}}
}

// showState returns the state at a checkpoint. The latest is shown as it now stands,
// with the turn so far.
func (t *thread) showState(ctx context.Context, tree *tree, entry graph.Checkpoint, current graph.State) (shownState, error) {
	shown := emptyState()
	shown.Checkpoint, shown.Created = showCheckpoint(t.ID, entry.ID), new(entry.Time.UTC())
	shown.Metadata = stateMetadata{sourceOf(entry), &entry.Step, t.assistant.name}
	snapshot := current.Values
	if entry.ID == current.Checkpoint {
		shown.Tasks, shown.Interrupts = t.showTasks(current.Summary), wire.Interrupts(current.Interrupts)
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
		snapshot, err = tree.thread.StateAt(ctx, entry.ID)
	}
	if err != nil {
		return shown, err
	}
	shown.Parent = showCheckpoint(t.ID, parent)
	shown.Values, err = t.assistant.showValues(nil, snapshot)
	return shown, err
}

func getState(c *call) error { return replyState(c, checkpointRef{id: c.r.PathValue("checkpoint")}) }

func getStateAt(c *call) error {
	var req struct {
		Checkpoint checkpointRef `json:"checkpoint"`
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	return replyState(c, req.Checkpoint)
}

func replyState(c *call, ref checkpointRef) error {
	t, err := c.needThread()
	if err != nil {
		return err
	}
	n, named, err := ref.number(t.ID)
	if err != nil {
		return err
	}
	current, err := t.state(c.ctx)
	switch {
	case err != nil:
		return err
	case named && (current.Checkpoint == 0 || t.gaps.hideCheckpoint(n)):
		return notFound("checkpoint", ref.id)
	case current.Checkpoint == 0:
		return c.reply(emptyState())
	case !named:
		n = current.Checkpoint
	}
	tree := t.tree(c.ctx)
	entry, err := tree.at(n)
	if err != nil {
		return err
	}
	shown, err := t.showState(c.ctx, tree, entry, current)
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
func (t *thread) forkPoint(ctx context.Context, o origin) (int64, error) {
	ref := checkpointRef{cmp.Or(o.Checkpoint.id, o.CheckpointID), o.Checkpoint.namespace}
	n, named, err := ref.number(t.ID)
	if err != nil || !named {
		return 0, err
	}
	summary, err := t.summary(ctx)
	switch {
	case err != nil || n == summary.Checkpoint:
		return 0, err
	case n > summary.Checkpoint || t.gaps.hideCheckpoint(n):
		return 0, notFound("checkpoint", ref.id)
	}
	return engineID(n), nil
}

// stateFrom returns a reader of the state that a write at a fork point is merged into.
func (t *thread) stateFrom(ctx context.Context, from int64) func() (state.Snapshot, error) {
	return func() (state.Snapshot, error) {
		if from != 0 {
			return t.open().StateAt(ctx, from)
		}
		current, err := t.state(ctx)
		return current.Values, err
	}
}
