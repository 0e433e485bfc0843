package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/runner"
)

// The statuses of a run.
const (
	runPending     = "pending"
	runRunning     = "running"
	runSuccess     = "success"
	runError       = "error"
	runInterrupted = "interrupted"
)

// maxUnfinished is how far back among a thread's runs the one under way is looked for.
const maxUnfinished = 1000

// runStatus counts a pause as a success, since to clients each resume is a new run.
func runStatus(run runner.Run) string {
	switch run.Status {
	case runner.Queued:
		return runPending
	case runner.Running, runner.Sleeping:
		return runRunning
	case runner.Failed:
		return runError
	case runner.Cancelled:
		return runInterrupted
	}
	return runSuccess
}

func isOver(run runner.Run) bool { return run.Status.Ended() || run.Status == runner.Paused }

type shownRun struct {
	ID        string    `json:"run_id"`
	Thread    string    `json:"thread_id"`
	Assistant string    `json:"assistant_id"`
	Status    string    `json:"status"`
	Metadata  metadata  `json:"metadata"`
	Strategy  string    `json:"multitask_strategy"`
	Created   time.Time `json:"created_at"`
	Updated   time.Time `json:"updated_at"`
}

func showRun(a *assistant, run runner.Run) shownRun {
	s := settingsOf(run.Settings)
	return shownRun{
		wire.RunID(run.Thread, run.ID), run.Thread, a.id, runStatus(run),
		s.Metadata.orEmpty(), cmp.Or(s.Strategy, "enqueue"), run.Created.UTC(), run.Updated.UTC(),
	}
}

func needRun(c *call) (*thread, runner.Run, error) {
	t, err := c.needThread()
	if err != nil {
		return nil, runner.Run{}, err
	}
	id, ok := wire.ParseRunID(t.ID, c.r.PathValue("run"))
	if !ok || t.assistant == nil || t.gaps.hideRun(id) {
		return nil, runner.Run{}, notFound("run", c.r.PathValue("run"))
	}
	run, err := c.runner.Run(c.ctx, t.ID, id)
	return t, run, err
}

func getRun(c *call) error {
	t, run, err := needRun(c)
	if err != nil {
		return err
	}
	return c.reply(showRun(t.assistant, run))
}

func listRuns(c *call) error {
	var p page
	status := c.r.URL.Query().Get("status")
	if err := cmp.Or(p.readQuery(c.r), oneOf("status", status, runPending, runRunning, runSuccess, runError, runInterrupted, "timeout")); err != nil {
		return err
	}
	t, err := c.needThread()
	if err != nil {
		return err
	}
	var found []shownRun
	if t.assistant == nil {
		return c.reply(cut(found, p))
	}
	for run, err := range t.runs(c.ctx) {
		if err != nil {
			return err
		}
		if status == "" || status == runStatus(run) {
			found = append(found, showRun(t.assistant, run))
		}
		if len(found) == p.Offset+p.Limit {
			break
		}
	}
	return c.reply(cut(found, p))
}

func createRun(c *call) error {
	var req runRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	t, run, err := submit(c, &req, false)
	if err != nil {
		return err
	}
	c.locate(run, "")
	return c.reply(showRun(t.assistant, run))
}

// An attendant stays with a run for a client, and sends it the result or the events.
type attendant func(*call, *thread, runner.Run) error

// createAnd starts a run, and stays with it through attend.
func createAnd(c *call, attend attendant) error {
	var req runRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	release, err := c.streams.admit(c.user.ID, c.limits)
	if err != nil {
		return err
	}
	defer release()
	temporary := c.threadID == "" && req.OnCompletion != "keep"
	t, run, err := submit(c, &req, temporary)
	if err != nil {
		return err
	}
	defer leave(c, run, req.OnDisconnect == "cancel", temporary)
	return attend(c, t, run)
}

// join is createAnd for a run that exists.
func join(c *call, attend attendant) error {
	cancel := c.flag("cancel_on_disconnect")
	if cancel {
		if err := c.allow(Action{Right: Chat}); err != nil {
			return err
		}
	}
	t, run, err := needRun(c)
	if err != nil {
		return err
	}
	release, err := c.streams.admit(c.user.ID, c.limits)
	if err != nil {
		return err
	}
	defer release()
	defer leave(c, run, cancel, t.Labels[temporaryLabel] != "")
	return attend(c, t, run)
}

// leave does what was asked for when the client stops attending a run.
func leave(c *call, run runner.Run, cancelIfGone, temporary bool) {
	cancel := cancelIfGone && c.r.Context().Err() != nil
	if !cancel && !temporary {
		return
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(c.ctx), patience)
	defer stop()
	run, err := c.runner.Run(ctx, run.Thread, run.ID)
	switch {
	case err != nil:
	case temporary && (cancel || isOver(run)):
		err = c.runner.Delete(ctx, run.Thread)
	case cancel && !isOver(run):
		err = c.runner.Cancel(ctx, run.Thread, run.ID)
	}
	if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
		c.log.ErrorContext(ctx, "run was not cleaned up after its client left", "thread", c.threadID, "error", err)
	}
}

func createAndWait(c *call) error { return createAnd(c, replyResult) }

func joinRun(c *call) error { return join(c, replyResult) }

// replyResult waits for a run, and sends the values that it left.
func replyResult(c *call, t *thread, run runner.Run) error {
	c.locate(run, "/join")
	run, err := c.runner.Wait(c.ctx, run.Thread, run.ID)
	if err != nil {
		return err
	}
	if run.Status == runner.Failed {
		return c.reply(map[string]shownFailure{"__error__": c.showFailure(run.Failure)})
	}
	if run.Checkpoint == 0 {
		return c.reply(values{})
	}
	// The thread's own state has the turn so far, unless a later run has moved it on.
	current, err := t.open().State(c.ctx)
	if err == nil && current.Checkpoint != run.Checkpoint {
		current.Values, err = t.open().StateAt(c.ctx, run.Checkpoint)
	}
	if err != nil {
		return err
	}
	shown, err := t.assistant.showValues(nil, current.Values)
	if err == nil && run.Status == runner.Paused {
		shown[interruptKey], err = json.Marshal(wire.Interrupts(run.Interrupts))
	}
	if err != nil {
		return err
	}
	return c.reply(shown)
}

func cancelRun(c *call) error {
	action := c.r.URL.Query().Get("action")
	if err := oneOf("action", action, "interrupt", strategyRollback); err != nil {
		return err
	}
	t, run, err := needRun(c)
	switch {
	case err != nil || isOver(run):
	case action == strategyRollback:
		err = t.rollBackOne(c.ctx, run, c.user.ID)
	default:
		err = c.runner.Cancel(c.ctx, t.ID, run.ID)
	}
	if err != nil {
		return err
	}
	if !c.flag("wait") {
		return c.replyEmpty(http.StatusAccepted)
	}
	if _, err := c.runner.Wait(c.ctx, t.ID, run.ID); err != nil {
		return err
	}
	return c.replyEmpty(http.StatusNoContent)
}
