package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/runner"
)

// A refusal is an error whose text is meant for the client.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusUnprocessableEntity, format, args...)
}

func unsupported(what string) *refusal { return invalid("this server does not support %s", what) }

func notFound(kind, id string) *refusal {
	return refuse(http.StatusNotFound, "there is no %s %.100q", kind, id)
}

func (r *refusal) send(w http.ResponseWriter) {
	data, _ := json.Marshal(map[string]string{"detail": r.text, "message": r.text})
	sendJSON(w, r.status, data)
}

// clientErrors are the errors from below that a request can be to blame for. One
// with no text describes only what the client sent, and is passed on as it is.
var clientErrors = []struct {
	cause error
	refusal
}{
	{checkpoint.ErrNotFound, refusal{http.StatusNotFound, "there is no such thread, run or checkpoint"}},
	{checkpoint.ErrExists, refusal{http.StatusConflict, "the thread already exists"}},
	{checkpoint.ErrBusy, refusal{http.StatusConflict, "the thread is busy"}},
	{runner.ErrBusy, refusal{http.StatusConflict, "the thread is busy"}},
	{runner.ErrQueueFull, refusal{http.StatusTooManyRequests, "too many runs are waiting on this thread"}},
	{runner.ErrShutdown, refusal{http.StatusServiceUnavailable, "the server is stopping"}},
	{graph.ErrMovedOn, refusal{http.StatusConflict, "the thread has moved on"}},
	{graph.ErrConflict, refusal{http.StatusConflict, "the unfinished step has written to the same channel"}},
	{graph.ErrAnswered, refusal{http.StatusConflict, "the interrupt has been answered"}},
	{graph.ErrExpired, refusal{http.StatusConflict, "the interrupt's deadline has passed"}},
	{graph.ErrUnknownInterrupt, refusal{http.StatusConflict, wire.ErrNotPending.Error()}},
	{wire.ErrNotPending, refusal{status: http.StatusConflict}},
	{checkpoint.ErrLabels, refusal{status: http.StatusUnprocessableEntity}},
	{graph.ErrBadAnswer, refusal{status: http.StatusUnprocessableEntity}},
	{graph.ErrUnknownNode, refusal{status: http.StatusUnprocessableEntity}},
	{graph.ErrInvalid, refusal{status: http.StatusUnprocessableEntity}},
	{memory.ErrInvalid, refusal{status: http.StatusUnprocessableEntity}},
}

// explain returns what the client is told of err, and logs what it is not told.
func (c *call) explain(err error) *refusal {
	if told, ok := errors.AsType[*refusal](err); ok {
		return told
	}
	for _, known := range clientErrors {
		switch {
		case !errors.Is(err, known.cause):
		case known.text == "":
			return refuse(known.status, "%.1000s", err)
		default:
			return &known.refusal
		}
	}
	if c.ctx.Err() == nil {
		c.log.ErrorContext(c.ctx, "request failed", "route", c.r.Pattern, "thread", c.threadID, "user", c.user.ID, "error", err)
	}
	return refuse(http.StatusInternalServerError, "the server failed; its log says why")
}

// A shownFailure is a run's failure as a client is told it.
type shownFailure struct {
	Error   string `json:"error"`
	Message string `json:"message"`
}

func (h *Handler) showFailure(f *graph.Failure) shownFailure {
	if f == nil {
		f = graph.FailureOf(errors.New("the run failed"))
	}
	shown := shownFailure{"Error", "The run failed."}
	if h.errorText != nil {
		shown.Message = h.errorText(f)
	}
	if errors.Is(f, graph.ErrStepLimit) {
		shown.Error = "GraphRecursionError"
	}
	return shown
}

func (h *Handler) toolErrorText(cause string) string {
	if h.errorText == nil {
		return "the cause is not shown."
	}
	return h.errorText(graph.FailureOf(errors.New(cause)))
}
