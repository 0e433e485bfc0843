package provider

import (
	"fmt"
	"slices"

	"github.com/superstep/superstep/agent"
)

// A Request is ready for an adapter to translate. Its history has been through a
// [fitter], its names are legal, and its files are ones that the format takes. Its
// Cache is never CacheAuto unless the adapter should say nothing about caching.
type Request struct {
	agent.Request
	Quirks Quirk
	// Direct says that the server is the vendor's own, or a cloud's copy of it. Any
	// other may ignore what it does not know, so it is sent the plainest form.
	Direct bool
	// Asked says that the history ends with a plea for a tool, which later requests lack.
	Asked bool

	names toolNames
	// answerTool names the tool, if any, whose arguments are really the answer.
	answerTool string
}

// prepare returns req, which is valid, in the form that the plan calls for.
func (e *Endpoint) prepare(req agent.Request, p plan) (Request, error) {
	r := Request{Request: req, Quirks: p.quirks, Direct: e.direct, names: toolNames{}}
	r.MaxTokens = p.maxTokens
	r.chooseCache()
	if err := r.nameTools(); err != nil {
		return r, err
	}
	if len(r.OutputSchema) > 0 {
		r.placeSchema(e.api)
	}
	if r.ForceTool != "" {
		r.force()
	}
	if r.Quirks.Has(NoSystem) && r.System != "" {
		r.Messages = slices.Concat([]agent.Message{agent.UserMessage(r.System)}, r.Messages)
		r.System = ""
		r.Quirks |= Alternate
	}
	f := fitter{owner: e.owner, anyCallID: e.api.AnyCallID, filesInResults: e.direct, quirks: r.Quirks, names: r.names}
	r.Messages = f.fit(r.Messages)
	return r, nil
}

func (r *Request) chooseCache() {
	spoke := slices.ContainsFunc(r.Messages, func(m agent.Message) bool { return m.Role == agent.RoleAssistant })
	reused := r.Ongoing || spoke || len(r.Tools)+len(r.Settings.ProviderTools) > 0
	switch {
	case r.Quirks.Has(NoCache):
		r.Settings.Cache = agent.CacheAuto
	case r.Settings.Cache == agent.CacheAuto && reused:
		r.Settings.Cache = agent.CacheShort
	}
}

// Cached reports whether the prompt is to be written to a cache.
func (r Request) Cached() bool {
	return r.Settings.Cache == agent.CacheShort || r.Settings.Cache == agent.CacheLong
}

func (r *Request) nameTools() error {
	r.Tools = slices.Clone(r.Tools)
	for i, t := range r.Tools {
		legal := r.names.add(t.Name)
		if other := r.names[legal]; other != t.Name {
			return fmt.Errorf("%w: tools %q and %q would both be sent as %q: rename one", agent.ErrInvalidRequest, other, t.Name, legal)
		}
		r.Tools[i].Name = legal
		if r.Quirks.Has(PlainSchemas) {
			r.Tools[i].Schema = plainSchema(t.Schema)
		}
	}
	if r.ForceTool != "" {
		r.ForceTool = legalName(r.ForceTool)
	}
	return nil
}

// placeSchema leaves OutputSchema set only if the server is to enforce it.
//
// A vendor shows the schema to the model, and lets it call tools first. Servers
// such as llama.cpp, vLLM and Ollama turn it into a grammar that forbids calls,
// and show the model nothing. In the vendors' formats they may ignore it, but
// they do enforce the schema of a tool that must be called.
func (r *Request) placeSchema(api API) {
	schema := r.OutputSchema
	enforced := !r.Quirks.Has(NoFormat) && (api.Enforceable == nil || api.Enforceable(schema))
	if r.Direct && enforced {
		return
	}
	r.System = Paragraphs(r.System, "Give your final answer as bare JSON, with no code fence or comment, that satisfies this JSON Schema: "+string(schema))
	mayCall := len(r.Tools)+len(r.Settings.ProviderTools) > 0
	switch {
	case r.AnswerNow && api.Home != "" && r.ForceTool == "":
		r.answerTool = "final_answer"
		for r.names[r.answerTool] != "" {
			r.answerTool += "_"
		}
		r.Tools = []agent.ToolSpec{{Name: r.answerTool, Description: "Give your final answer.", Schema: schema}}
		r.ForceTool, r.OutputSchema, r.Settings.ProviderTools = r.answerTool, nil, nil
	case !enforced, mayCall && !r.AnswerNow:
		r.OutputSchema = nil
	}
}

// force offers only the forced tool to a server that may ignore a named choice.
// The adapter then requires a call to any tool.
func (r *Request) force() {
	if !r.Direct {
		r.Tools = slices.DeleteFunc(r.Tools, func(t agent.ToolSpec) bool { return t.Name != r.ForceTool })
		r.Settings.ProviderTools = nil
	}
	if r.Quirks.Has(AskForTool) {
		r.Messages = append(slices.Clip(r.Messages), agent.UserMessage(fmt.Sprintf("Reply by calling the %s tool.", r.ForceTool)))
		r.ForceTool, r.Asked = "", true
	}
}
