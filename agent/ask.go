package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
)

// An asking is the work of getting one turn's reply from the model. It changes
// nothing of the loop's: what it has learnt is in the turn that it returns.
type asking struct {
	*loop
	view     conversation // the loop's, with any cut that this turn makes
	need     int          // how many valid calls the reply must hold
	attempts int
}

// A prompt is a request that is ready to send, with what is to be recorded of it.
type prompt struct {
	request  Request
	weight   int      // see [Stamp.Size]
	withheld []string // see [turn]
	log      *promptLog
}

// ask gets the coming turn's reply, and records it. If the model cannot take the
// request, it is asked again with less.
func (l *loop) ask(ctx context.Context) (turn, error) {
	need, err := l.callsNeeded(ctx)
	if err != nil {
		return turn{}, err
	}
	a := &asking{loop: l, view: l.conversation, need: need}
	if err := a.fitWindow(ctx); err != nil {
		return turn{}, err
	}
	for {
		t, failure := a.send(ctx)
		if failure == nil {
			return t, nil
		}
		lightened, err := a.lighten(ctx, failure)
		if err != nil {
			return turn{}, err
		}
		if !lightened {
			return turn{}, failure
		}
	}
}

// lighten takes from the request what got it refused, if that can be done.
func (a *asking) lighten(ctx context.Context, failure error) (bool, error) {
	if overflow, ok := errors.AsType[*OverflowError](failure); ok {
		return a.relieve(ctx, int64(overflow.Tokens), int64(overflow.Limit))
	}
	if errors.Is(failure, ErrContextOverflow) {
		return a.relieve(ctx, 0, 0)
	}
	// What a run could not afford stays when it is abandoned, and must not fail every later run.
	if e, ok := errors.AsType[*budget.ExhaustedError](failure); ok {
		if e.Wanted <= e.Cap || errors.Is(failure, ErrTruncated) || a.conversation.unanswered() == nil {
			return false, nil
		}
		return a.relieve(ctx, e.Wanted, e.Cap)
	}
	if refused, ok := errors.AsType[*FileError](failure); ok {
		return a.view.hideEarlierFiles(refused.MediaType), nil
	}
	// A provider need not say what it dislikes.
	refusal, _ := errors.AsType[*ModelError](failure)
	rejected := refusal != nil && slices.Contains([]int{400, 413, 415, 422}, refusal.Status)
	if rejected && a.view.hideEarlierFiles("") {
		return true, nil
	}
	if (rejected || errors.Is(failure, ErrRefused)) && a.view.refused == nil {
		a.view.refused = a.conversation.unanswered()
		return a.view.refused != nil, nil
	}
	return false, nil
}

// send makes the request, as often as the RetryPolicy allows.
func (a *asking) send(ctx context.Context) (turn, error) {
	p, err := a.prompt(ctx)
	if err != nil {
		return turn{}, err
	}
	var t turn
	err = a.Retry.do(ctx, func(int) (err error) {
		t, err = a.attempt(ctx, p)
		return err
	})
	if errors.As(err, new(*ModelError)) {
		err = graph.Permanent(err) // or the node's own retries would multiply ours
	}
	return t, err
}

func (a *asking) request() Request {
	req := Request{
		System:    a.System,
		Messages:  a.view.shown(a.MaxResult),
		Tools:     specsOf(a.tools),
		MaxTokens: a.MaxTokens,
		Settings:  a.Settings,
		Ongoing:   a.channel != nil,
	}
	if a.need == 0 {
		req.OutputSchema = a.format.schema
		req.AnswerNow = a.strikes > 0 && a.format.missedIn(req.Messages)
		return req
	}
	req.ForceTool = a.ForceTool
	if a.need > 1 || a.ForceTool == "" {
		demand := fmt.Sprintf("Make at least %s in your next reply.", a.wanted(a.need))
		req.System = strings.TrimLeft(req.System+"\n\n"+demand, "\n")
	}
	return req
}

// prompt returns the request as BeforeModel wants it.
func (a *asking) prompt(ctx context.Context) (*prompt, error) {
	plain := a.request()
	p := &prompt{request: plain, weight: requestWeight(&plain)}
	if a.BeforeModel != nil {
		p.request = cloneRequest(plain)
		if err := a.BeforeModel(graph.Scope(ctx, a.turnKey(a.turns+1)), a.state, &p.request); err != nil {
			return nil, fmt.Errorf("BeforeModel: %w", err)
		}
		for _, offered := range plain.Tools {
			if !slices.ContainsFunc(p.request.Tools, func(t ToolSpec) bool { return t.Name == offered.Name }) {
				p.withheld = append(p.withheld, offered.Name)
			}
		}
	}
	var err error
	p.log, err = a.logPrompt(ctx, &p.request, plain.Messages)
	return p, err
}

// attempt makes one model call, and stores its cost and its reply in one step.
// A reply that ends the loop in an error is only logged, so a resume asks afresh.
func (a *asking) attempt(ctx context.Context, p *prompt) (turn, error) {
	req := p.request
	bound := a.inputBound(&req)
	held, err := reserve(ctx, &Agent{Model: a.Model, Price: a.Price, Settings: req.Settings, MaxTokens: req.MaxTokens}, bound)
	if err != nil {
		return turn{}, err
	}
	defer held.unlock()
	req.MaxTokens = held.output

	a.attempts++
	logged := Turn{Source: a.source(ctx, a.messageID(len(a.result.Messages)+1)), Summary: a.summarizing, Started: now()}
	logged.Attempt = a.attempts
	if !a.summarizing {
		stream(ctx, logged.Source, &req)
	}
	reply, failure := generate(ctx, a.Model, req)
	used := held.used(reply, failure)
	logged.Charged = a.Price.amounts(used)
	reply.Message = a.stamp(reply, p, logged.Charged[budget.Cost])

	t := turn{Message: reply.Message, Withheld: p.withheld, inputCount: inputCount{bound.size, reply.Usage.InputTokens}}
	if failure == nil {
		failure = a.unfinished(reply, held)
	}
	if failure == nil {
		t.Objection, failure = a.assess(t, a.need)
	}
	logged.end(reply, t.Objection, failure)
	err = held.settle(ctx, used, func(tx *graph.Tx) {
		p.log.put(tx, logged, req.MaxTokens)
		if failure == nil {
			a.save(tx, t)
		}
	})
	if err != nil {
		return turn{}, err
	}
	if failure != nil {
		return turn{}, failure
	}
	a.announce(ctx, logged.Source, reply, t)
	return t, nil
}

// stamp returns the reply's message as it goes in the conversation.
func (a *asking) stamp(reply Reply, p *prompt, cost int64) Message {
	m := a.sign(tidy(reply.Message, a.messageID(a.turns+1)), 1)
	m.Stamp = &Stamp{After: a.view.lastID(), Usage: reply.Usage, Cost: cost, Size: p.weight, Refused: a.view.refused, Prompt: p.log.ref}
	if a.view.cut != a.conversation.cut {
		m.Stamp.Cut = new(a.view.cut)
	}
	return m
}

// unfinished returns an error for a reply that must not be acted on.
func (a *asking) unfinished(reply Reply, held *reservation) error {
	switch {
	case reply.Stop == StopTruncated && held.short != nil:
		return fmt.Errorf("%w at the %d tokens that were left: %w", ErrTruncated, held.output, held.short)
	case reply.Stop == StopTruncated && a.summarizing: // most of a summary is better than none
		return nil
	}
	return graph.Permanent(reply.Err())
}

func (a *asking) announce(ctx context.Context, source Source, reply Reply, t turn) {
	if a.summarizing {
		return
	}
	reply.Message = cloneMessages([]Message{t.Message})[0]
	graph.Emit(ctx, ReplyEvent{source, reply, t.Objection})
	if t.Objection != "" {
		objection := a.objectionTo(t)
		graph.Emit(ctx, MessageEvent{a.source(ctx, objection.ID), objection})
	}
}
