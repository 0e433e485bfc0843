package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
)

func replyThread(c *call, t *thread) error {
	shown, err := t.show(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(shown)
}

type threadRequest struct {
	ID         string            `json:"thread_id"`
	Metadata   metadata          `json:"metadata"`
	IfExists   string            `json:"if_exists"`
	TTL        json.RawMessage   `json:"ttl"`
	Supersteps []json.RawMessage `json:"supersteps"`
}

func readThreadRequest(c *call) (req threadRequest, _ error) {
	if err := c.decode(&req); err != nil {
		return req, err
	}
	switch {
	case !wire.IsNull(req.TTL):
		return req, unsupported("ttl")
	case len(req.Supersteps) > 0:
		return req, unsupported("supersteps")
	}
	return req, oneOf("if_exists", req.IfExists, "raise", "do_nothing")
}

// oneOf checks a member that may be left out.
func oneOf(member, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return invalid("%s is %.40q, and must be one of: %s", member, value, strings.Join(allowed, ", "))
}

func createThread(c *call) error {
	req, err := readThreadRequest(c)
	if err != nil {
		return err
	}
	c.threadID = cmp.Or(req.ID, uuid.NewString())
	if err := checkThreadID(c.threadID); err != nil {
		return err
	}
	graphName := ""
	if id := req.Metadata.text(graphKey); id != "" {
		a, err := c.needAssistant(id)
		if err != nil {
			return err
		}
		graphName = a.graph.Name()
	}
	if err := c.allow(Action{Right: Chat, Graph: graphName}); err != nil {
		return err
	}
	t, err := c.makeThread(graphName, req.Metadata.labels())
	if errors.Is(err, checkpoint.ErrExists) && req.IfExists == "do_nothing" {
		return getThread(c)
	}
	if err != nil {
		return err
	}
	return c.reply(showBareThread(t))
}

func getThread(c *call) error {
	t, err := c.needThread()
	if err != nil {
		return err
	}
	return replyThread(c, t)
}

func patchThread(c *call) error {
	req, err := readThreadRequest(c)
	if err != nil {
		return err
	}
	if _, err := c.needThread(); err != nil {
		return err
	}
	stored, err := c.runner.Label(c.ctx, c.threadID, req.Metadata.labels())
	if err != nil {
		return err
	}
	return replyThread(c, c.threadOf(stored))
}

func deleteThread(c *call) error {
	if _, err := c.needThread(); err != nil {
		return err
	}
	// A cron that was left would make the thread again, or write to its ID's next owner.
	if err := deleteCronsOf(c, c.threadID); err != nil {
		return err
	}
	if err := c.runner.Delete(c.ctx, c.threadID); err != nil {
		return err
	}
	return c.replyEmpty(http.StatusNoContent)
}
