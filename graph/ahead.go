package graph

import (
	"context"
	"errors"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
)

// WithRunAhead lets a task start before its superstep, so that a fast branch need not wait
// for a slow one. It applies in subgraphs too. Supersteps still commit in order, and an
// early task sees exactly what it would have seen, so a run that succeeds has the same
// result and history either way.
//
// A task starts early once it is certain to run, and no unfinished task before it can write
// a channel that it reads, end the run, or reach a breakpoint. [Reads] and [Writes] show
// that; a node that declares none may touch anything. A node's routers may then read only
// its Reads, and those of its Writes that have no reducer. The Note of a [TaskStart] event
// says what a task had to wait for.
//
// It is an option because an early task may have had its effect by the time that a slower
// one fails or asks. After that no more start early, and those that finish are kept.
func WithRunAhead() Option { return func(c *config) { c.runAhead = true } }

// An early is what a task needs to run before its superstep is planned.
type early struct {
	step  int
	state channel.Snapshot
	pause *Event // held back until its superstep
}

// A scout performs a frame's supersteps under WithRunAhead. Every task has a goroutine of
// its own, and the scout, on the loop's goroutine, looks ahead whenever one has ended.
type scout struct {
	at       site
	failures failures
	ended    chan landing

	flying  map[*task]bool  // a task in flight belongs to its goroutine
	errs    map[*task]error // of early tasks, until their superstep
	notes   map[record.Digest]string
	stalled bool // a task has not finished, so no more start early
}

// A landing is how one performing of a task ended.
type landing struct {
	task *task
	err  error
}

// newScout returns nil unless the frame runs ahead.
func newScout(at *site) *scout {
	if !at.frame.runAhead {
		return nil
	}
	s := &scout{at: *at, ended: make(chan landing, 64), flying: map[*task]bool{}}
	s.at.Context, s.failures.cancel = context.WithCancelCause(at.Context)
	return s
}

func (s *scout) launch(t *task) {
	if note := s.notes[t.ID]; note != "" {
		t.extra().note = note
		delete(s.notes, t.ID)
	}
	s.flying[t] = true
	go func() {
		err, returned := errGoexit, false
		defer func() {
			if v := recover(); v != nil { // It is the store's, since tasks catch their own.
				err = panicked(v)
			} else if !returned {
				err = t.blame(err)
			}
			s.ended <- landing{t, err}
		}()
		err = t.perform(&s.at, &attempt{})
		returned = true
	}()
}

// performStep runs the superstep's tasks, or takes over those that have started early, and
// returns once all have ended. steps is how many this call has run before.
func (s *scout) performStep(steps int) error {
	f := s.at.frame
	awaited := map[*task]*task{} // from each task in flight to its place in the superstep
	for i := range f.tasks {
		t := &f.tasks[i]
		started := f.started[t.ID]
		switch {
		case started != nil && s.flying[started]:
			awaited[started] = t
		case started != nil:
			s.adopt(t, started)
		case t.status == ready:
			awaited[t] = t
		}
		s.stalled = s.stalled || t.status == waiting
	}
	for i := range f.tasks {
		if t := &f.tasks[i]; awaited[t] != nil && s.failures.err == nil {
			s.launch(t)
		} else {
			delete(awaited, t)
		}
	}
	for len(awaited) > 0 {
		if !s.stalled && len(s.ended) == 0 && f.halted(s.at.Context) == nil {
			s.lookAhead(steps)
		}
		done := s.land()
		switch place := awaited[done.task]; {
		case place == nil:
		case place != done.task:
			s.adopt(place, done.task)
		case done.err != nil:
			s.failures.add(done.err)
		}
		delete(awaited, done.task)
	}
	return s.failures.err
}

// land waits for a task to end.
func (s *scout) land() landing {
	done := <-s.ended
	delete(s.flying, done.task)
	s.stalled = s.stalled || done.task.status != finished
	if done.err != nil && done.task.isEarly() {
		put(&s.errs, done.task, done.err)
	}
	return done
}

// adopt gives t, whose superstep has come, what it did as an early task.
func (s *scout) adopt(t, started *task) {
	f := t.frame
	delete(f.started, t.ID)
	t.status, t.tries, t.result, t.taskExtra = started.status, started.tries, started.result, started.taskExtra
	pause := t.early.pause
	t.early = nil
	if pause != nil {
		emit(s.at.Context, f, *pause)
	}
	if err := s.errs[started]; err != nil {
		delete(s.errs, started)
		if named, ok := errors.AsType[*NodeError](err); ok && named.Send == 0 && t.Send > 0 {
			named.Send, named.Sent = int(t.Send), t.Args
		}
		s.failures.add(err)
	}
}

// finish ends a call of the loop that is returning err. Early tasks that are still running
// finish if the run is only pausing or stopping, and are otherwise cancelled.
func (s *scout) finish(err error) error {
	defer s.failures.cancel(nil)
	if !errors.Is(err, errPaused) && !errors.Is(err, ErrStopped) {
		s.failures.cancel(errSiblingFailed)
	}
	for len(s.flying) > 0 {
		s.land()
	}
	f := s.at.frame
	for id, t := range f.started {
		if t.status != finished {
			delete(f.started, id)
		}
	}
	for _, early := range s.errs { // Any other failure comes again in its own superstep.
		switch {
		case !isPanic(early):
		case err == nil || OutcomeOf(err).Status == checkpoint.Stopped || errors.Is(err, errPaused):
			err = early
		default:
			err = errors.Join(err, early)
		}
	}
	return err
}
