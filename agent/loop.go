package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// A loop is one call of Run. It is rebuilt from its records each time that the
// node runs, so all that steers it is either recorded or computed from records.
type loop struct {
	Agent
	records
	format  format
	tools   []*Tool // on offer
	state   state.Snapshot
	history []Message // as given, and then result.Messages
	merged  int       // how many of result.Messages history holds
	size    int       // see [messageSize] and [standingSize]
	slack   int       // by how much size is known to exceed the count of tokens
	result  Result

	number   int  // of the current turn, from 1
	strikes  int  // replies in a row that were sent back
	proposed bool // a reply's calls have gone to the gate
	ran      bool // one of them has succeeded

	overCap *budget.ExhaustedError // what refused a call of the last round, if anything did
}

func (a Agent) run(ctx context.Context, key string, s state.Snapshot, history []Message, f format) (Result, error) {
	tools, err := a.offered()
	if err != nil {
		return Result{}, misuse(err)
	}
	a.MaxTurns = cmp.Or(a.MaxTurns, defaultMaxTurns)
	for _, n := range graph.Settings[turnLimit](ctx) {
		if a.MaxTurns = int(n); n < 1 {
			return Result{}, misuse(fmt.Errorf("WithTurnLimit needs 1 or more, not %d", n))
		}
	}
	l := &loop{Agent: a, format: f, tools: tools, state: s, history: slices.Clip(history), size: standingSize(a.System, tools)}
	if l.records, err = openRecords(ctx, key); err != nil {
		return Result{}, err
	}
	for i := range history {
		l.size += messageSize(&history[i])
	}
	// After another agent's answer, providers need something to reply to.
	if n := len(history); n > 0 && history[n-1].Role == RoleAssistant && len(history[n-1].Calls) == 0 {
		l.add(UserMessage("It is your turn. Go on from here."))
	}
	for done := false; !done && err == nil; {
		done, err = l.step(ctx)
	}
	return l.result, err
}

// step takes one turn: a reply, and what follows from it.
func (l *loop) step(ctx context.Context) (done bool, err error) {
	l.number++
	t, err := l.turn(ctx)
	if err != nil {
		return false, err
	}
	if l.learn(t); t.Objection != "" {
		l.strikes++
		l.add(t.Message, objectionTo(t.Message, t.Objection))
		return false, nil
	}
	if l.strikes = 0; len(t.Message.Calls) == 0 {
		l.add(t.Message)
		l.result.Text = t.Message.Text
		return true, nil
	}
	calls, err := l.gate().Run(ctx, l.turnKey(l.number), proposals(t.Message)...)
	if err != nil {
		return false, err
	}
	answers, err := l.take(calls)
	if err != nil {
		return false, err
	}
	l.add(t.Message, ToolMessage(answers...))
	l.proposed, l.overCap = true, nil
	for _, c := range calls {
		l.overCap = cmp.Or(l.overCap, c.Exhausted)
	}
	if l.MustRun && !l.ran {
		return false, rejection(calls)
	}
	return len(l.result.Final) > 0, nil
}

// rejection returns an error if a person turned calls down, and let none run.
func rejection(calls []hitl.Result[string]) error {
	var err error
	for _, c := range calls {
		if c.Attempts > 0 || c.DuplicateOf != "" {
			return nil
		}
		if c.Status == hitl.Rejected && err == nil {
			err = graph.Permanent(fmt.Errorf("%w: call %q: %s", ErrRejected, c.Name, c.Error))
		}
	}
	return err
}

func (l *loop) add(messages ...Message) {
	for _, m := range messages {
		m.ID = l.id + "-" + strconv.Itoa(len(l.result.Messages)+1)
		l.result.Messages = append(l.result.Messages, m)
		l.size += messageSize(&m)
	}
}

// conversation copies the given history only once a second request needs it.
func (l *loop) conversation() []Message {
	l.history, l.merged = append(l.history, l.result.Messages[l.merged:]...), len(l.result.Messages)
	return slices.Clip(l.history)
}

// turn returns the current turn's record, and asks the model if there is none.
func (l *loop) turn(ctx context.Context) (turn, error) {
	if t, found, err := l.load(ctx, l.number); found || err != nil {
		return t, err
	}
	if l.number > l.MaxTurns {
		return turn{}, &TurnLimitError{Limit: l.MaxTurns, Messages: slices.Clip(l.result.Messages)}
	}
	need, err := l.callsNeeded(ctx)
	if err != nil {
		return turn{}, err
	}
	var t turn
	err = l.Retry.do(ctx, func(attempt int) (err error) {
		t, err = l.attempt(ctx, attempt, need)
		return err
	})
	if _, failed := errors.AsType[*ModelError](err); failed {
		err = graph.Permanent(err) // or the node's own retries would multiply ours
	}
	return t, err
}

// attempt makes one model call, and stores its cost and its reply in one step.
// A reply that ends the loop in an error is not kept, so a resume asks afresh.
func (l *loop) attempt(ctx context.Context, attempt, need int) (turn, error) {
	req := l.request(need)
	held, err := reserve(ctx, &l.Agent, l.inputBound(&req))
	if err != nil {
		return turn{}, err
	}
	defer held.unlock()
	req.MaxTokens = held.output
	req.OnToken = func(text string) error {
		graph.Emit(ctx, TokenEvent{Key: l.key, Turn: l.number, Attempt: attempt, Text: text})
		return nil
	}
	reply, err := wrapped(ctx, l.Model).Generate(ctx, req)
	used := held.used(reply, err)
	var t turn
	switch {
	case err != nil:
	case reply.Stop == StopTruncated && held.short != nil:
		err = fmt.Errorf("%w at the %d tokens that were left: %w", ErrTruncated, held.output, held.short)
	case reply.Err() != nil:
		err = graph.Permanent(reply.Err())
	default:
		reply.Message = tidy(reply.Message, l.id+"-"+strconv.Itoa(l.number))
		t, err = l.assess(reply.Message, need)
		t.InputSize, t.InputTokens = l.size, reply.Usage.InputTokens
	}
	failure := held.settle(ctx, used, func(tx *graph.Tx) {
		if err == nil {
			l.entry(l.number).Put(tx, t)
		}
	})
	if err = cmp.Or(failure, err); err == nil {
		graph.Emit(ctx, ReplyEvent{Key: l.key, Turn: l.number, Reply: reply, Objection: t.Objection})
	}
	return t, err
}

func (l *loop) request(need int) Request {
	req := Request{System: l.System, Messages: l.conversation(), Settings: l.Settings, Ongoing: l.ongoing}
	for _, t := range l.tools {
		req.Tools = append(req.Tools, t.spec)
	}
	if need == 0 {
		req.OutputSchema = l.format.schema
		req.AnswerNow = l.strikes > 0 && l.format.missedIn(req.Messages)
		return req
	}
	req.ForceTool = l.ForceTool
	if need > 1 || l.ForceTool == "" {
		if req.System != "" {
			req.System += "\n\n"
		}
		req.System += fmt.Sprintf("Make at least %s in your next reply.", l.wanted(need))
	}
	return req
}
