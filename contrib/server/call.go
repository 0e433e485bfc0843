package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	maxPage   = 1000
	maxOffset = 100_000
	// patience is how long a client may take to send a body, or to accept one write.
	patience = time.Minute
)

// A call is one request, and who it is from.
type call struct {
	*Handler
	w        http.ResponseWriter
	r        *http.Request
	ctx      context.Context
	user     User
	threadID string // "" if the request concerns no thread
}

func (c *call) serve(route route) error {
	action := Action{Right: route.right}
	if a := c.findAssistant(c.r.PathValue("assistant")); a != nil {
		action.Graph = a.name
	}
	if err := c.allow(action); err != nil {
		return err
	}
	if c.threadID != "" {
		if err := checkThreadID(c.threadID); err != nil {
			return err
		}
	}
	return route.serve(c)
}

// allow asks the host about an action on the call's thread, and checks the right.
func (c *call) allow(action Action) error {
	action.Thread = c.threadID
	user, err := c.authorize(c.r, action)
	switch {
	case errors.Is(err, ErrForbidden):
		return refuse(http.StatusForbidden, "this is not allowed")
	case err != nil:
		c.log.DebugContext(c.ctx, "request is not authorized", "path", c.r.URL.Path, "error", err)
		return refuse(http.StatusUnauthorized, "the request needs a valid key")
	case user.ID == "":
		c.log.ErrorContext(c.ctx, "the authorize func returned neither a user ID nor an error", "path", c.r.URL.Path)
		return refuse(http.StatusUnauthorized, "the request needs a valid key")
	case !user.has(action.Right):
		return refuse(http.StatusForbidden, "this needs the right %s", rightNames[action.Right])
	}
	c.user = user
	return nil
}

// decode reads the body, which may be empty. Unknown members are ignored.
func (c *call) decode(into any) error {
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // a writer with no deadlines has no slow client
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, c.limits.Body))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the body is over %d bytes", c.limits.Body)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "the body was cut off")
	}
	_ = control.SetReadDeadline(time.Time{})
	return parse(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))), into)
}

func parse(data []byte, into any) error {
	if len(data) == 0 {
		return nil
	}
	err := json.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return invalid("a JSON object is needed, not %s", wrong.Value)
		}
		return invalid("%s cannot be a JSON %.40s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "the body cannot be read: %v", err)
	}
	return nil
}

func (c *call) reply(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	sendJSON(c.w, http.StatusOK, data)
	return nil
}

func (c *call) replyEmpty(status int) error {
	c.w.WriteHeader(status)
	return nil
}

func sendJSON(w http.ResponseWriter, status int, data []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(data) // there is nobody left to tell
}

// flag reads a parameter of the query that is true or false.
func (c *call) flag(name string) bool {
	set, _ := strconv.ParseBool(c.r.URL.Query().Get(name))
	return set
}

// A page is the part of a list that a client asks for.
type page struct {
	Limit  int `json:"limit"`
	Offset int `json:"offset"`
}

// check also fills in the protocol's usual limit.
func (p *page) check() error {
	if p.Limit == 0 {
		p.Limit = 10
	}
	if p.Limit < 0 || p.Limit > maxPage || p.Offset < 0 || p.Offset > maxOffset {
		return invalid("limit must be from 1 to %d, and offset from 0 to %d", maxPage, maxOffset)
	}
	return nil
}

// readQuery takes what the query has, and then checks the page.
func (p *page) readQuery(r *http.Request) error {
	for name, field := range map[string]*int{"limit": &p.Limit, "offset": &p.Offset} {
		text := r.URL.Query().Get(name)
		if text == "" {
			continue
		}
		n, err := strconv.Atoi(text)
		if err != nil {
			return invalid("%s must be a whole number", name)
		}
		*field = n
	}
	return p.check()
}

// cut returns a page of list, and never nil.
func cut[T any](list []T, p page) []T {
	list = list[min(p.Offset, len(list)):]
	return append([]T{}, list[:min(p.Limit, len(list))]...)
}
