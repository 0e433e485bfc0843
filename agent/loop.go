package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// A job is what one run of the loop is asked to do.
type job struct {
	key     string
	state   state.Snapshot // as tools see it, so with the writes of finished turns
	history []Message      // read-only
	format  format
	// channel, if set, is where the turns are shown before the node has returned.
	channel *state.Channel[[]Message]
	// summarizing marks the writing of a summary, which is no part of a conversation.
	summarizing bool
}

// A loop is one attempt at a job. It takes a turn at a time: a reply, which it
// replays from its record or else asks for, and what follows from that reply.
type loop struct {
	Agent // with its defaults filled in
	job
	records
	*progress
	task     graph.Task
	tools    []*Tool    // on offer
	within   *callScope // the innermost tool call around it, if any
	digester *digester  // of the latest prompt
}

// progress is what the finished turns come to. All of it follows from the history
// and the records, so it can be kept between attempts or computed again.
type progress struct {
	given        []Message // the history that it started from
	conversation conversation
	result       Result

	turns    int
	strikes  int        // replies in a row that were sent back
	counted  inputCount // of the latest request
	proposed bool       // a reply's calls have gone to the gate
	ran      bool       // one of them has succeeded

	overCap *budget.ExhaustedError // what refused a call of the last turn, if anything did
}

func (a Agent) run(ctx context.Context, j job) (Result, error) {
	l, err := a.start(ctx, j)
	if err != nil {
		return Result{}, markStall(ctx, err)
	}
	// The memo is empty while the loop runs, so a panic leaves no half-taken turn in it.
	memo := graph.Memo[*progress](ctx, "agent/"+l.id)
	l.resume(*memo)
	*memo = nil

	err = l.takeTurnsWrapped(ctx)
	if err == nil || errors.Is(err, ErrRejected) {
		return l.result, err
	}
	*memo = l.progress
	if l.channel != nil {
		return Result{}, markStall(ctx, err)
	}
	return l.result.clone(), markStall(ctx, err)
}

func (a Agent) start(ctx context.Context, j job) (*loop, error) {
	l := &loop{Agent: a, job: j}
	var err error
	l.tools, err = a.offered()
	if err != nil {
		return nil, misuse(err)
	}
	l.MaxTurns, err = a.turnLimit(ctx)
	if err != nil {
		return nil, misuse(err)
	}
	l.task, _ = graph.Current(ctx)
	l.within = enclosingCall(ctx)
	l.digester = newDigester(l.task.Thread)
	l.records, err = openRecords(ctx, l.task, j.key)
	if err != nil {
		return nil, err
	}
	l.Name = cmp.Or(a.Name, l.task.Node)
	l.MaxResult = cmp.Or(a.MaxResult, defaultMaxResult)
	l.format.failure = cmp.Or(j.format.failure, ErrBadOutput)
	if l.nested {
		l.channel = nil // what a tool does with its update is the tool's business
	}
	return l, l.checkCaps(ctx)
}

// checkCaps reports a misspelt cap before the model is paid to call its tool.
func (l *loop) checkCaps(ctx context.Context) error {
	if len(l.Tools) == 0 {
		return nil
	}
	usage, err := budget.Read(ctx)
	if err != nil {
		return err
	}
	return usage.CheckTools(namesOf(l.Tools)...)
}

// resume goes on from an earlier attempt's progress, unless the history has been
// edited since. With none, the turns are replayed.
func (l *loop) resume(earlier *progress) {
	if earlier == nil || !reflect.DeepEqual(earlier.given, l.history) {
		l.progress = &progress{given: l.history, conversation: openConversation(l.withoutOwn(l.history), l.Name)}
		return
	}
	l.progress = earlier
	l.state = applyVisible(l.state, l.result.Update)
}

// withoutOwn takes the loop's own turns out of history. They are there if someone
// has read the state during a pause, and written it back.
func (l *loop) withoutOwn(history []Message) []Message {
	own := func(m Message) bool { return strings.HasPrefix(m.ID, l.id) }
	for _, m := range slices.Backward(history) {
		if own(m) {
			return slices.DeleteFunc(slices.Clone(history), own)
		}
		if m.Role != RoleUser {
			break
		}
	}
	return history
}

func (l *loop) takeTurns(ctx context.Context) error {
	for {
		t, err := l.nextTurn(ctx)
		if err != nil {
			return err
		}
		switch {
		case t.Objection != "":
			l.finish(t, l.objectionTo(t))
			l.strikes++
		case len(t.Message.Calls) == 0:
			l.result.Messages = append(l.result.Messages, t.Message)
			l.result.Text = t.Message.Text
			return nil
		default:
			err := l.act(ctx, t)
			if err != nil || len(l.result.Final) > 0 {
				return err
			}
		}
	}
}

// nextTurn returns the record of the coming turn, and asks the model if there is none.
func (l *loop) nextTurn(ctx context.Context) (turn, error) {
	t, found, err := l.load(ctx)
	if found || err != nil {
		return t, err
	}
	if l.turns >= l.MaxTurns {
		return turn{}, &TurnLimitError{Limit: l.MaxTurns, Messages: cloneMessages(l.result.Messages)}
	}
	if stoppable(ctx) {
		if err := graph.Halted(ctx); err != nil {
			return turn{}, err
		}
	}
	return l.ask(ctx)
}

func (l *loop) load(ctx context.Context) (t turn, found bool, err error) {
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		t, found = l.turnEntry(l.turns + 1).Get(tx)
		if found && t.Message.Stamp == nil { // format 1 recorded the bare message
			t.Message = l.sign(t.Message, 1)
			l.save(tx, t)
		}
		return nil
	})
	return t, found, err
}

// save records the coming turn.
func (l *loop) save(tx *graph.Tx, t turn) {
	l.turnEntry(l.turns+1).Put(tx, t)
	l.draftReply(tx, t)
}

// sign makes m the coming turn's nth message: 1 is the reply, and 2 its answer.
func (l *loop) sign(m Message, nth int) Message {
	m.ID = l.messageID(len(l.result.Messages) + nth)
	m.Author = l.Name
	m.Time = now()
	m.Stamp = &Stamp{}
	if nth > 1 {
		m.Stamp.After = l.messageID(len(l.result.Messages) + nth - 1)
	}
	return m
}

// source names a message of the coming turn.
func (l *loop) source(ctx context.Context, messageID string) Source {
	source := Source{MessageID: messageID, Author: l.Name, Key: l.key, Turn: l.turns + 1}
	if scope := enclosingCall(ctx); scope != nil {
		source.CallID, source.CallKey = scope.call.ID, scope.call.Key
	}
	return source
}

// act runs the calls of the coming turn, and finishes it.
func (l *loop) act(ctx context.Context, t turn) error {
	r := newRound(l, t)
	calls, err := r.gate().Run(ctx, l.turnKey(l.turns+1), proposals(t.Message)...)
	if err != nil {
		return err
	}
	o, err := r.conclude(ctx, calls)
	if err != nil {
		return err
	}
	l.finish(t, o.answer)
	l.state = applyVisible(l.state, o.update)
	l.result.Update = append(l.result.Update, o.update...)
	l.result.Calls = append(l.result.Calls, calls...)
	l.result.Final = o.final
	l.strikes = 0
	l.proposed = true
	l.ran = l.ran || o.succeeded
	l.overCap = nil
	for _, c := range calls {
		l.overCap = cmp.Or(l.overCap, c.Exhausted)
	}
	if l.MustRun && !l.ran {
		return rejection(calls)
	}
	return nil
}

// finish adds the coming turn's reply, and the message that answers it.
func (l *loop) finish(t turn, answer Message) {
	l.turns++
	l.counted = t.inputCount
	l.result.Messages = append(l.result.Messages, t.Message, answer)
	l.conversation.add(t.Message, answer)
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

// clone returns a copy that the caller may change while the loop keeps r.
func (r Result) clone() Result {
	r.Messages = cloneMessages(r.Messages)
	r.Calls = slices.Clone(r.Calls)
	r.Update = slices.Clone(r.Update)
	return r
}

// A stall is an error of a loop that the model is not to blame for, such as a
// provider's outage or an empty budget. A tool that returns one stops the run, where
// any other error would go back to the model that called the tool.
type stall struct{ error }

func (s stall) Unwrap() error { return s.error }

func markStall(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, graph.ErrWaiting) || gaveUp(err) {
		return err
	}
	return stall{err}
}

// gaveUp reports whether err says that a model could not do its task.
func gaveUp(err error) bool {
	if errors.As(err, new(stall)) || errors.Is(err, budget.ErrExhausted) {
		return false
	}
	failures := []error{ErrTurnLimit, ErrTooFewCalls, ErrBadOutput, ErrNoVerdict, ErrRejected, ErrRefused, ErrTruncated, ErrContextOverflow}
	return slices.ContainsFunc(failures, func(failure error) bool { return errors.Is(err, failure) })
}
