package server

import (
	"errors"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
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
	if err := s.inherit(summary); err != nil {
		return err
	}
	if err := s.allowGoingOn(summary); err != nil {
		return err
	}
	if s.req.answers() {
		if err := s.prepareAnswers(summary); err != nil {
			return err
		}
	}
	return s.prepareUpdate()
}

// allowGoingOn checks the rights that a resume needs, other than those to answer.
func (s *submission) allowGoingOn(summary graph.Summary) error {
	if s.passesBreakpoint(summary) {
		return s.need(Approve, "")
	}
	if s.req.answers() {
		return nil
	}
	if err := s.need(Chat, ""); err != nil {
		return err
	}
	if s.request.From != 0 {
		return allowReplay(s.call, s.thread, s.request.From)
	}
	if summary.Status == checkpoint.Running {
		// The run may stop at a breakpoint before the runner has this request.
		return s.need(Approve, "")
	}
	s.request.IfAt = s.thread.gaps.latestStored(summary.Checkpoint)
	if s.request.IfAt != summary.Checkpoint { // a rollback has forked from there
		return allowReplay(s.call, s.thread, summary.Checkpoint)
	}
	return nil
}

// prepareUpdate checks a command's update, which is an edit of the state.
func (s *submission) prepareUpdate() error {
	if len(s.req.Command.Update) == 0 {
		return nil
	}
	if err := s.need(EditState, ""); err != nil {
		return err
	}
	filter := sieveFor(s.call, s.thread, s.request.From)
	for _, sent := range s.req.Command.Update {
		update, err := filter.update(sent)
		if err != nil {
			return err
		}
		s.edit = append(s.edit, update...)
	}
	if err := checkEdit(s.call, s.thread, "", s.request.From); err != nil {
		return err
	}
	// The edit would outlast an answer that was refused, and be made again with the next.
	return s.thread.open().CheckAnswers(s.ctx, s.request.Answers...)
}

func (s *submission) applyUpdate() error {
	if len(s.edit) == 0 {
		return nil
	}
	if err := applyEdit(s.call, s.thread, "", s.request.From, s.edit); err != nil {
		return err
	}
	edited, err := s.thread.open().Summary(s.ctx)
	s.request.From, s.request.IfAt = 0, edited.Checkpoint
	return err
}

// passesBreakpoint reports whether the resume may go past a breakpoint that the client
// did not set. One with no answers always may if the graph has any, since after a fork or
// an edit the summary does not show the one that the thread stands at.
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
