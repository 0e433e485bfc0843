package server

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/runner"
)

// framesPerEvent is the room that each of the runner's positions has among sequence
// numbers. The frames beyond it share the last, and differ only in their IDs.
const framesPerEvent = 256

// maxFilters bounds the channels and the namespaces of a subscription.
const maxFilters = 1000

func (id frameID) seq() int64 { return id.position*framesPerEvent + min(id.n, framesPerEvent-1) }

// An object is one of the protocol's many small shapes, which are only ever written.
type object map[string]any

type subscription struct {
	Channels   []string   `json:"channels"`
	Namespaces [][]string `json:"namespaces"`
	Depth      *int       `json:"depth"`
	Since      int64      `json:"since"`
}

func (s *subscription) covers(channel string, namespace []string) bool {
	if !slices.Contains(s.Channels, channel) {
		return false
	}
	if len(s.Namespaces) == 0 {
		return true
	}
	return slices.ContainsFunc(s.Namespaces, func(prefix []string) bool {
		below := len(namespace) - len(prefix)
		return below >= 0 && (s.Depth == nil || below <= *s.Depth) && slices.EqualFunc(namespace[:len(prefix)], prefix, segmentMatches)
	})
}

// anticipate widens the subscription that the SDK makes along with a run. The SDK replaces
// it once the program asks for more, but stops listening if this one tells of the run's end
// first. A run that is quicker than the network would then seem to have said nothing.
func (s *subscription) anticipate() {
	if slices.Equal(s.Channels, []string{"lifecycle", "input", modeValues}) {
		s.Channels = append(s.Channels, modeMessages, "tools", modeCustom)
	}
}

// segmentMatches lets a node's name stand for any of its tasks.
func segmentMatches(segment, pattern string) bool {
	node, _, _ := strings.Cut(segment, ":")
	return pattern == segment || pattern == node
}

// A subscriber is the audience of a thread's stream, in the protocol of threads.stream.
// A client opens several and merges them, so a frame has the same ID in each.
type subscriber struct {
	*call
	subscription
	out    *eventStream
	thread *thread
	id     frameID
	time   int64
}

func streamEvents(c *call) error {
	s := &subscriber{call: c}
	if err := c.decode(&s.subscription); err != nil {
		return err
	}
	if len(s.Channels) == 0 || len(s.Channels) > maxFilters || len(s.Namespaces) > maxFilters {
		return invalid("channels must list from 1 to %d, and namespaces at most as many", maxFilters)
	}
	s.anticipate()
	// Clients subscribe to a thread before it exists.
	if _, err := c.findThread(); err != nil {
		return err
	}
	release, err := c.streams.admit(c.user.ID, c.limits)
	if err != nil {
		return err
	}
	defer release()
	s.out = c.openStream(c.warnUnflushed)
	defer s.out.close()
	if err := s.follow(); err != nil {
		logBreak(c, s.out, err)
	}
	return nil
}

func (s *subscriber) follow() error {
	n := &narrator{ctx: s.out.ctx, audience: s}
	var runID int64
	for e, err := range s.runner.Follow(s.out.ctx, s.threadID, 0) {
		if err != nil {
			return err
		}
		// Somebody else may have made the thread since, or made it again.
		if e.RunID != runID || e.Kind == runner.RunStart {
			s.thread, err = s.needThread()
			if err != nil || s.thread.assistant == nil {
				return err
			}
			runID, n.assistant = e.RunID, s.thread.assistant
		}
		if s.thread.gaps.hideRun(e.RunID) && e.RunID != n.run.ID { // one that was heard to start is heard to end
			continue
		}
		s.id, s.time = frameID{position: e.Position}, e.Time.UnixMilli()
		if err := n.hear(e); err != nil {
			return err
		}
	}
	return nil
}

type eventFrame struct {
	Type   string      `json:"type"`
	ID     string      `json:"event_id"`
	Seq    int64       `json:"seq"`
	Method string      `json:"method"`
	Params eventParams `json:"params"`
}

type eventParams struct {
	Namespace []string `json:"namespace"`
	Time      int64    `json:"timestamp"`
	Node      string   `json:"node,omitzero"`
	Data      any      `json:"data"`
}

func (s *subscriber) send(method string, namespace []string, node string, data any) {
	s.id.n++
	channel, _, _ := strings.Cut(method, ".")
	if s.id.seq() <= s.Since || !s.covers(channel, namespace) {
		return
	}
	params := eventParams{append([]string{}, namespace...), s.time, node, data}
	s.out.send(method, s.id.String(), eventFrame{"event", s.id.String(), s.id.seq(), method, params})
}

func (s *subscriber) runStarted(run runner.Run, asked settings) {
	s.send("lifecycle", nil, "", object{"event": "running", "graph_name": s.thread.assistant.name, "run_id": wire.RunID(run.Thread, run.ID)})
	if len(asked.Answered) > 0 {
		s.send("input.answered", nil, "", object{"interrupt_ids": asked.Answered})
	}
}

func (s *subscriber) runEnded(run runner.Run) {
	s.id.n = 2 // the places of the checkpoint and the values, whether or not they were told
	ending := object{"event": "completed", "graph_name": s.thread.assistant.name, "run_id": wire.RunID(run.Thread, run.ID)}
	switch run.Status {
	case runner.Failed:
		ending["event"], ending["error"] = "failed", s.showFailure(run.Failure).Message
	case runner.Paused:
		for _, in := range wire.Interrupts(run.Interrupts) {
			s.send("input.requested", nil, "", object{"interrupt_id": in.ID, "payload": in.Value})
		}
		ending["event"] = "interrupted"
	case runner.Cancelled:
		ending["event"] = "interrupted"
	}
	s.send("lifecycle", nil, "", ending)
}

func (s *subscriber) taskStarted(at place) {
	s.send("lifecycle", at.task, "", object{"event": "started", "graph_name": at.node})
}

func (s *subscriber) taskEnded(at place, failed bool) {
	ending := object{"event": "completed", "graph_name": at.node}
	if failed {
		ending["event"] = "failed"
	}
	s.send("lifecycle", at.task, "", ending)
}

func (s *subscriber) wantsValues(at place) bool {
	fresh := frameID{s.id.position, 2}.seq() > s.Since
	return fresh && (s.covers(modeValues, at.graph) || s.covers("checkpoints", at.graph))
}

func (s *subscriber) values(at place, checkpoint int64, shown values) error {
	if len(at.graph) == 0 && checkpoint != 0 && s.covers("checkpoints", nil) {
		if err := s.sendCheckpoint(checkpoint); err != nil {
			return err
		}
	}
	s.id.n = 1
	s.send(modeValues, at.graph, "", shown)
	return nil
}

func (s *subscriber) sendCheckpoint(n int64) error {
	tree := s.thread.tree(s.ctx)
	entry, err := tree.at(n)
	if err != nil {
		return err
	}
	parent, err := tree.parentOf(entry)
	if err != nil {
		return err
	}
	s.send("checkpoints", nil, "", object{
		"id": wire.CheckpointID(s.threadID, n), "parent_id": wire.CheckpointID(s.threadID, parent), "step": entry.Step, "source": sourceOf(entry),
	})
	return nil
}

func (s *subscriber) update(at place, shown values) {
	s.send(modeUpdates, at.graph, at.node, object{"node": at.node, "values": shown})
}

func (s *subscriber) custom(at place, data json.RawMessage) {
	s.send(modeCustom, at.graph, "", object{"payload": data})
}

// sendPart sends an event in the life of a message. Clients tell the messages of one
// task apart by run_id.
func (s *subscriber) sendPart(at place, id, event string, data object) {
	data["event"], data["run_id"] = event, id
	s.send(modeMessages, at.task, at.node, data)
}

func (s *subscriber) replyStarted(at place, id string, _ bool) {
	s.sendPart(at, id, "message-start", object{"id": id, "role": wire.AI})
}

func (s *subscriber) replyGrew(at place, p piece, sofar *reply) {
	empty, delta := textContent(""), object{"type": "text-delta", "text": p.text}
	switch {
	case p.call != nil:
		empty = object{"type": "tool_call_chunk", "id": p.call.ID, "name": p.call.Name, "args": "", "index": p.block}
		delta = object{"type": "tool-call-delta", "args": p.call.Text}
	case p.reasoning != "":
		empty, delta = reasoningContent(""), object{"type": "reasoning-delta", "reasoning": p.reasoning}
	}
	if p.opens {
		s.sendPart(at, sofar.id, "content-block-start", object{"index": p.block, "content": empty})
	}
	s.sendPart(at, sofar.id, "content-block-delta", object{"index": p.block, "delta": delta})
}

func textContent(text string) object { return object{"type": "text", "text": text} }

func reasoningContent(text string) object { return object{"type": "reasoning", "reasoning": text} }

func (s *subscriber) replyEnded(at place, whole agent.Message, sent *reply) {
	// How many frames came before depends on the tokens that this stream heard.
	s.id.n = max(s.id.n, int64(2*len(sent.blocks)+1))
	for i, b := range sent.blocks {
		s.sendPart(at, whole.ID, "content-block-finish", object{"index": i, "content": finishedContent(b)})
	}
	s.sendPart(at, whole.ID, "message-finish", object{})
	for _, call := range wire.Reply(whole).Calls {
		s.send("tools", at.task, at.node, object{"event": "tool-started", "tool_call_id": call.ID, "tool_name": call.Name, "input": call.Args})
	}
}

func finishedContent(b *block) object {
	switch b.key {
	case textBlock:
		return textContent(b.text.String())
	case reasoningBlock:
		return reasoningContent(b.text.String())
	}
	args, ok := wire.Arguments(b.text.String())
	if !ok {
		return object{"type": "invalid_tool_call", "id": b.id, "name": b.name, "args": b.text.String()}
	}
	return object{"type": "tool_call", "id": b.id, "name": b.name, "args": args}
}

// message tells only tools' results. Other whole messages come with the values.
func (s *subscriber) message(at place, m wire.Message) {
	switch {
	case m.Type != wire.Tool:
	case m.Status == wire.Failed:
		s.send("tools", at.task, at.node, object{"event": "tool-error", "tool_call_id": m.CallID, "message": m.Content.Text})
	default:
		s.send("tools", at.task, at.node, object{"event": "tool-finished", "tool_call_id": m.CallID, "output": m})
	}
}
