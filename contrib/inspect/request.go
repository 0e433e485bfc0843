package inspect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

const (
	maxBody     = 8 << 20
	defaultPage = 50
	maxPage     = 500
)

// A request is one that has been admitted.
type request struct {
	*http.Request
	user  User
	store checkpoint.Store
	log   *slog.Logger
}

// logged logs who changed a thread, unless the change failed. It returns err.
func (r *request) logged(what string, err error) error {
	if err == nil {
		r.log.InfoContext(r.Context(), "inspect: thread "+what, "thread", r.URL.Query().Get("thread"), "user", r.user.Name)
	}
	return err
}

// thread is the only way from a request to a thread, so that no route can forget
// the user's prefix. The refusal is the same whether or not the thread exists.
func (r *request) thread() (*graph.StoredThread, error) {
	id, err := r.text("thread")
	switch {
	case err != nil:
		return nil, err
	case id == "":
		return nil, fmt.Errorf("%w: name the thread with ?thread=ID", errRequest)
	case !strings.HasPrefix(id, r.user.Prefix):
		return nil, fmt.Errorf("%w: you may see only threads that start with %q", errForbidden, r.user.Prefix)
	}
	return graph.Stored(r.store, id), nil
}

// history returns the thread's own graph, or the one inside it that "in" names.
func (r *request) history() (*graph.StoredThread, error) {
	t, err := r.thread()
	if err != nil {
		return nil, err
	}
	in, err := r.text("in")
	return inside(t, in), err
}

// summary returns the request's graph, and where it stands. A thread whose first run
// is still queued has no checkpoint.
func (r *request) summary() (*graph.StoredThread, graph.Summary, error) {
	t, err := r.history()
	if err != nil {
		return nil, graph.Summary{}, err
	}
	s, err := t.Summary(r.Context())
	if !errors.Is(err, checkpoint.ErrNotFound) {
		return t, s, err
	}
	info, _, missing := r.store.Read(r.Context(), t.ID())
	switch {
	case missing != nil || info.Status == "":
		return t, s, err
	case info.Status == checkpoint.New:
		return t, graph.Summary{Thread: info}, nil
	}
	s, err = t.Summary(r.Context()) // It may have begun between the two reads.
	return t, s, err
}

// run returns the thread, and the checkpoint of the input of one of its runs.
func (r *request) run() (*graph.StoredThread, int64, error) {
	t, err := r.thread()
	if err != nil {
		return nil, 0, err
	}
	run, err := r.number("run")
	return t, run, err
}

// query is the only way from a request to a list of threads. A prefix that does
// not include the user's own is taken to follow it.
func (r *request) query() (checkpoint.Query, error) {
	prefix, badPrefix := r.text("prefix")
	search, badSearch := r.text("search")
	after, badAfter := r.text("after")
	limit, badLimit := r.limit()
	if strings.HasPrefix(r.user.Prefix, prefix) {
		prefix = r.user.Prefix
	} else if !strings.HasPrefix(prefix, r.user.Prefix) {
		prefix = r.user.Prefix + prefix
	}
	return checkpoint.Query{Prefix: prefix, Contains: search, After: after, Limit: limit}, cmp.Or(badPrefix, badSearch, badAfter, badLimit)
}

// bounds returns those of a list that runs newest first.
func (r *request) bounds() (before int64, limit int, err error) {
	before, err = r.number("before")
	if err != nil {
		return 0, 0, err
	}
	limit, err = r.limit()
	return before, limit, err
}

// text returns a parameter that could be a thread's ID, or part of one.
func (r *request) text(name string) (string, error) {
	s := r.URL.Query().Get(name)
	if len(s) > checkpoint.MaxThreadID || !utf8.ValidString(s) || strings.Contains(s, "\x00") {
		return "", fmt.Errorf("%w: %s must be UTF-8 text of at most %d bytes, with no NUL", errRequest, name, checkpoint.MaxThreadID)
	}
	return s, nil
}

// number returns a parameter, or 0 if it is absent.
func (r *request) number(name string) (int64, error) {
	s := r.URL.Query().Get(name)
	if s == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(s, 10, 62)
	if err != nil {
		return 0, fmt.Errorf("%w: %s must be a whole number, not %.40q", errRequest, name, s)
	}
	return int64(n), nil
}

func (r *request) limit() (int, error) {
	n, err := r.number("limit")
	switch {
	case err != nil:
		return 0, err
	case n > maxPage:
		return 0, fmt.Errorf("%w: limit must be at most %d", errRequest, maxPage)
	case n > 0:
		return int(n), nil
	}
	return defaultPage, nil
}

// decode reads the body. No HTML form can send its media type, which stops
// cross-site writes even in a browser that does not say where they came from.
func (r *request) decode(into any) error {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return errNotJSON
	}
	data, err := io.ReadAll(r.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("%w: the limit is %d MiB", errTooLarge, maxBody>>20)
	} else if err != nil {
		return fmt.Errorf("%w: reading the body: %w", errRequest, err)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) || !json.Valid(data) {
		return fmt.Errorf("%w: the body must be one JSON object, in UTF-8", errRequest)
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		return fmt.Errorf("%w: the body: %w", errRequest, err)
	}
	return nil
}
