package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// maxSettings bounds the metadata, config and context of a run, which travel with
// each of its records.
const maxSettings = 256 << 10

const strategyRollback = "rollback"

// A runRequest is the body of every request that starts a run.
type runRequest struct {
	Assistant string `json:"assistant_id"`
	Input     values `json:"input"` // nil to go on with the thread's run
	Command   struct {
		Resume json.RawMessage `json:"resume"`
		Update writes          `json:"update"`
		Goto   json.RawMessage `json:"goto"`
	} `json:"command"`
	origin

	Metadata metadata `json:"metadata"`
	Config   struct {
		Configurable json.RawMessage `json:"configurable"`
		StepLimit    int             `json:"recursion_limit"`
	} `json:"config"`
	Context     json.RawMessage `json:"context"`
	PauseBefore wire.Names      `json:"interrupt_before"`
	PauseAfter  wire.Names      `json:"interrupt_after"`

	Modes        wire.Names `json:"stream_mode"`
	Subgraphs    bool       `json:"stream_subgraphs"`
	Strategy     string     `json:"multitask_strategy"`
	OnDisconnect string     `json:"on_disconnect"`
	OnCompletion string     `json:"on_completion"`
	IfNotExists  string     `json:"if_not_exists"`

	Webhook string  `json:"webhook"`
	Delay   float64 `json:"after_seconds"`

	// byID holds the answers of a command, which are never bare.
	byID map[string]json.RawMessage
}

// writes are a command's update: an object, or a list of [channel, value] pairs.
type writes []values

func (w *writes) UnmarshalJSON(data []byte) error {
	var pairs [][2]json.RawMessage
	if json.Unmarshal(data, &pairs) != nil {
		var object values
		err := json.Unmarshal(data, &object)
		if len(object) > 0 {
			*w = writes{object}
		}
		return err
	}
	for _, pair := range pairs {
		var name string
		if json.Unmarshal(pair[0], &name) != nil || pair[1] == nil {
			return errors.New("each pair of an update must be a channel's name and a value")
		}
		*w = append(*w, values{name: pair[1]})
	}
	return nil
}

// check also finds the checkpoint, if only the config names it.
func (req *runRequest) check() error {
	switch {
	case req.Webhook != "":
		return unsupported("webhook")
	case req.Delay != 0:
		return unsupported("after_seconds")
	case !isEmpty(req.Command.Goto) && !req.resolves():
		return unsupported("command.goto")
	case req.Config.StepLimit < 0:
		return invalid("config.recursion_limit must be above 0")
	}
	var configured checkpointRef
	if err := parse(req.Config.Configurable, &configured); err != nil {
		return err
	}
	req.CheckpointID = cmp.Or(req.CheckpointID, configured.id)
	return cmp.Or(
		checkModes(req.Modes),
		oneOf("multitask_strategy", req.Strategy, "enqueue", "reject", "interrupt", strategyRollback),
		oneOf("on_disconnect", req.OnDisconnect, "cancel", "continue"),
		oneOf("on_completion", req.OnCompletion, "delete", "keep"),
		oneOf("if_not_exists", req.IfNotExists, "create", "reject"),
	)
}

func isEmpty(member json.RawMessage) bool {
	return slices.Contains([]string{"", "null", "{}", "[]"}, canonical(member))
}

// resolves reports whether this is agent-chat-ui's "mark as resolved". Like LangGraph's
// server, the handler goes on with no answer, and so asks again.
func (req *runRequest) resolves() bool { return canonical(req.Command.Goto) == `"`+graph.End+`"` }

func (req *runRequest) answers() bool { return req.byID != nil || !wire.IsNull(req.Command.Resume) }

func (req *runRequest) commands() bool {
	return req.answers() || req.resolves() || len(req.Command.Update) > 0
}

// resumes is true of a command even if there is input, since front ends send both.
func (req *runRequest) resumes() bool { return req.Input == nil || req.commands() }

func (req *runRequest) policy() runner.Policy {
	switch req.Strategy {
	case "reject":
		return runner.Reject
	case "interrupt", strategyRollback:
		return runner.Interrupt
	}
	return runner.Queue
}

func (req *runRequest) settings(user User) (settings, error) {
	if len(req.Config.Configurable)+len(req.Context)+req.Metadata.size() > maxSettings {
		return settings{}, invalid("metadata, config and context are together over %d bytes", maxSettings)
	}
	s := settings{
		Caller:   Caller{User: user},
		Metadata: req.Metadata, Modes: distinct(req.Modes), Subgraphs: req.Subgraphs, Strategy: req.Strategy,
	}
	if !wire.IsNull(req.Config.Configurable) {
		s.Configurable = req.Config.Configurable
	}
	if !wire.IsNull(req.Context) {
		s.Context = req.Context
	}
	return s, nil
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// limits returns the safeguards that req asks for, and notes them in s.
// They only ever add to the graph's own. last is the run that is being resumed, if
// any: the limits that a client set on it do not carry over.
func (a *assistant) limits(req *runRequest, s *settings, last settings) (limits []graph.Option, err error) {
	if req.Config.StepLimit < a.topology.StepLimit {
		s.StepLimit = req.Config.StepLimit
	}
	if s.StepLimit+last.StepLimit > 0 {
		limits = append(limits, graph.WithStepLimit(cmp.Or(s.StepLimit, a.topology.StepLimit)))
	}
	s.PauseBefore, err = a.nodesNamed(req.PauseBefore)
	if err != nil {
		return nil, err
	}
	s.PauseAfter, err = a.nodesNamed(req.PauseAfter)
	if err != nil {
		return nil, err
	}
	if len(s.PauseBefore)+len(last.PauseBefore) > 0 {
		limits = append(limits, graph.WithPauseBefore(distinct(slices.Concat(a.topology.PauseBefore, s.PauseBefore))...))
	}
	if len(s.PauseAfter)+len(last.PauseAfter) > 0 {
		limits = append(limits, graph.WithPauseAfter(distinct(slices.Concat(a.topology.PauseAfter, s.PauseAfter))...))
	}
	return limits, nil
}

// nodesNamed checks a list of nodes, in which "*" stands for all.
func (a *assistant) nodesNamed(names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var all []string
	for _, n := range a.topology.Nodes {
		all = append(all, n.Name)
	}
	for _, name := range names {
		if name == "*" {
			return all, nil
		}
		if !slices.Contains(all, name) {
			return nil, invalid("the graph has no node %.100q to pause at", name)
		}
	}
	return distinct(names), nil
}
