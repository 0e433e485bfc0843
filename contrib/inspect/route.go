package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/superstep/superstep/checkpoint"
)

// An endpoint is one route of the API. What it returns is sent as JSON, unless it is a stream.
type endpoint struct {
	method string
	serve  func(*request) (any, error)
}

func get[T any](f func(*request) (T, error)) endpoint {
	return endpoint{http.MethodGet, func(r *request) (any, error) { return f(r) }}
}

func post[B any](f func(*request, B) (outcome, error)) endpoint {
	return endpoint{http.MethodPost, func(r *request) (any, error) {
		var body B
		if err := r.decode(&body); err != nil {
			return nil, err
		}
		return f(r, body)
	}}
}

// ServeHTTP routes by the last two segments of the path alone, and the page uses
// only relative addresses. That is why the handler need not know its prefix.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	user, err := h.guard.admit(r)
	if err == nil {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		err = h.route(w, &request{Request: r, user: user, store: h.store, log: h.log})
	}
	if err == nil {
		return
	}
	status, code := classify(err)
	if status == http.StatusInternalServerError && r.Context().Err() == nil {
		h.log.ErrorContext(r.Context(), "inspect: request failed", "route", path.Base(r.URL.Path), "error", err)
	}
	if status == http.StatusInternalServerError && user.Prefix != "" { // a tenant is not told the server's paths and hosts
		err = errInternal
	}
	if strings.Contains(r.Header.Get("Accept"), "text/html") { // A person has opened the address.
		http.Error(w, err.Error(), status)
		return
	}
	_ = send(w, status, problem{code, err.Error()}) // two strings always encode
}

func (h *Handler) route(w http.ResponseWriter, r *request) error {
	dir, name := path.Split(r.URL.Path)
	e, isAPI := h.endpoints[name]
	isAPI = isAPI && path.Base(dir) == "api"
	if !isAPI {
		e.method = http.MethodGet
	}
	if r.Method != e.method && (r.Method != http.MethodHead || e.method != http.MethodGet) {
		w.Header().Set("Allow", e.method)
		return fmt.Errorf("%w: use %s", errMethod, e.method)
	}
	if e.method == http.MethodPost {
		if err := h.allowChange(r); err != nil {
			return err
		}
	}
	switch {
	case isAPI:
		result, err := e.serve(r)
		if err != nil {
			return err
		}
		if s, ok := result.(stream); ok {
			s(w)
			return nil
		}
		return send(w, http.StatusOK, result)
	case name == "":
		return servePage(w, r)
	case path.Base(dir) == "assets":
		return serveAsset(w, r, name)
	}
	return fmt.Errorf("%w: there is no such route; the page's address ends in a slash", checkpoint.ErrNotFound)
}

func (h *Handler) allowChange(r *request) error {
	shownAs := r.URL.Query().Get("user")
	switch {
	case r.user.ReadOnly:
		return fmt.Errorf("%w: you may look at threads, but not change them", errForbidden)
	case shownAs != "" && shownAs != r.user.Name:
		return errOtherUser
	case h.open.Err() != nil:
		return errClosed
	}
	return nil
}

func send(w http.ResponseWriter, status int, body any) error {
	var data bytes.Buffer
	if err := json.NewEncoder(&data).Encode(body); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = data.WriteTo(w) // a client that has gone cannot be told
	return nil
}
