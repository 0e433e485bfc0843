package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/superstep/superstep/agent"
)

// Send makes one request through an SDK and fills in out. The request is valid,
// its names and IDs are legal, and it holds no other provider's reasoning.
type Send func(ctx context.Context, req agent.Request, out *Output) error

// Output is a reply as it comes off the wire.
type Output struct {
	Parts []Part
	Usage agent.Usage
	Model string
	// Stop stays empty until the stream has shown that the reply is whole.
	// StopEnd will do for a reply with calls.
	Stop agent.StopReason

	onToken  func(string) error
	tokenErr error
}

// Token passes a piece of text to the caller.
func (o *Output) Token(text string) error {
	if o.onToken != nil && text != "" {
		o.tokenErr = o.onToken(text)
	}
	return o.tokenErr
}

// NewModel returns the model that send reaches.
func (e *Endpoint) NewModel(send Send) agent.Model {
	// As a closure, the model shows no key when it is printed.
	return agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
		return e.generate(ctx, req, send)
	})
}

func (e *Endpoint) generate(ctx context.Context, req agent.Request, send Send) (agent.Reply, error) {
	reply := agent.Reply{Provider: e.api.Provider, Model: e.Model}
	if err := req.Validate(); err != nil {
		return reply, err
	}
	wire, names, err := e.toWire(req)
	if err != nil {
		return reply, err
	}
	call, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	out := &Output{onToken: req.OnToken}
	err = send(call, wire, out)
	// Reasoning is bound to the history and account that it came from, so an
	// edit, a trim or a fork can void it. The conversation is good without it.
	if Rejected(err, e.api.StaleReasoning...) && dropReasoning(wire.Messages) {
		err = send(call, wire, out)
	}
	reply.Usage, reply.Model = out.Usage, cmp.Or(out.Model, e.Model)

	switch {
	case out.tokenErr != nil:
		return reply, out.tokenErr
	case err == nil && out.Stop != "":
		reply.Message, reply.Stop = e.fromWire(out, names, req.Messages)
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case call.Err() != nil:
		err = &agent.ModelError{Message: fmt.Sprintf("no complete reply within the timeout of %v", e.Timeout), Transient: true}
	case err == nil:
		err = &agent.ModelError{Message: "the stream was cut off before the reply was complete", Transient: true}
	}
	return reply, e.modelError(err)
}

func dropReasoning(messages []agent.Message) (dropped bool) {
	for i, m := range messages {
		dropped = dropped || len(m.Opaque) > 0
		messages[i].Opaque = nil
	}
	return dropped
}

func (e *Endpoint) fromWire(out *Output, names toolNames, history []agent.Message) (agent.Message, agent.StopReason) {
	msg := assemble(out.Parts, e.owner)
	if out.Stop != agent.StopEnd {
		// Without its calls, an unfinished reply cannot be run by mistake.
		return agent.Message{Role: msg.Role, Text: msg.Text}, out.Stop
	}
	if len(msg.Calls) == 0 {
		return msg, agent.StopEnd
	}
	ids := callIDs{}
	for _, m := range history {
		for _, c := range m.Calls {
			ids[c.ID] = 1
		}
	}
	for i, c := range msg.Calls {
		msg.Calls[i].ID = ids.unique(cmp.Or(c.ID, "call"))
		msg.Calls[i].Name = cmp.Or(names[c.Name], c.Name)
	}
	return msg, agent.StopToolCalls
}

// toWire returns a copy of req that the provider accepts.
func (e *Endpoint) toWire(req agent.Request) (agent.Request, toolNames, error) {
	names := toolNames{}
	req.Tools = slices.Clone(req.Tools)
	for i, t := range req.Tools {
		legal := names.add(t.Name)
		if other := names[legal]; other != t.Name {
			return req, nil, fmt.Errorf("%w: tools %q and %q would both be sent as %q: rename one", agent.ErrInvalidRequest, other, t.Name, legal)
		}
		req.Tools[i].Name = legal
	}
	if req.ForceTool != "" {
		req.ForceTool = legalName(req.ForceTool)
	}
	ids, sentAs := callIDs{}, map[string]string{}
	req.Messages = slices.Clone(req.Messages)
	for i := range req.Messages {
		m := &req.Messages[i]
		m.Calls, m.Results = slices.Clone(m.Calls), slices.Clone(m.Results)
		for j, c := range m.Calls {
			id := c.ID
			if !e.api.AnyCallID {
				id = legalName(id)
			}
			sentAs[c.ID] = ids.unique(id)
			m.Calls[j].ID, m.Calls[j].Name = sentAs[c.ID], names.add(c.Name)
		}
		for j, r := range m.Results {
			m.Results[j].CallID = sentAs[r.CallID]
		}
		if slices.ContainsFunc(m.Opaque, func(o agent.Opaque) bool { return o.Provider != e.owner }) {
			m.Opaque = nil
		}
	}
	return req, names, nil
}
