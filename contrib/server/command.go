package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/runner"
)

// runCommand serves the half of the commands and events protocol that starts runs.
func runCommand(c *call) error {
	var cmd struct {
		ID     json.Number     `json:"id"`
		Method string          `json:"method"`
		Params json.RawMessage `json:"params"`
	}
	if err := c.decode(&cmd); err != nil {
		return err
	}
	failed := func(code, text string) error {
		return c.reply(object{"type": "error", "id": cmd.ID, "error": code, "message": text})
	}
	t, err := c.findThread()
	if err != nil {
		return err
	}
	var req *runRequest
	switch cmd.Method {
	case "run.start":
		req, err = parseStart(c, t, cmd.Params)
	case "input.respond":
		if t == nil || t.assistant == nil {
			return failed("no_such_run", "the thread has not run")
		}
		req, err = parseRespond(t, cmd.Params)
	default:
		return failed("unknown_command", "this server supports the commands run.start and input.respond")
	}
	var run runner.Run
	if err == nil {
		_, run, err = submit(c, req, false)
	}
	if err == nil {
		return c.reply(object{
			"type": "success", "id": cmd.ID, "result": object{"run_id": wire.RunID(run.Thread, run.ID)},
			"meta": object{"thread_id": run.Thread, "applied_through_seq": frameID{run.Position, framesPerEvent}.seq()},
		})
	}
	told := c.explain(err)
	switch {
	case errors.Is(err, wire.ErrNotPending):
		return failed("no_such_interrupt", told.text)
	case told.status == http.StatusUnauthorized, told.status == http.StatusForbidden, told.status >= http.StatusTooManyRequests:
		return told
	}
	return failed("invalid_argument", told.text)
}

func parseStart(c *call, t *thread, params json.RawMessage) (*runRequest, error) {
	var start struct {
		runRequest
		Input         json.RawMessage `json:"input"`
		CamelStrategy string          `json:"multitaskStrategy"`
	}
	if err := parse(params, &start); err != nil {
		return nil, err
	}
	req := &start.runRequest
	req.Strategy, req.IfNotExists = cmp.Or(req.Strategy, start.CamelStrategy), "create"
	notObject := json.Unmarshal(start.Input, &req.Input) != nil && !wire.IsNull(start.Input)
	if t != nil && t.Status == checkpoint.Paused {
		summary, err := t.summary(c.ctx)
		if err != nil {
			return nil, err
		}
		// On a thread with a question the input is the answer, unless it is a new message.
		if len(wire.Interrupts(summary.Interrupts)) > 0 && !t.assistant.isChat(req.Input) {
			req.Command.Resume = start.Input
			return req, nil
		}
	}
	if notObject {
		return nil, invalid("input must be a JSON object")
	}
	return req, nil
}

func (a *assistant) isChat(input values) bool {
	for name := range input {
		if a.inputs.isConversation(name) {
			return true
		}
	}
	return false
}

func parseRespond(t *thread, params json.RawMessage) (*runRequest, error) {
	type response struct {
		ID    string          `json:"interrupt_id"`
		Value json.RawMessage `json:"response"`
	}
	var respond struct {
		runRequest
		response
		Responses []response      `json:"responses"`
		Update    writes          `json:"update"`
		Goto      json.RawMessage `json:"goto"`
	}
	if err := parse(params, &respond); err != nil {
		return nil, err
	}
	if len(respond.Responses) == 0 {
		respond.Responses = []response{respond.response}
	}
	req := &respond.runRequest
	req.Assistant, req.Command.Update, req.Command.Goto = t.assistant.id, respond.Update, respond.Goto
	req.byID = map[string]json.RawMessage{}
	for _, r := range respond.Responses {
		if r.ID == "" || r.Value == nil || req.byID[r.ID] != nil {
			return nil, invalid("each response needs an interrupt_id of its own, and a response")
		}
		req.byID[r.ID] = r.Value
	}
	return req, nil
}
