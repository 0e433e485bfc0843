package server

import (
	"errors"
	"net/http"

	"github.com/google/uuid"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// A submission turns a client's request into the runner's. Nothing is stored until
// all of it has been understood and allowed.
type submission struct {
	*call
	req      *runRequest
	thread   *thread
	exists   bool
	settings settings
	last     settings     // of the run that is resumed
	edit     state.Update // to make before the resume
	request  runner.Request
}

// submit starts a run on the call's thread, or on a new one if it has none. A
// temporary thread is kept out of searches.
func submit(c *call, req *runRequest, temporary bool) (*thread, runner.Run, error) {
	s := &submission{call: c, req: req}
	for _, step := range []func() error{req.check, s.findThread, s.prepare} {
		if err := step(); err != nil {
			return nil, runner.Run{}, err
		}
	}
	if err := s.ensureThread(temporary); err != nil {
		return nil, runner.Run{}, err
	}
	for _, step := range []func() error{s.rollBack, s.applyUpdate} {
		if err := step(); err != nil {
			return nil, runner.Run{}, err
		}
	}
	run, err := c.runner.Submit(c.ctx, c.threadID, s.request)
	return s.thread, run, err
}

func (s *submission) findThread() error {
	a, err := s.needAssistant(s.req.Assistant)
	if err != nil {
		return err
	}
	s.thread = &thread{host: s.Handler}
	if s.threadID == "" {
		s.threadID = uuid.NewString()
	} else {
		found, err := s.call.findThread()
		switch {
		case err != nil:
			return err
		case found != nil:
			s.thread, s.exists = found, true
		case s.req.IfNotExists != "create":
			return errNoThread
		}
	}
	if err := s.thread.checkGraph(a); err != nil {
		return err
	}
	s.thread.ID, s.thread.Graph, s.thread.assistant = s.threadID, a.graph.Name(), a
	return nil
}

func (s *submission) ensureThread(temporary bool) error {
	if s.exists {
		return nil
	}
	labels := map[string]string{}
	if temporary {
		labels[temporaryLabel] = "true"
	}
	_, err := s.makeThread(s.thread.Graph, labels)
	if errors.Is(err, checkpoint.ErrExists) { // another request came first, perhaps another user's
		_, err = s.needThread()
	}
	return err
}

func (s *submission) need(right Right, name string) error {
	return s.allow(Action{Right: right, Graph: s.thread.Graph, Name: name})
}

func (s *submission) prepare() (err error) {
	s.request = runner.Request{Graph: s.thread.Graph, By: s.user.ID, IfBusy: s.req.policy()}
	s.settings, err = s.req.settings(s.user)
	if err != nil {
		return err
	}
	s.request.From, err = s.thread.forkPoint(s.ctx, s.req.origin)
	if err != nil {
		return err
	}
	if s.req.resumes() {
		err = s.prepareResume()
	} else {
		err = s.prepareInput()
	}
	if err != nil {
		return err
	}
	s.request.Limits, err = s.thread.assistant.limits(s.req, &s.settings, s.last)
	if err != nil {
		return err
	}
	s.request.Settings, err = s.settings.encode()
	return err
}

func (s *submission) prepareInput() (err error) {
	if err := s.need(Chat, ""); err != nil {
		return err
	}
	s.request.Input, err = sieveFor(s.call, s.thread, s.request.From).update(s.req.Input)
	if err != nil || s.thread.Status != checkpoint.Paused {
		return err
	}
	// To clients a thread that waits for a person is not busy, and input drops its questions.
	summary, err := s.thread.summary(s.ctx)
	if err != nil {
		return err
	}
	busy, err := s.runner.Busy(s.ctx, s.threadID)
	if statusOf(summary, busy) == threadInterrupted {
		s.request.IfBusy = runner.Interrupt
	}
	return err
}

// rollBack carries out that strategy. A resume goes on with the thread's run, and so
// leaves it be.
func (s *submission) rollBack() (err error) {
	if s.req.Strategy != strategyRollback || s.request.Resume && s.request.From == 0 {
		return nil
	}
	if err := s.thread.rollBackAll(s.ctx, s.user.ID); err != nil {
		return err
	}
	gone := s.thread.gaps.hideCheckpoint(s.request.From)
	switch {
	case gone && s.request.Resume:
		return refuse(http.StatusConflict, "the checkpoint has gone with the run that was rolled back")
	case s.request.Resume:
		return nil
	case gone:
		s.request.From = 0
	}
	// A message that looked like an echo may have gone with the run, and is then new.
	s.request.Input, err = sieveFor(s.call, s.thread, s.request.From).update(s.req.Input)
	return err
}
