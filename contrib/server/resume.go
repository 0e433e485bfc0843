package server

import (
	"errors"
	"slices"

	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/runner"
)

func (s *submission) prepareResume() error {
	s.request.Resume = true
	summary, err := s.thread.summary(s.ctx)
	switch {
	case err != nil:
		return err
	case s.req.answers() && (s.request.From != 0 || summary.Checkpoint == 0):
		return wire.ErrNotPending
	case summary.Checkpoint == 0 || s.request.From == graph.Origin:
		return invalid("input is needed, since there is no run to go on with")
	}
	if err := s.inherit(); err != nil {
		return err
	}
	if s.passesBreakpoint(summary) {
		if err := s.need(Approve, ""); err != nil {
			return err
		}
	} else if !s.req.answers() {
		if err := s.need(Chat, ""); err != nil {
			return err
		}
	}
	if s.req.answers() {
		return s.prepareAnswers(summary)
	}
	return allowReplay(s.call, s.thread, s.request.From)
}

// inherit keeps the run's caller, so that an approver's identity and memory never
// stand in for the customer's. Callers themselves may send a new config and context.
func (s *submission) inherit() error {
	runs, err := s.runner.Runs(s.ctx, s.threadID, 0, maxUnfinished)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(runs, func(run runner.Run) bool { return !run.Started.IsZero() })
	if at < 0 {
		return nil
	}
	s.last = settingsOf(runs[at].Settings)
	s.settings.Host = runs[at].Settings
	if s.last.User.ID != s.user.ID {
		s.settings.Caller = s.last.Caller
	}
	if s.settings.Configurable == nil {
		s.settings.Configurable = s.last.Configurable
	}
	if s.settings.Context == nil {
		s.settings.Context = s.last.Context
	}
	return nil
}

// passesBreakpoint reports whether the resume may go past a breakpoint that the client
// did not set. One with no answers always may if the graph has any, since the thread
// could reach it between this check and the resume.
func (s *submission) passesBreakpoint(summary graph.Summary) bool {
	own := hasBreakpoints(&s.thread.assistant.topology)
	if own && !s.req.answers() {
		return true
	}
	return slices.ContainsFunc(summary.Breakpoints, func(b graph.Breakpoint) bool {
		clients := s.last.PauseBefore
		if b.After {
			clients = s.last.PauseAfter
		}
		return own || len(b.Path) > 0 || !slices.Contains(clients, b.Node)
	})
}

func (s *submission) prepareAnswers(summary graph.Summary) error {
	pending := wire.Interrupts(summary.Interrupts)
	answers, err := wire.MatchByID(pending, s.req.byID)
	if s.req.byID == nil {
		answers, err = wire.Match(pending, s.req.Command.Resume)
	}
	if errors.Is(err, wire.ErrNotPending) {
		return err
	}
	if err != nil {
		return invalid("%v", err)
	}
	for _, answer := range answers {
		if err := s.allowAnswer(answer.Interrupt); err != nil {
			return err
		}
		split, err := answer.Split(s.user.ID)
		if err != nil {
			return invalid("%v", err)
		}
		s.request.Answers = append(s.request.Answers, split...)
		s.settings.Answered = append(s.settings.Answered, answer.ID)
	}
	return nil
}

func (s *submission) allowAnswer(in wire.Interrupt) error {
	if !in.IsApproval() {
		return s.need(Answer, in.Asked[0].Question)
	}
	for _, request := range hitl.Requests(in.Asked) {
		if err := s.need(Approve, request.Call.Name); err != nil {
			return err
		}
	}
	return nil
}

// allowReplay guards going back into the middle of a run. What follows that point runs
// again with what had been decided before it, so a decision that somebody else made,
// such as to pay a refund, would be used twice.
func allowReplay(c *call, t *thread, from int64) error {
	if from <= 0 {
		return nil
	}
	tree := t.tree(c.ctx)
	entry, err := tree.at(from)
	if err != nil || entry.Kind == kindInput || len(entry.Next) == 0 {
		return err
	}
	replies, err := tree.thread.Replies(c.ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(replies, func(r graph.Reply) bool { return r.Run == entry.Run && r.By != c.user.ID }) {
		return c.allow(Action{Right: Approve, Graph: t.Graph})
	}
	return nil
}
