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
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// A service keeps nothing but its store, so a restart loses nothing.
type service struct {
	store          checkpoint.Store
	chats, refunds *graph.Graph
	token          string // the manager's
}

func newService(store checkpoint.Store, orders map[string]order, pay payFunc, token string) (*service, error) {
	refunds, err := refundGraph(pay, graph.WithCheckpointer(store))
	if err != nil {
		return nil, err
	}
	chats, err := desk{orders, refunds}.graph(graph.WithCheckpointer(store))
	if err != nil {
		return nil, err
	}
	return &service{store, chats, refunds, token}, nil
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
	// A client that hangs up must not cut a payment off.
	ctx, who := context.WithoutCancel(r.Context()), r.PathValue("customer")
	thread := s.chats.Thread("chat/" + who).With(graph.WithAbandon())
	out, err := thread.Invoke(ctx, state.Update{customer.Write(who), transcript.Write([]string{message.Text})})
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
	open := []approval{}
	err := s.eachOpenRefund(r.Context(), func(thread *graph.Thread, summary graph.Summary) error {
		for _, request := range hitl.Requests(summary.Interrupts) {
			open = append(open, approval{strings.TrimPrefix(thread.ID(), refundPrefix), request})
		}
		return nil
	})
	return open, err
}

// decide takes a [hitl.Decision], which the thread checks.
func (s *service) decide(r *http.Request) (any, error) {
	answer := graph.Answer{ID: r.PathValue("id"), Question: hitl.ApprovalQuestion, By: "manager"}
	if err := decode(r, &answer.Value); err != nil {
		return nil, err
	}
	out, err := s.refunds.Thread(refundPrefix+r.PathValue("order")).Resume(context.WithoutCancel(r.Context()), answer)
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		if refusal := paused.Interrupts[0].Refusal; refusal != "" {
			return nil, fmt.Errorf("%w: %s", graph.ErrBadAnswer, refusal)
		}
		return map[string]string{"outcome": "the payment was cut off, and needs a new decision"}, nil
	}
	if err != nil {
		return nil, err
	}
	return map[string]string{"outcome": outcome.Get(out)}, nil
}

func (s *service) audit(r *http.Request) (any, error) {
	entries, err := hitl.Audit(r.Context(), graph.Stored(s.store, refundPrefix+r.PathValue("order")))
	return append([]hitl.AuditEntry{}, entries...), err
}

// sweep resumes the refunds that a crash has cut off, or whose deadline has passed.
func (s *service) sweep(ctx context.Context) error {
	return s.eachOpenRefund(ctx, func(thread *graph.Thread, summary graph.Summary) error {
		if len(summary.Interrupts) > 0 && time.Now().Before(summary.Interrupts[0].Deadline) {
			return nil
		}
		if _, err := thread.Resume(ctx); !isPause(err) && !errors.Is(err, checkpoint.ErrBusy) {
			return err
		}
		return nil
	})
}

func (s *service) eachOpenRefund(ctx context.Context, visit func(*graph.Thread, graph.Summary) error) error {
	var errs []error
	for _, status := range []checkpoint.Status{checkpoint.Paused, checkpoint.Running, checkpoint.Stopped, checkpoint.Failed} {
		found, err := s.store.List(ctx, checkpoint.Query{Prefix: refundPrefix, Status: status})
		errs = append(errs, err)
		for _, info := range found {
			thread := s.refunds.Thread(info.ID)
			summary, err := thread.Summary(ctx)
			if err == nil {
				err = visit(thread, summary)
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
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
	case errors.Is(err, checkpoint.ErrBusy), errors.Is(err, graph.ErrAnswered), errors.Is(err, graph.ErrExpired):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}
