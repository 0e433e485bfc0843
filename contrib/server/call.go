package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/superstep/superstep/checkpoint"
)

// A call is one request, and who it is from. Its methods decide what that user may do
// and reach, and each route is a func that is given one.
type call struct {
	*Handler
	exchange
	ctx      context.Context
	user     User
	threadID string // "" if the request concerns no thread
}

func (c *call) serve(route route) error {
	action := Action{Right: route.right}
	if a := c.findAssistant(c.r.PathValue("assistant")); a != nil {
		action.Graph = a.graph.Name()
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

// findThread returns the call's thread, or nil if nobody has one of that ID.
func (c *call) findThread() (*thread, error) {
	stored, _, err := c.runner.Store().Read(c.ctx, c.threadID)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	t := c.threadOf(stored)
	if !c.user.reaches(t.Labels[OwnerLabel]) || t.Graph != "" && t.assistant == nil {
		return nil, errNoThread
	}
	return t, nil
}

func (c *call) needThread() (*thread, error) {
	t, err := c.findThread()
	if t == nil && err == nil {
		return nil, errNoThread
	}
	return t, err
}

// makeThread makes the call's thread, for its user.
func (c *call) makeThread(graphName string, labels map[string]string) (*thread, error) {
	labels[OwnerLabel] = c.user.ID
	stored, err := c.runner.Create(c.ctx, c.threadID, graphName, labels)
	return c.threadOf(stored), err
}
