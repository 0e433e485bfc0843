package main

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// A service keeps nothing but its store, so a restart loses nothing.
type service struct {
	runs  *runner.Runner
	token string // the manager's
}

// newService starts the runner, which goes on with whatever the last process left.
func newService(store checkpoint.Store, orders map[string]order, pay payFunc, token string) (*service, error) {
	refunds, err := refundGraph(pay)
	if err != nil {
		return nil, err
	}
	chats, err := desk{orders}.graph()
	if err != nil {
		return nil, err
	}
	// A chat waits for its refund, so chats must leave room for refunds to run.
	runs, err := runner.Start(store, []*graph.Graph{chats, refunds}, runner.WithConcurrency(100), runner.WithGraphConcurrency("chat", 50))
	if err != nil {
		return nil, err
	}
	return &service{runs, token}, nil
}

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /chat/{customer}", endpoint(s.chat))
	mux.Handle("GET /approvals", s.manager(s.approvals))
	mux.Handle("POST /approvals/{order}/{id}", s.manager(s.decide))
	mux.Handle("GET /audit/{order}", s.manager(s.audit))
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, 64<<10))
}

func (s *service) chat(r *http.Request) (any, error) {
	var message struct {
		Text string `json:"text"`
	}
	if err := decode(r, &message); err != nil {
		return nil, err
	}
	// The run goes on if the client hangs up, so no payment is cut off.
	who := r.PathValue("customer")
	input := state.Update{customer.Write(who), transcript.Write([]string{message.Text})}
	run, err := s.runs.Submit(r.Context(), "chat/"+who, runner.Request{Graph: "chat", Input: input})
	if err != nil {
		return nil, err
	}
	_, out, err := result(r.Context(), s.runs, run)
	if err != nil {
		return nil, err
	}
	lines := transcript.Get(out)
	return map[string]string{"reply": lines[len(lines)-1]}, nil
}

type approval struct {
	Order string `json:"order"`
	hitl.Request
}

func (s *service) approvals(r *http.Request) (any, error) {
	paused, err := s.runs.Store().List(r.Context(), checkpoint.Query{Prefix: refundPrefix, Status: checkpoint.Paused})
	if err != nil {
		return nil, err
	}
	open := []approval{}
	for _, thread := range paused {
		summary, err := graph.Stored(s.runs.Store(), thread.ID).Summary(r.Context())
		if err != nil {
			return nil, err
		}
		for _, request := range hitl.Requests(summary.Interrupts) {
			open = append(open, approval{strings.TrimPrefix(thread.ID, refundPrefix), request})
		}
	}
	return open, nil
}

// decide takes a [hitl.Decision], which the thread checks.
func (s *service) decide(r *http.Request) (any, error) {
	answer := graph.Answer{ID: r.PathValue("id"), Question: hitl.ApprovalQuestion, By: "manager"}
	if err := decode(r, &answer.Value); err != nil {
		return nil, err
	}
	resume := runner.Request{Graph: "refund", Resume: true, Answers: []graph.Answer{answer}}
	run, err := s.runs.Submit(r.Context(), refundPrefix+r.PathValue("order"), resume)
	if err != nil {
		return nil, err
	}
	run, out, err := result(r.Context(), s.runs, run)
	if err != nil {
		return nil, err
	}
	if run.Status == runner.Paused {
		if refusal := run.Interrupts[0].Refusal; refusal != "" {
			return nil, fmt.Errorf("%w: %s", graph.ErrBadAnswer, refusal)
		}
		return map[string]string{"outcome": "the payment was cut off, and needs a new decision"}, nil
	}
	return map[string]string{"outcome": outcome.Get(out)}, nil
}

func (s *service) audit(r *http.Request) (any, error) {
	entries, err := hitl.Audit(r.Context(), graph.Stored(s.runs.Store(), refundPrefix+r.PathValue("order")))
	return append([]hitl.AuditEntry{}, entries...), err
}

// result waits until a run is done or needs a person, and returns the state as that
// run left it. The thread's latest state may be a later run's already.
func result(ctx context.Context, runs *runner.Runner, run runner.Run) (runner.Run, state.Snapshot, error) {
	run, err := runs.Wait(ctx, run.Thread, run.ID)
	if err != nil {
		return run, state.Snapshot{}, err
	}
	if run.Status != runner.Done && run.Status != runner.Paused {
		return run, state.Snapshot{}, run.Err()
	}
	values, err := runs.Graph(run.Graph).Thread(run.Thread).StateAt(ctx, run.Checkpoint)
	return run, values, err
}

var (
	errBadRequest = errors.New("the body is not the JSON that was expected")
	errNoToken    = errors.New("send the manager's token as a bearer token")
)

func decode(r *http.Request, into any) error {
	dec := json.NewDecoder(r.Body)
	dec.DisallowUnknownFields()
	if err := dec.Decode(into); err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	return nil
}

type endpoint func(*http.Request) (any, error)

func (s *service) manager(next endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			return nil, errNoToken
		}
		return next(r)
	}
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := e(r)
	status := statusOf(err)
	if status == http.StatusInternalServerError {
		slog.Error("request failed", "path", r.URL.Path, "error", err)
		err = errors.New("internal error")
	}
	if err != nil {
		body = map[string]string{"error": err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

func statusOf(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, errNoToken):
		return http.StatusUnauthorized
	case errors.Is(err, errBadRequest), errors.Is(err, graph.ErrBadAnswer), errors.Is(err, graph.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, checkpoint.ErrNotFound), errors.Is(err, graph.ErrUnknownInterrupt):
		return http.StatusNotFound
	case errors.Is(err, runner.ErrQueueFull):
		return http.StatusTooManyRequests
	case errors.Is(err, graph.ErrAnswered), errors.Is(err, graph.ErrExpired):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}
