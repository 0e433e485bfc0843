package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
)

// The statuses of a thread.
const (
	threadIdle        = "idle"
	threadBusy        = "busy"
	threadInterrupted = "interrupted"
	threadError       = "error"
)

// leaseWait is how long a change waits for a run that has just ended to let go.
const leaseWait = 2 * time.Second

// A thread is one that the call's user may reach.
type thread struct {
	checkpoint.Thread
	assistant *assistant // nil until it has a graph
}

func checkThreadID(id string) error {
	dots := id == "." || id == ".." // no URL can name these
	if dots || len(id) > checkpoint.MaxThreadID || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return invalid("a thread's ID must be printable text of at most %d bytes", checkpoint.MaxThreadID)
	}
	return nil
}

// errNoThread is the answer both for a thread that is missing and for somebody else's.
var errNoThread = refuse(http.StatusNotFound, "there is no such thread")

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

func (h *Handler) threadOf(stored checkpoint.Thread) *thread {
	return &thread{stored, h.findAssistant(stored.Graph)}
}

// makeThread makes the call's thread, for its user.
func (c *call) makeThread(graphName string, labels map[string]string) (*thread, error) {
	labels[OwnerLabel] = c.user.ID
	stored, err := c.runner.Create(c.ctx, c.threadID, graphName, labels)
	return c.threadOf(stored), err
}

// hasInput reports whether there is any state to read.
func (t *thread) hasInput() bool {
	return t.assistant != nil && t.Status != checkpoint.New && t.Status != ""
}

func (c *call) open(t *thread) *graph.Thread {
	return t.assistant.graph.With(graph.WithCheckpointer(c.runner.Store()), graph.WithBusyWait(leaseWait)).Thread(t.ID)
}

// stateOf returns zero for a thread that has had no input.
func (c *call) stateOf(t *thread) (graph.State, error) {
	if !t.hasInput() {
		return graph.State{}, nil
	}
	return c.open(t).State(c.ctx)
}

// summaryOf is stateOf without the values.
func (c *call) summaryOf(t *thread) (graph.Summary, error) {
	if !t.hasInput() {
		return graph.Summary{}, nil
	}
	return c.open(t).Summary(c.ctx)
}

// needsPerson tells a pause for a person from one for a timer or a signal.
func needsPerson(s graph.Summary) bool {
	asks := slices.ContainsFunc(s.Interrupts, func(in graph.Interrupt) bool { return in.Wait == graph.ForAnswer })
	return asks || len(s.Breakpoints) > 0
}

func statusOf(s graph.Summary, busy bool) string {
	switch {
	case s.Status == checkpoint.Paused && needsPerson(s) && !busy:
		return threadInterrupted
	case busy || s.Status == checkpoint.Paused:
		return threadBusy
	case s.Status == checkpoint.Failed:
		return threadError
	}
	return threadIdle
}

type shownThread struct {
	ID           string                      `json:"thread_id"`
	Created      time.Time                   `json:"created_at"`
	Updated      time.Time                   `json:"updated_at"`
	StateUpdated time.Time                   `json:"state_updated_at"`
	Metadata     metadata                    `json:"metadata"`
	Status       string                      `json:"status"`
	Values       values                      `json:"values"`
	Interrupts   map[string][]wire.Interrupt `json:"interrupts"`
}

func showBareThread(t *thread) shownThread {
	return shownThread{
		ID: t.ID, Created: t.Created.UTC(), Updated: t.Updated.UTC(), StateUpdated: t.Updated.UTC(), Metadata: metadataOf(t.Thread),
		Status: threadIdle, Values: values{}, Interrupts: map[string][]wire.Interrupt{},
	}
}

func (c *call) showThread(t *thread) (shownThread, error) {
	shown := showBareThread(t)
	// Busy is read first, so that a thread which shows as idle has its final values.
	busy, err := c.runner.Busy(c.ctx, t.ID)
	if err != nil {
		return shown, err
	}
	current, err := c.stateOf(t)
	if err != nil {
		return shown, err
	}
	shown.Status = statusOf(current.Summary, busy)
	if current.Checkpoint == 0 {
		return shown, nil
	}
	for _, task := range c.showTasks(t, current.Summary) {
		if len(task.Interrupts) > 0 {
			shown.Interrupts[task.ID] = task.Interrupts
		}
	}
	shown.Values, err = t.assistant.showValues(nil, current.Values)
	return shown, err
}

func (c *call) replyThread(t *thread) error {
	shown, err := c.showThread(t)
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

func (c *call) readThreadRequest() (req threadRequest, _ error) {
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

func (c *call) createThread() error {
	req, err := c.readThreadRequest()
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
		graphName = a.name
	}
	if err := c.allow(Action{Right: Chat, Graph: graphName}); err != nil {
		return err
	}
	t, err := c.makeThread(graphName, req.Metadata.labels())
	if errors.Is(err, checkpoint.ErrExists) && req.IfExists == "do_nothing" {
		return c.getThread()
	}
	if err != nil {
		return err
	}
	return c.reply(showBareThread(t))
}

func (c *call) getThread() error {
	t, err := c.needThread()
	if err != nil {
		return err
	}
	return c.replyThread(t)
}

func (c *call) patchThread() error {
	req, err := c.readThreadRequest()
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
	return c.replyThread(c.threadOf(stored))
}

func (c *call) deleteThread() error {
	if _, err := c.needThread(); err != nil {
		return err
	}
	// A cron that was left would make the thread again, or write to its ID's next owner.
	if err := c.deleteCronsOf(c.threadID); err != nil {
		return err
	}
	if err := c.runner.Delete(c.ctx, c.threadID); err != nil {
		return err
	}
	return c.replyEmpty(http.StatusNoContent)
}
