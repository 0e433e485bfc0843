package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// A Request asks for a run on a thread.
type Request struct {
	// Graph may be empty if the thread has one already, or the runner has only one.
	Graph string
	Input state.Update

	// Resume goes on with the thread's last run, in place of giving input: past a
	// breakpoint, or after a failure, a cancellation, an edit or a fork. It goes ahead of
	// queued input. Its Answers are stored along with it, or it is refused, and they act
	// under its Limits. One that is submitted while the thread is busy passes no
	// breakpoint, since nobody has seen it.
	Resume  bool
	Answers []graph.Answer

	// From, if set, first forks the thread from that checkpoint, or from [graph.Origin],
	// in the same commit. With Resume that regenerates what followed, and with Input it
	// replaces it.
	From int64
	By   string // who asks, for the record

	// IfAt, if set, is the checkpoint that must be the thread's latest. Submit refuses the
	// request with [graph.ErrMovedOn] if it is not. If the thread moves on after that, the
	// run fails with the same error when its turn comes, and leaves the state as it is.
	IfAt int64

	// Key makes a repeat harmless: it gets the Run of the first request with that key.
	Key    string
	IfBusy Policy
	Labels map[string]string // are merged into the thread's

	// Settings are stored in the Run, for [WithContext]. A Resume that has none keeps
	// those of the run that it goes on with, or regenerates.
	Settings json.RawMessage
	// Limits are caps, breakpoints and limits for this run: see [graph.WithSafeguard].
	Limits []graph.Option
}

// A Policy says what becomes of a request for a busy thread. To new input, a thread
// is busy if its run is working, paused or asleep, or others are queued. To a Resume, it
// is busy only if its run is working.
type Policy string

const (
	// Queue runs it after the others. Input abandons a run that has failed or was cancelled.
	Queue Policy = ""
	// Interrupt cancels the thread's run, with its timers and questions, and all that is
	// queued. The writes of finished tasks are kept.
	Interrupt Policy = "interrupt"
	// Reject refuses it with [ErrBusy].
	Reject Policy = "reject"
)

func (p Policy) check() error {
	if p != Queue && p != Interrupt && p != Reject {
		return fmt.Errorf("%w: %q is not a policy for a busy thread", graph.ErrInvalid, p)
	}
	return nil
}

// Submit stores a request, making the thread if need be, and returns its run at once.
// If it fails with an error from the store, the request may have been stored all the
// same; with a Key, it is safe to try again.
func (r *Runner) Submit(ctx context.Context, thread string, req Request) (Run, error) {
	s := &submission{r: r, thread: thread, req: req}
	return s.submit(ctx)
}

// A submission is one call of Submit.
type submission struct {
	r      *Runner
	thread string
	req    Request
	stored storedRequest
}

func (s *submission) submit(ctx context.Context) (Run, error) {
	if err := s.check(); err != nil {
		return Run{}, about(s.thread, err)
	}
	ranges := []checkpoint.Range{record.Only(ledgerKey), record.Under(record.Orders), record.Only(idempotencyKey("run", s.req.Key))}
	var repeats int64
	err := s.r.post(ctx, s.thread, ranges, s.req.IfBusy == Interrupt, func(info checkpoint.Thread, found [][]checkpoint.Record, number int64) (_ *checkpoint.Post, err error) {
		if len(found[2]) > 0 {
			repeats, err = decode[int64](found[2][0])
			return nil, err
		}
		l, orders, err := decodeQueue(found[0], found[1])
		if err != nil {
			return nil, err
		}
		if err := s.admit(info, l, orders); err != nil {
			return nil, err
		}
		return s.prepare(ctx, info, l, number)
	})
	if err != nil {
		return Run{}, err
	}
	if repeats != 0 {
		run, err := s.r.Run(ctx, s.thread, repeats)
		run.Repeated = err == nil
		return run, err
	}
	return s.stored.Run, nil
}

func (s *submission) check() error {
	req := &s.req
	if len(req.Settings) == 0 {
		req.Settings = nil
	}
	switch {
	case req.Resume && len(req.Input) > 0:
		return fmt.Errorf("%w: a request has either Input or Resume", graph.ErrInvalid)
	case len(req.Answers) > 0 && (!req.Resume || req.From != 0):
		return fmt.Errorf("%w: Answers need Resume, and a fork would drop their questions", graph.ErrInvalid)
	}
	return errors.Join(checkJSON("a request's Settings", req.Settings), req.IfBusy.check(), checkpoint.CheckLabels(req.Labels))
}

// admit applies the request's policy, and the limit on the queue.
func (s *submission) admit(info checkpoint.Thread, l ledger, orders []order) error {
	queued := slices.DeleteFunc(orders, func(o order) bool { return !o.submits() })
	busy := working(info, l)
	if s.req.Resume {
		busy = busy || slices.ContainsFunc(queued, func(o order) bool { return o.Resume })
		s.stored.KeepBreakpoints = busy || s.stored.Adopts
	} else {
		busy = busy || info.Status == checkpoint.Paused || len(queued) > 0
	}
	switch {
	case s.req.IfBusy == Reject && busy:
		return fmt.Errorf("%w: it has a run under way", ErrBusy)
	case s.req.IfBusy == Queue && !s.req.Resume && len(queued) >= s.r.queueLimit, len(queued) >= 2*s.r.queueLimit:
		return fmt.Errorf("%w: %d runs wait; try again later, or raise runner.WithQueueLimit", ErrQueueFull, len(queued))
	case s.req.Resume && (info.Status == "" || info.Status == checkpoint.New):
		return fmt.Errorf("it has no run to resume: %w", checkpoint.ErrNotFound)
	}
	return nil
}

// prepare checks the request against the graph, and returns the post that stores it.
func (s *submission) prepare(ctx context.Context, info checkpoint.Thread, l ledger, number int64) (*checkpoint.Post, error) {
	req := &s.req
	g, err := s.r.graphs.toRun(ctx, req.Graph, info)
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	run := Run{ID: number, Thread: s.thread, Graph: g.Name(), Status: Queued, Key: req.Key, By: req.By,
		Settings: slices.Clone(req.Settings), Created: now, Updated: now, Position: l.Position}
	if req.Resume && run.Settings == nil {
		run.Settings, err = s.inheritedSettings(ctx, l.Run)
		if err != nil {
			return nil, err
		}
	}
	s.stored.Run, s.stored.From, s.stored.IfAt = run, req.From, req.IfAt
	if err := errors.Join(s.encodeInput(g), s.encodeLimits(g), s.checkFork(ctx), s.checkHead(ctx)); err != nil {
		return nil, err
	}
	post := &checkpoint.Post{Create: true, Graph: run.Graph, Status: checkpoint.New, Labels: req.Labels, Records: []checkpoint.Record{
		posted(runKey(number), run),
		posted(requestKey(number), s.stored),
		posted(orderKey(number), order{Number: number, Resume: req.Resume, Interrupt: req.IfBusy == Interrupt, Answers: len(req.Answers) > 0}),
	}}
	if req.Key != "" {
		post.Records = append(post.Records, posted(idempotencyKey("run", req.Key), number))
	}
	if len(req.Answers) > 0 {
		letters, err := thread.Letters(ctx, s.r.store, s.thread, storedAnswers(req.Answers))
		post.Records = append(post.Records, letters...)
		return post, err
	}
	return post, nil
}

// inheritedSettings returns those of the run that a Resume goes on with: the latest, or the one
// that made the checkpoint which it forks from.
func (s *submission) inheritedSettings(ctx context.Context, latest Run) (json.RawMessage, error) {
	settings := latest.Settings
	for before := latest.ID; s.req.From > 0 && before > 0; {
		runs, err := s.r.Runs(ctx, s.thread, before, page)
		if err != nil || len(runs) == 0 {
			return settings, err
		}
		for _, run := range runs {
			switch {
			case run.Started.IsZero():
			case run.Checkpoint < s.req.From:
				return settings, nil
			default:
				settings = run.Settings
			}
		}
		before = runs[len(runs)-1].ID
	}
	return settings, nil
}

func (s *submission) encodeInput(g *graph.Graph) (err error) {
	if len(s.req.Input) == 0 {
		return nil
	}
	defer recoverTo(&err) // Users' types have marshalers of their own.
	writes := slices.DeleteFunc(slices.Clone(s.req.Input), func(w state.Write) bool { return w == nil })
	for _, w := range writes {
		if err := checkStorable(w); err != nil {
			return err
		}
	}
	s.stored.Input, err = json.Marshal(writes)
	if err != nil {
		return fmt.Errorf("%w: a request's Input: %w", graph.ErrUnstorable, err)
	}
	if err := checkJSON("a request's Input", s.stored.Input); err != nil {
		return err
	}
	_, err = g.ParseUpdate(s.stored.Input)
	return err
}

// checkStorable refuses a write that would marshal all the same, but come back changed.
func checkStorable(w state.Write) error {
	d, _ := channel.Target(w)
	if d == nil {
		return fmt.Errorf("%w: a request's Input takes writes, not routes", graph.ErrInvalid)
	}
	_, err := d.Encode(w)
	return err
}

func (s *submission) encodeLimits(g *graph.Graph) error {
	for _, option := range s.req.Limits {
		given, err := g.SafeguardsOf(option)
		if err != nil {
			return fmt.Errorf("a request's Limits: %w", err)
		}
		if s.stored.Limits == nil {
			s.stored.Limits = map[string]json.RawMessage{}
		}
		maps.Copy(s.stored.Limits, given)
	}
	return nil
}

func (s *submission) history() thread.History {
	return thread.History{Reader: thread.Reader{Source: s.r.store, ID: s.thread}}
}

func (s *submission) checkFork(ctx context.Context) error {
	if s.req.From == 0 || s.req.From == graph.Origin {
		return nil
	}
	_, err := s.history().At(ctx, s.req.From)
	return err
}

func (s *submission) checkHead(ctx context.Context) error {
	if s.req.IfAt == 0 {
		return nil
	}
	latest, err := s.history().At(ctx, 0)
	if err != nil {
		return err
	}
	return s.stored.checkAt(latest.ID)
}

func storedAnswers(answers []graph.Answer) []thread.Answer {
	stored := make([]thread.Answer, len(answers))
	for i, a := range answers {
		stored[i] = thread.Answer(a)
	}
	return stored
}
