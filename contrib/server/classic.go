package server

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/runner"
)

const (
	modeValues   = "values"
	modeUpdates  = "updates"
	modeCustom   = "custom"
	modeTuples   = "messages-tuple"
	modeMessages = "messages"

	interruptKey = "__interrupt__"
)

// checkModes accepts some that send nothing, since front ends ask for them regardless.
func checkModes(modes []string) error {
	for _, mode := range modes {
		err := oneOf("stream_mode", mode, modeValues, modeUpdates, modeCustom, modeTuples, modeMessages, "events", "debug", "tasks", "checkpoints", "tools")
		if err != nil {
			return err
		}
	}
	return nil
}

// A frameID is the nth thing to be told of the runner's event at a position. Things
// that a client did not ask for are counted too, so it may rejoin with other modes.
type frameID struct{ position, n int64 }

func (id frameID) String() string {
	return strconv.FormatInt(id.position, 10) + "-" + strconv.FormatInt(id.n, 10)
}

func (id frameID) follows(other frameID) bool {
	return id.position > other.position || id.position == other.position && id.n > other.n
}

// A classic is the audience of one run's stream, in the protocol of runs.stream.
type classic struct {
	*call
	out       *eventStream
	run       runner.Run
	modes     []string
	subgraphs bool
	after     frameID // the last that the client has
	id        frameID
	attempt   int
	begun     map[string]bool // the replies that the client saw begin before it rejoined
}

func createAndStream(c *call) error {
	return createAnd(c, func(c *call, t *thread, run runner.Run) error { return streamRun(c, t, run, nil, frameID{}) })
}

func joinStream(c *call) error {
	var modes []string
	for _, value := range c.r.URL.Query()["stream_mode"] {
		list := wire.Names{value}
		_ = json.Unmarshal([]byte(value), &list) // a bare name is not JSON, and stays
		modes = append(modes, list...)
	}
	if err := checkModes(modes); err != nil {
		return err
	}
	var after frameID
	if last := c.r.Header.Get("Last-Event-ID"); !slices.Contains([]string{"", "-1", "-", "0"}, last) {
		if _, err := fmt.Sscanf(last, "%d-%d", &after.position, &after.n); err != nil {
			return invalid("Last-Event-ID must be the ID of an event, or -1 for all")
		}
	}
	return join(c, func(c *call, t *thread, run runner.Run) error { return streamRun(c, t, run, distinct(modes), after) })
}

// streamRun uses the modes that the run was started with, unless it is given some.
func streamRun(c *call, t *thread, run runner.Run, modes []string, after frameID) error {
	asked := settingsOf(run.Settings)
	if len(modes) == 0 {
		modes = asked.Modes
	}
	if len(modes) == 0 {
		modes = []string{modeValues}
	}
	c.locate(run, "/stream")
	s := &classic{call: c, out: c.openStream(c.warnUnflushed), run: run, modes: modes, subgraphs: asked.Subgraphs, after: after, attempt: 1, begun: map[string]bool{}}
	defer s.out.close()
	s.id.n = 1
	s.sendMetadata()
	if err := s.follow(t); err != nil {
		logBreak(c, s.out, err)
	}
	return nil
}

// logBreak notes why a stream ends early. It has no end frame, so its client rejoins.
func logBreak(c *call, out *eventStream, err error) {
	if out.ctx.Err() == nil {
		_ = c.explain(err) // it logs, and it is too late to send
	}
}

func (s *classic) follow(t *thread) (err error) {
	n := &narrator{ctx: s.out.ctx, assistant: t.assistant, audience: s}
	for e, err := range s.runner.Join(s.out.ctx, t.ID, s.run.ID, 0) {
		if err != nil {
			return err
		}
		s.id = frameID{position: e.Position}
		if err := n.hear(e); err != nil {
			return err
		}
	}
	if !isOver(s.run) { // its events are no longer kept
		s.run, err = s.runner.Run(s.out.ctx, t.ID, s.run.ID)
	}
	if err != nil || !isOver(s.run) {
		return err
	}
	if s.run.Status == runner.Failed {
		s.out.send("error", "", s.showFailure(s.run.Failure))
	}
	s.out.send("end", "", map[string]string{"run_id": wire.RunID(t.ID, s.run.ID), "status": runStatus(s.run)})
	return nil
}

// next numbers a frame, and reports whether the client lacks it and wants it.
func (s *classic) next(mode string) bool {
	s.id.n++
	return s.id.follows(s.after) && slices.Contains(s.modes, mode)
}

func (s *classic) send(event string, at place, data any) {
	if s.subgraphs && len(at.graph) > 0 {
		event += "|" + strings.Join(at.graph, "|")
	}
	s.out.send(event, s.id.String(), data)
}

func (s *classic) reaches(at place) bool { return s.subgraphs || len(at.graph) == 0 }

func (s *classic) sendMetadata() {
	if s.id.follows(s.after) {
		s.send("metadata", place{}, struct {
			Run     string `json:"run_id"`
			Thread  string `json:"thread_id"`
			Attempt int    `json:"attempt"`
		}{wire.RunID(s.run.Thread, s.run.ID), s.run.Thread, s.attempt})
	}
}

func (s *classic) runStarted(runner.Run, settings) {}
func (s *classic) taskStarted(place)               {}
func (s *classic) taskEnded(place, bool)           {}

func (s *classic) runEnded(run runner.Run) {
	s.run = run
	if run.Status != runner.Paused {
		return
	}
	s.id.n = 1 // the place of the values, whether or not they were told
	pause := map[string][]wire.Interrupt{interruptKey: wire.Interrupts(run.Interrupts)}
	for _, mode := range []string{modeUpdates, modeValues} {
		if s.next(mode) {
			s.send(mode, place{}, pause)
		}
	}
}

func (s *classic) wantsValues(at place) bool { return s.next(modeValues) && s.reaches(at) }

func (s *classic) values(at place, _ int64, shown values) error {
	s.send(modeValues, at, shown)
	return nil
}

func (s *classic) update(at place, shown values) {
	if s.next(modeUpdates) && s.reaches(at) {
		s.send(modeUpdates, at, map[string]values{at.node: shown})
	}
}

func (s *classic) custom(at place, data json.RawMessage) {
	if s.next(modeCustom) {
		s.send(modeCustom, at, data)
	}
}

type messageMetadata struct {
	Node      string `json:"langgraph_node"`
	Step      int    `json:"langgraph_step"`
	Namespace string `json:"langgraph_checkpoint_ns"`
}

func metadataAt(at place) messageMetadata {
	return messageMetadata{at.node, at.step, strings.Join(at.task, "|")}
}

func (s *classic) sendTuple(at place, m wire.Message) {
	if s.next(modeTuples) {
		s.send("messages", at, [2]any{m, metadataAt(at)})
	}
}

func (s *classic) announce(at place, id string) {
	if s.next(modeMessages) {
		s.send("messages/metadata", at, map[string]map[string]messageMetadata{id: {"metadata": metadataAt(at)}})
	}
}

func (s *classic) replyStarted(at place, id string, again bool) {
	s.begun[id] = s.id.position <= s.after.position
	if again {
		s.takeBack()
	} else {
		s.announce(at, id)
	}
}

// takeBack voids the tokens so far. The protocol's only way is to say that the run began again.
func (s *classic) takeBack() {
	s.attempt++
	if s.next(modeTuples) {
		s.sendMetadata()
	}
}

func (s *classic) replyGrew(at place, p piece, sofar *reply) {
	// The client may hold tokens of this reply that are no longer kept here.
	if p.late && p.opens && p.block == 0 && s.begun[sofar.id] && s.id.position > s.after.position {
		s.takeBack()
	}
	chunk := wire.Message{Type: wire.AI, ID: sofar.id, Content: wire.Content{Text: p.text}, Extra: wire.Extra{Reasoning: p.reasoning}}
	if p.call != nil {
		chunk.CallChunks = []wire.CallChunk{{Type: "tool_call_chunk", Index: p.call.Index, Args: p.call.Text}}
		if p.opens { // clients join each member of the chunks, names too
			chunk.CallChunks[0].ID, chunk.CallChunks[0].Name = p.call.ID, p.call.Name
		}
	}
	s.sendTuple(at, chunk)
	if s.next(modeMessages) {
		s.send("messages/partial", at, []wire.Message{wire.Reply(sofar.message())})
	}
}

func (s *classic) replyEnded(at place, whole agent.Message, _ *reply) {
	finish := wire.Response{FinishReason: wire.FinishReason(whole)}
	s.sendTuple(at, wire.Message{Type: wire.AI, ID: whole.ID, Response: finish})
	if s.next(modeMessages) {
		m := wire.Reply(whole)
		m.Response = finish
		s.send("messages/complete", at, []wire.Message{m})
	}
}

func (s *classic) message(at place, m wire.Message) {
	if m.Type == wire.Remove {
		return
	}
	s.sendTuple(at, m)
	s.announce(at, m.ID)
	if s.next(modeMessages) {
		s.send("messages/complete", at, []wire.Message{m})
	}
}
