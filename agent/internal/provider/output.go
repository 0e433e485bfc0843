package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
)

// Output is a reply as it comes off the wire.
type Output struct {
	Parts []Part
	Usage agent.Usage
	Model string
	// Stop stays empty until the stream has shown that the reply is whole.
	// StopEnd will do for a reply with calls.
	Stop agent.StopReason

	req         Request
	callbackErr error
	spoke       bool // something has gone to a callback
	reasoning   strings.Builder
	citations   []agent.Citation
	cited       map[agent.Citation]bool // some servers repeat them with every piece

	usedIDs callIDs // by the stored history
	liveIDs callIDs // and by the calls shown so far
	shown   map[string]*ShownCall
}

func newOutput(stored agent.Request, wire Request) *Output {
	o := &Output{req: wire, usedIDs: callIDs{}, shown: map[string]*ShownCall{}, cited: map[agent.Citation]bool{}}
	for _, m := range stored.Messages {
		for _, c := range m.Calls {
			o.usedIDs[c.ID] = 1
		}
	}
	return o
}

// Err returns the error of the caller's callback, after which the stream must be left.
func (o *Output) Err() error { return o.callbackErr }

// begun reports whether the server has started on the request, which then cannot be resent.
func (o *Output) begun() bool { return o.spoke || o.Usage != agent.Usage{} }

func (o *Output) cutOff() error {
	if o.Stop != "" {
		return nil
	}
	return &agent.ModelError{Message: "the stream was cut off before the reply was complete", Transient: true}
}

func emit[Piece any](o *Output, callback func(Piece) error, piece Piece) {
	o.spoke = true
	if callback != nil && o.callbackErr == nil {
		o.callbackErr = callback(piece)
	}
}

// Token passes a piece of text to the caller.
func (o *Output) Token(text string) {
	if text != "" && o.req.answerTool == "" {
		emit(o, o.req.OnToken, text)
	}
}

// Reason adds a piece to the readable reasoning, and passes it to the caller.
func (o *Output) Reason(text string) {
	if text != "" {
		o.reasoning.WriteString(text)
		emit(o, o.req.OnReasoning, text)
	}
}

// BreakReasoning ends a paragraph of reasoning, if there has been any.
func (o *Output) BreakReasoning() {
	if text := o.reasoning.String(); text != "" && !strings.HasSuffix(text, "\n\n") {
		o.Reason("\n\n")
	}
}

// Cite adds a source for the text that follows the Parts so far. Its Start and End count from there.
func (o *Output) Cite(c agent.Citation) {
	for _, p := range o.Parts {
		c.Start += len(p.Text)
		c.End += len(p.Text)
	}
	if !o.cited[c] {
		o.cited[c] = true
		o.citations = append(o.citations, c)
	}
}

// A ShownCall is a call whose arguments are passed to the caller as they come.
type ShownCall struct {
	out   *Output
	piece agent.CallPiece
	sent  strings.Builder
}

// ShowCall tells the caller of a call that has begun. Calls must be shown in the
// order of the reply, so that they get the same IDs here as there.
func (o *Output) ShowCall(id, name string) *ShownCall {
	if o.liveIDs == nil {
		o.liveIDs = maps.Clone(o.usedIDs)
	}
	return o.show(o.stored(agent.ToolCall{ID: id, Name: name}, o.liveIDs))
}

func (o *Output) show(call agent.ToolCall) *ShownCall {
	c := &ShownCall{out: o, piece: agent.CallPiece{Index: len(o.shown), ID: call.ID, Name: call.Name}}
	o.shown[call.ID] = c
	c.send("")
	return c
}

// Add passes on a piece of the arguments. A nil call takes them and does nothing.
func (c *ShownCall) Add(text string) {
	if c != nil && text != "" {
		c.sent.WriteString(text)
		c.send(text)
	}
}

// Arguments returns all that has been added.
func (c *ShownCall) Arguments() string {
	if c == nil {
		return ""
	}
	return c.sent.String()
}

func (c *ShownCall) send(text string) {
	if c.out.req.answerTool == "" {
		c.piece.Text = text
		emit(c.out, c.out.req.OnArguments, c.piece)
	}
}

// stored returns a call under the caller's name for its tool, and an ID of its own.
func (o *Output) stored(c agent.ToolCall, ids callIDs) agent.ToolCall {
	c.ID = ids.unique(cmp.Or(c.ID, "call"))
	c.Name = o.req.names.stored(c.Name)
	return c
}

// finish returns the message of a reply that is whole.
func (o *Output) finish(owner string) (agent.Message, agent.StopReason) {
	msg := assemble(distinctCalls(o.Parts), owner)
	msg.Reasoning = strings.TrimSpace(o.reasoning.String())
	msg.Citations = o.citations
	if o.req.answerTool != "" {
		if i := slices.IndexFunc(msg.Calls, func(c agent.ToolCall) bool { return c.Name == o.req.answerTool }); i >= 0 {
			msg.Text = msg.Calls[i].Arguments
		}
		msg.Calls, msg.Opaque, msg.Citations = nil, nil, nil
		emit(o, o.req.OnToken, msg.Text)
	}
	if o.Stop != agent.StopEnd {
		// Without its calls, an unfinished reply cannot be run by mistake.
		msg.Calls, msg.Opaque = nil, nil
		return msg, o.Stop
	}
	if len(msg.Calls) == 0 {
		return msg, agent.StopEnd
	}
	for i := range msg.Calls {
		msg.Calls[i] = o.stored(msg.Calls[i], o.usedIDs)
		o.showRest(msg.Calls[i])
	}
	return msg, agent.StopToolCalls
}

// showRest passes on what the stream held back of a call, or never sent in pieces.
func (o *Output) showRest(call agent.ToolCall) {
	c := o.shown[call.ID]
	if c == nil {
		c = o.show(call)
	}
	if rest, ok := strings.CutPrefix(call.Arguments, c.sent.String()); ok {
		c.Add(rest)
	}
}

// Offers reports whether a tool of that name on the wire is on offer.
func (o *Output) Offers(name string) bool { return o.req.names[name] != "" }
