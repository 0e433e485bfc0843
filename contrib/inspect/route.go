package inspect

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/superstep/superstep/checkpoint"
)

//go:embed assets
var assets embed.FS

// An endpoint is one route of the API. What it returns is sent as JSON, unless it is a stream.
type endpoint struct {
	method string
	serve  func(*Handler, *request) (any, error)
}

func get[T any](f func(*Handler, *request) (T, error)) endpoint {
	return endpoint{http.MethodGet, func(h *Handler, r *request) (any, error) { return f(h, r) }}
}

func post[B any](f func(*Handler, *request, B) (outcome, error)) endpoint {
	return endpoint{http.MethodPost, func(h *Handler, r *request) (any, error) {
		if r.user.ReadOnly {
			return nil, fmt.Errorf("%w: you may look at threads, but not change them", errForbidden)
		}
		if name := r.URL.Query().Get("user"); name != "" && name != r.user.Name {
			return nil, errOtherUser
		}
		if h.open.Err() != nil {
			return nil, errClosed
		}
		var body B
		if err := r.decode(&body); err != nil {
			return nil, err
		}
		return f(h, r, body)
	}}
}

var endpoints = map[string]endpoint{
	"user":         get((*Handler).getUser),
	"threads":      get((*Handler).getThreads),
	"inbox":        get((*Handler).getInbox),
	"thread":       get((*Handler).getThread),
	"graph":        get((*Handler).getGraph),
	"history":      get((*Handler).getHistory),
	"checkpoint":   get((*Handler).getCheckpoint),
	"trail":        get((*Handler).getTrail),
	"audit":        get((*Handler).getAudit),
	"budget":       get((*Handler).getBudget),
	"graphs":       get((*Handler).getGraphs),
	"schedules":    get((*Handler).getSchedules),
	"decisions":    get((*Handler).getDecisions),
	"questions":    get((*Handler).getQuestions),
	"tasks":        get((*Handler).getTasks),
	"conversation": get((*Handler).getConversation),
	"turns":        get((*Handler).getTurns),
	"prompt":       get((*Handler).getPrompt),
	"runs":         get((*Handler).getRuns),
	"live":         get((*Handler).getLive),
	"start":        post((*Handler).postStart),
	"cancel":       post((*Handler).postCancel),
	"resend":       post((*Handler).postResend),
	"skip":         post((*Handler).postSkip),
	"answer":       post((*Handler).postAnswer),
	"resume":       post((*Handler).postResume),
	"edit":         post((*Handler).postEdit),
	"fork":         post((*Handler).postFork),
}

// ServeHTTP routes by the last two segments of the path alone, and the page uses
// only relative addresses. That is why the handler need not know its prefix.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	user, err := h.admit(r)
	if err == nil {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		err = h.route(w, &request{r, user, h.store})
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
	e, isAPI := endpoints[name]
	isAPI = isAPI && path.Base(dir) == "api"
	if !isAPI {
		e.method = http.MethodGet
	}
	if r.Method != e.method && (r.Method != http.MethodHead || e.method != http.MethodGet) {
		w.Header().Set("Allow", e.method)
		return fmt.Errorf("%w: use %s", errMethod, e.method)
	}
	switch {
	case isAPI:
		result, err := e.serve(h, r)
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
		return serveAsset(w, name)
	}
	return fmt.Errorf("%w: there is no such route; the page's address ends in a slash", checkpoint.ErrNotFound)
}

func servePage(w http.ResponseWriter, r *request) error {
	// StripPrefix can hide that the browser's address lacks the final slash.
	asked, _, _ := strings.Cut(r.RequestURI, "?")
	if asked != "" && !strings.HasSuffix(asked, "/") {
		w.Header().Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusFound)
		return nil
	}
	return serveAsset(w, "index.html")
}

// mediaTypes is fixed because package mime asks the system, which may be wrong.
var mediaTypes = map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

func serveAsset(w http.ResponseWriter, name string) error {
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return fmt.Errorf("file %.64q: %w", name, checkpoint.ErrNotFound)
	}
	w.Header().Set("Content-Type", cmp.Or(mediaTypes[path.Ext(name)], "text/plain")+"; charset=utf-8")
	_, _ = w.Write(data) // a client that has gone cannot be told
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
