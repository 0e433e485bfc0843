package provider

import (
	"cmp"
	"context"
	"fmt"

	"github.com/superstep/superstep/agent"
)

// Send makes one request through an SDK and fills in out.
type Send func(ctx context.Context, req Request, out *Output) error

// model keeps its endpoint in a closure, so that it shows no key when it is printed.
type model struct {
	agent.ModelFunc
	info agent.ModelInfo
}

// Info implements the method that [agent.InfoOf] looks for.
func (m model) Info() agent.ModelInfo { return m.info }

// NewModel returns the model that send reaches. defaultMaxTokens is the limit for a
// format that needs one, if neither a request nor the Config has any.
func (e *Endpoint) NewModel(defaultMaxTokens int, send Send) agent.Model {
	generate := func(ctx context.Context, req agent.Request) (agent.Reply, error) {
		req.MaxTokens = cmp.Or(req.MaxTokens, e.MaxTokens, defaultMaxTokens)
		return e.generate(ctx, req, send)
	}
	return model{generate, agent.ModelInfo{MaxTokens: e.MaxTokens, ContextTokens: e.ContextTokens, WritesCache: true}}
}

func (e *Endpoint) generate(ctx context.Context, req agent.Request, send Send) (agent.Reply, error) {
	reply := agent.Reply{Provider: e.api.Provider, Model: e.Model}
	if err := e.validate(req); err != nil {
		return reply, err
	}
	p := plan{quirks: Quirk(e.learned.Load()), maxTokens: req.MaxTokens}
	for {
		wire, err := e.prepare(req, p)
		if err != nil {
			return reply, err
		}
		out := newOutput(req, wire)
		err = e.Call(ctx, func(ctx context.Context) error { return cmp.Or(send(ctx, wire, out), out.cutOff()) })
		if err != nil && !out.begun() && p.amend(err, e.api.Refusals) {
			continue
		}
		reply.Usage = out.Usage
		if out.Model != "" && out.Model != e.Model {
			reply.Model, reply.Requested = out.Model, e.Model
		}
		if err != nil {
			blameFiles(err, req.Messages)
			return reply, cmp.Or(out.callbackErr, err)
		}
		e.learned.Or(uint32(p.lasting))
		if out.Stop == agent.StopTruncated && p.cramped != nil {
			return reply, p.cramped // the window ended the reply, not the caller's limit
		}
		message, stop := out.finish(e.owner)
		if out.callbackErr != nil {
			return reply, out.callbackErr
		}
		reply.Message, reply.Stop = message, stop
		return reply, nil
	}
}

func (e *Endpoint) validate(req agent.Request) error {
	if err := req.Validate(); err != nil {
		return err
	}
	err := cmp.Or(e.api.checkExtra(req.Settings.Extra), e.api.checkFiles(req.Messages))
	if err != nil {
		return fmt.Errorf("%w: %w", agent.ErrInvalidRequest, err)
	}
	if len(req.Settings.ProviderTools) > 0 && e.api.Home == "" {
		return fmt.Errorf("%w: Chat Completions cannot limit or count a provider's tools: use openai.New or anthropic.New", agent.ErrInvalidRequest)
	}
	return nil
}
