package inspect

import (
	"errors"
	"net/http"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var (
	errForbidden = errors.New("not allowed")
	errRequest   = errors.New("bad request")
	errMethod    = errors.New("method not allowed")
	errNotJSON   = errors.New("send the body as application/json")
	errTooLarge  = errors.New("the request is too large")
	errStale     = errors.New("the thread has moved on since this page was loaded; look again, then retry")
	errNoGraph   = errors.New("the thread's graph is not available")
	errOtherUser = errors.New("someone else has signed in since this page was loaded, so nothing was done")
	errInternal  = errors.New("the server failed; its log says why")
	errClosed    = errors.New("the server is shutting down")
)

// A refusal is an [errRequest] in words that are meant for the user. Its cause does not
// choose the HTTP status.
type refusal struct{ error }

func (refusal) Is(target error) bool { return target == errRequest }

// A problem is the body of every response that is not a success.
type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func classify(err error) (status int, code string) {
	for _, kind := range []struct {
		err    error
		status int
		code   string
	}{
		{errForbidden, http.StatusForbidden, "forbidden"},
		{errMethod, http.StatusMethodNotAllowed, "bad_method"},
		{errNotJSON, http.StatusUnsupportedMediaType, "not_json"},
		{errTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
		{errStale, http.StatusConflict, "stale"},
		{graph.ErrMovedOn, http.StatusConflict, "stale"},
		{errOtherUser, http.StatusConflict, "other_user"},
		{runner.ErrUnknownGraph, http.StatusConflict, "no_graph"},
		{runner.ErrQueueFull, http.StatusTooManyRequests, "queue_full"},
		{runner.ErrShutdown, http.StatusServiceUnavailable, "closed"},
		{graph.ErrUnknownNode, http.StatusBadRequest, "bad_request"},
		{errNoGraph, http.StatusConflict, "no_graph"},
		{errClosed, http.StatusServiceUnavailable, "closed"},
		{graph.ErrAnswered, http.StatusConflict, "already_answered"},
		{graph.ErrExpired, http.StatusConflict, "expired"},
		{graph.ErrUnknownInterrupt, http.StatusConflict, "not_pending"},
		{graph.ErrGraphChanged, http.StatusConflict, "graph_changed"},
		{graph.ErrBadAnswer, http.StatusUnprocessableEntity, "bad_answer"},
		{checkpoint.ErrBusy, http.StatusConflict, "busy"},
		{checkpoint.ErrNotFound, http.StatusNotFound, "not_found"},
		{errRequest, http.StatusBadRequest, "bad_request"},
		{graph.ErrInvalid, http.StatusBadRequest, "bad_request"},
		{graph.ErrConflict, http.StatusBadRequest, "bad_request"},
		{graph.ErrUnstorable, http.StatusBadRequest, "bad_request"},
		{state.ErrUnknownChannel, http.StatusBadRequest, "bad_request"},
	} {
		if errors.Is(err, kind.err) {
			return kind.status, kind.code
		}
	}
	return http.StatusInternalServerError, "internal"
}
