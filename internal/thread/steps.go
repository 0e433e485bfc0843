package thread

import (
	"context"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// Steps is the way to the history of one graph: the thread's own, a subgraph's or a
// called graph's. Only the goroutine that runs that graph's loop may use it.
type Steps struct {
	thread *Thread
	work   *Work
}

// Steps returns the history of the graph whose work is w.
func (t *Thread) Steps(w *Work) Steps { return Steps{t, w} }

// Work returns what the graph has recorded.
func (s Steps) Work() *Work { return s.work }

// Thread returns the thread that the graph is in.
func (s Steps) Thread() *Thread { return s.thread }

// Last returns the latest checkpoint, or nil. Unlike the rest, it is safe to call
// from any goroutine.
func (s Steps) Last() *record.Checkpoint {
	s.thread.mu.Lock()
	defer s.thread.mu.Unlock()
	return s.work.Last
}

// NextID returns the ID that the next checkpoint will have.
func (s Steps) NextID() int64 {
	if s.work.Last == nil {
		return 1
	}
	return s.work.Last.ID + 1
}

// Inner returns the whole of an inner history.
func (s Steps) Inner(ctx context.Context) ([]*record.Checkpoint, error) {
	if w := s.work; int64(len(w.loaded)) == w.cursor {
		return w.loaded, nil
	}
	if err := s.thread.Flush(); err != nil {
		return nil, err
	}
	return History{s.thread.taskReader(), s.work.History()}.All(ctx)
}

// Append makes c the latest checkpoint, and returns its stored length. Unless c is
// an edit, that ends the superstep, whose work goes in the same commit.
//
// It fills in what follows from c's place in the history. The thread's first
// checkpoint must come with its Salt, and a fork with its Parent and Run.
func (s Steps) Append(c *record.Checkpoint) (_ Ticket, length int) {
	t, w := s.thread, s.work
	t.mu.Lock()
	defer t.mu.Unlock()
	s.place(c)
	if c.Kind != record.Edit {
		s.completeLogs(c)
		s.endStep(c)
	}
	op := c.Put(historyPrefix(w.History()))
	w.Last = c
	if w.Parent != nil {
		w.cursor, w.loaded = c.ID, nil
		w.size += len(op.Value)
		return t.queue(op, w.putCursor()), len(op.Value)
	}
	if c.Kind == record.Input || c.Kind == record.Fork {
		t.beginBranch(c)
	}
	s.setStatus(c)
	return t.queue(op), len(op.Value)
}

func (w *Work) putCursor() checkpoint.Op {
	return record.Put(w.Key+cursorTag, &record.Cursor{Last: w.cursor, Drafted: w.Drafted}, 0)
}

func (s Steps) place(c *record.Checkpoint) {
	last := s.work.Last
	c.ID, c.Time = s.NextID(), time.Now().UnixMicro()
	if last != nil {
		c.Salt = last.Salt
	}
	if last != nil && c.Kind != record.Fork {
		c.Parent, c.Base, c.Run, c.Branch = last.ID, last.Base, last.Run, last.Branch
	}
	if c.Whole {
		c.Base = c.ID
	}
	switch {
	case s.work.Parent != nil:
		c.Outer = s.work.Outer().Last.ID
	case c.Kind == record.Input:
		c.Run = c.ID
	case c.Kind == record.Fork:
		c.Branch = c.ID
	}
}

// completeLogs adds what only the tree knows: the histories inside each task, and
// the tasks that c drops.
func (s Steps) completeLogs(c *record.Checkpoint) {
	w := s.work
	if len(w.Tasks) == 0 {
		return
	}
	logged := make(map[record.Digest]bool, len(c.Logs))
	for i := range c.Logs {
		logged[c.Logs[i].ID] = true
		if own := w.Tasks[c.Logs[i].ID]; own != nil {
			c.Logs[i].Inner = own.InnerLogs()
		}
	}
	if w.Last == nil {
		return
	}
	sends := 0
	for _, task := range w.Last.Tasks {
		log := record.TaskLog{ID: task.ID, Node: task.Node, Ending: record.Dropped}
		if task.Send {
			sends++
			log.Send = sends
		}
		own := w.Tasks[task.ID]
		if own == nil || logged[task.ID] {
			continue
		}
		if own.Result != nil {
			log.Timing = own.Result.Timing
		} else if own.Note != nil {
			log.Timing = own.Note.Timing
		}
		log.Inner = own.InnerLogs()
		c.Logs = append(c.Logs, log)
	}
}

// endStep forgets the work of the superstep that c ends.
func (s Steps) endStep(c *record.Checkpoint) {
	t, w := s.thread, s.work
	// A thread that was paused before a node does not pause there again after an
	// update or a fork.
	var carried *record.Breaks
	if b := w.Breaks; b != nil && c.Kind >= record.Update && len(b.Before) > 0 && (b.Passed || t.Info.Status == checkpoint.Paused) {
		carried = &record.Breaks{Before: b.Before, Passed: true}
	}
	goesOn := (c.Kind == record.Step || c.Kind == record.Update) && !c.Finished()
	s.clear(func(child *Work) bool {
		if child.Early == nil || !goesOn {
			return child.Call != nil
		}
		id := child.ID()
		return !slices.ContainsFunc(c.Logs, func(l record.TaskLog) bool { return l.ID == id })
	})
	if carried != nil {
		t.queue(w.setBreaks(carried))
	}
	for i := 0; i < len(c.Tasks) && len(w.Tasks) > 0; i++ {
		if early := w.Tasks[c.Tasks[i].ID]; early != nil {
			t.startClocks(early)
		}
	}
}

// clear forgets the Breaks, and the work of the tasks that keep does not pick.
func (s Steps) clear(keep func(*Work) bool) {
	t, w := s.thread, s.work
	if len(w.Tasks) == 0 && w.Breaks == nil {
		return
	}
	var gone []*Work
	for _, child := range w.Tasks {
		if !keep(child) {
			gone = append(gone, child)
		}
	}
	if len(gone) == len(w.Tasks) && len(w.Key) < nestedSize {
		w.Tasks, w.Breaks = nil, nil
		t.queue(record.Delete(record.Under(w.Key + taskTag)))
		return
	}
	for _, child := range gone {
		t.drop(child)
	}
	if w.Breaks != nil {
		w.Breaks = nil
		t.queue(record.Delete(record.Only(w.Key + taskTag)))
	}
}

// Forget frees the work of a finished task of a run that stores nothing.
func (s Steps) Forget(id record.Digest) {
	s.thread.mu.Lock()
	defer s.thread.mu.Unlock()
	delete(s.work.Tasks, id)
}

func (s Steps) setStatus(c *record.Checkpoint) {
	t := s.thread
	status := checkpoint.Stopped
	switch {
	case c.Finished():
		status = checkpoint.Done
	case c.Kind == record.Input || c.Kind == record.Step:
		status = checkpoint.Running
	case c.Kind == record.Edit && t.Info.Status != checkpoint.Running:
		status = t.Info.Status
	}
	if status != t.Info.Status || c.Kind != record.Step {
		t.setStatus(status)
	}
}

// beginBranch forgets what was known of the run before.
func (t *Thread) beginBranch(c *record.Checkpoint) {
	t.replies = nil
	if t.journal.run != c.Run {
		t.journal = runEntries{run: c.Run, complete: c.Run == c.ID}
	}
	if t.Root.Note != nil {
		t.queue(t.Root.setNote(nil))
	}
}

// Weigh tells the cache how large the graph's decoded state is.
func (s Steps) Weigh(size int) {
	s.thread.mu.Lock()
	defer s.thread.mu.Unlock()
	s.work.size = size
}

// Break records a pause at breakpoints, leaving out those that the run has passed
// already. It reports whether any is left. A pause before a node can be waived.
func (s Steps) Break(before, after []string, waiveBefore bool) bool {
	t, w := s.thread, s.work
	t.mu.Lock()
	defer t.mu.Unlock()
	var passed record.Breaks
	if w.Breaks != nil && w.Breaks.Passed {
		passed = *w.Breaks
	}
	anyNew := func(names, old []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(old, name) })
	}
	if !anyNew(after, passed.After) && (waiveBefore || !anyNew(before, passed.Before)) {
		return false
	}
	t.queue(w.setBreaks(&record.Breaks{Before: before, After: after}))
	return true
}

func (w *Work) setBreaks(b *record.Breaks) checkpoint.Op {
	w.Breaks = b
	return record.Put(w.Key+taskTag, b, 0)
}

// DropFormat1 forgets a subgraph's steps of format 1, so that they can be appended
// as a history. It returns a func that puts the work of their tasks back.
func (s Steps) DropFormat1() (restore func()) {
	t, w := s.thread, s.work
	t.mu.Lock()
	defer t.mu.Unlock()
	tasks, breaks := w.Tasks, w.Breaks
	w.Tasks, w.Breaks, w.Last, w.Format1 = nil, nil, nil, nil
	t.queue(record.Delete(record.Under(w.Key + format1Tag)))
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		w.Tasks, w.Breaks = tasks, breaks
	}
}
