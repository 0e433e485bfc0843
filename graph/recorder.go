package graph

import (
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
)

// A recorder keeps what happens in one frame. Its first methods are called by a
// task's worker, and the rest by the loop.
type recorder interface {
	started(t *task)
	// finished returns once t's result is durable, unless t is alone.
	finished(t *task, caught error) error
	// failed is given nil for an attempt that was only cut off.
	failed(t *task, err error)
	paused(t *task, used *usage) error

	// breakAt returns errPaused, unless the run has passed these breakpoints already.
	breakAt(before, after []string, waiveBefore bool) error
	// reopen forgets t's result.
	reopen(t *task)
	// describe says how a superstep leads to next. It stores nothing.
	describe(kind record.Kind, next channel.Snapshot) (*record.Checkpoint, error)
	// commit queues that description, with the superstep that has since been planned.
	commit(f *frame, c *record.Checkpoint, next channel.Snapshot, by string) error
	// sync returns once the last commit is durable, if anything is about to act on it.
	sync() error
}

const threadCure = "compile with graph.WithCheckpointer, and run g.Thread(id).Invoke"

// noThread is the error for a pause in a frame that stores nothing.
func noThread(f *frame, what string) error {
	cure := threadCure
	if f != nil && f.run.thread != nil {
		cure = "a called graph can pause only if its input and all its channels can be stored"
	}
	return fault{fmt.Errorf("%w to hold %s; %s", ErrNoThread, what, cure)}
}

// unrecorded is the recorder of a frame that stores nothing.
type unrecorded struct{}

func (unrecorded) started(*task)               {}
func (unrecorded) finished(*task, error) error { return nil }
func (unrecorded) failed(*task, error)         {}
func (unrecorded) reopen(*task)                {}
func (unrecorded) sync() error                 { return nil }

func (unrecorded) paused(t *task, _ *usage) error { return noThread(t.frame, "a pause") }

func (unrecorded) breakAt(before, after []string, _ bool) error {
	return noThread(nil, "the pause at "+quoted(slices.Concat(after, before)))
}

func (unrecorded) describe(record.Kind, channel.Snapshot) (*record.Checkpoint, error) {
	return nil, nil
}

// commit frees the journal entries of tasks that will not run again.
func (unrecorded) commit(f *frame, _ *record.Checkpoint, _ channel.Snapshot, _ string) error {
	records := f.run.unstored.Load()
	for i := 0; records != nil && i < len(f.ran); i++ {
		t := &f.ran[i]
		records.Steps(f.records()).Forget(taskID(f, t.ID, t.node, f.step, t.Send))
	}
	return nil
}

// storing is the recorder of a frame on a thread.
type storing struct {
	frame   *frame
	steps   thread.Steps
	history persist.History
	header  *record.Header // for an inner history's first checkpoint
	args    []int          // the channels that a subgraph's Send has set

	written []int
	ticket  thread.Ticket
}

func (s *storing) task(t *task) thread.Task { return s.steps.Thread().Task(s.steps.Work(), t.ID) }

func (s *storing) started(t *task) {
	if timing := &t.extra().timing; timing.Started == 0 {
		timing.Started = time.Now().UnixMicro()
	}
}

// stamp notes the end of an attempt.
func stamp(t *task, failure error) record.Timing {
	timing := &t.extra().timing
	timing.Ended, timing.Attempts = time.Now().UnixMicro(), int(t.tries)
	if failure != nil {
		timing.Failure = failure.Error()
	}
	return *timing
}

func (s *storing) finished(t *task, caught error) error {
	stamp(t, caught)
	if caught != nil {
		t.ending = record.Caught
	}
	if t.lone() {
		return nil
	}
	ticket, err := s.storeResult(t)
	if err != nil {
		return err
	}
	return s.steps.Thread().Wait(ticket)
}

func (s *storing) storeResult(t *task) (_ thread.Ticket, err error) {
	defer catch(&err)
	result, err := s.frame.g.prog.EncodeResult(&t.result)
	if err != nil {
		return 0, err
	}
	t.extra().recorded = true
	result.Timing, result.Given = t.timing, t.ending == record.Given
	return s.task(t).Finish(result), nil
}

func (s *storing) failed(t *task, err error) {
	note := record.Note{Timing: stamp(t, err)}
	if err != nil {
		note.Error, note.Codes = note.Failure, codesOf(err)
	}
	s.task(t).Fail(note)
}

func (s *storing) paused(t *task, used *usage) error {
	if t.node.sub != nil && len(used.pending) == 0 {
		t.tries-- // The attempt of a subgraph goes on when its nodes do.
	}
	ticket, refusal := s.task(t).Pause(stamp(t, nil), used.pending, used.asked)
	if s.frame.listening || !t.lone() { // Otherwise the next commit is at hand.
		if err := s.steps.Thread().Wait(ticket); err != nil {
			return err
		}
	}
	if refusal != nil {
		return fault{refusal}
	}
	return nil
}

func (s *storing) breakAt(before, after []string, waiveBefore bool) error {
	if s.steps.Break(before, after, waiveBefore) {
		return errPaused
	}
	return nil
}

func (s *storing) reopen(t *task) {
	if t.taskExtra != nil && t.recorded {
		s.task(t).Reopen()
	}
}

func (s *storing) describe(kind record.Kind, next channel.Snapshot) (_ *record.Checkpoint, err error) {
	defer catch(&err)
	f := s.frame
	c := &record.Checkpoint{Kind: kind, Logs: make([]record.TaskLog, 0, len(f.tasks))}
	s.written = slices.AppendSeq(s.written[:0], f.merger.Written())
	if kind == record.Input {
		s.written, c.Header = append(s.written, s.args...), s.header
	}
	var lenders []*persist.Inner
	for i := range f.tasks {
		t := &f.tasks[i]
		if t.extra().lender != nil {
			lenders = append(lenders, t.lender)
		}
		result := &t.result
		if t.Node == topo.Start && (kind != record.Edit || f.exports == nil) {
			if len(result.Routes) == 0 {
				continue
			}
			// The input is no write of a subgraph's own, so it must not be logged as one.
			result = &persist.Result{Routes: result.Routes}
		}
		log, err := f.g.prog.Log(&t.Task, result, func(d *channel.Def) bool { return logsData(t, d) })
		if err != nil {
			return nil, err
		}
		log.Timing, log.Ending = t.timing, t.ending
		c.Logs = append(c.Logs, log)
	}
	if err := s.history.Describe(c, next, s.written, lenders); err != nil {
		return nil, err
	}
	if len(lenders) > 0 && f.exports != nil {
		lendWrites(f, c)
	}
	return c, nil
}

// lendWrites leaves out of a subgraph's checkpoint the writes that it only passes up from
// a subgraph of its own, where it has borrowed that one's edits too.
func lendWrites(f *frame, c *record.Checkpoint) {
	for _, change := range c.Changes {
		if change.Lender == "" {
			continue
		}
		t := &f.tasks[slices.IndexFunc(f.tasks, func(t task) bool { return t.lender != nil && t.lender.Name() == change.Lender })]
		d := f.g.prog.Channels[change.Channel]
		unaltered := slices.Equal(slices.DeleteFunc(slices.Clone(t.result.Writes), isRoute), t.exported)
		if unaltered && logsData(t, d) {
			c.Logs[slices.IndexFunc(c.Logs, func(log record.TaskLog) bool { return log.ID == t.ID })].Lend(d.Name)
		}
	}
}

// logsData reports whether history needs the values that t wrote to d, besides the
// change that they came to: for the parent's reducer, or to tell them from a sibling's.
func logsData(t *task, d *channel.Def) bool {
	f := t.frame
	exported := f.exports != nil && f.parent.g.prog.Layout.Index(d) >= 0
	return d.Reduces && (exported || len(f.tasks) > 1 && t.node.sub == nil)
}

func (s *storing) commit(f *frame, c *record.Checkpoint, next channel.Snapshot, by string) (err error) {
	defer catch(&err)
	p := f.g.prog
	c.Step, c.Epoch, c.By = f.step, f.epoch, by
	if s.steps.Work().Last == nil && f.kind == rootFrame {
		c.Salt = f.run.identity.salt
	}
	c.Ran = nodeNames(f.ran)
	slices.Sort(c.Ran)
	c.Ran = slices.Compact(c.Ran)
	c.Tasks = make([]record.Task, len(f.tasks))
	for i := range f.tasks {
		c.Tasks[i], err = p.EncodeTask(&f.tasks[i].Task)
		if err != nil {
			return fmt.Errorf("the routes of %s: %w", quoted(c.Ran), err)
		}
	}
	p.EncodeWaiting(&c.Frontier, &f.waiting)
	if len(f.leaving.Routes) > 0 {
		leaving, err := p.EncodeResult(&f.leaving)
		if err != nil {
			return err
		}
		c.Leaving = leaving.Routes
	}
	s.ticket = s.history.Append(c, next, s.written)
	return nil
}

// sync lets a graph's last step share the commit that follows, unless someone is
// about to hear of it, or a node is about to act on it. A host hears of it only once
// it has made that commit itself.
func (s *storing) sync() error {
	f := s.frame
	heard := f.listening && (f.kind != rootFrame || len(f.g.observers) > 0 || heldIn(f.g.settings) == nil)
	if len(f.tasks) == 0 && !heard && len(f.g.runMiddleware) == 0 && f.kind != calledFrame {
		return nil
	}
	if err := s.steps.Thread().Wait(s.ticket); err != nil {
		return fault{err}
	}
	return nil
}
