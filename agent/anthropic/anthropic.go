// Package anthropic provides models that speak Anthropic's Messages API, through
// the official SDK. They always stream, and make one attempt: see [agent.RetryPolicy].
package anthropic

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// Config describes a model and where to reach it.
type Config struct {
	// Model is Anthropic's name for the model. It is required.
	Model string
	// APIKey defaults to ANTHROPIC_API_KEY, but only at Anthropic's own URL and
	// without Options.
	APIKey string
	// BaseURL is the part before /v1/messages. The default is Anthropic's.
	BaseURL string
	// HTTPClient is optional. Redirects are never followed.
	HTTPClient *http.Client
	// Timeout limits one call, its stream included. The default is ten minutes.
	Timeout time.Duration
	// Extra adds fields to each request's body by dotted path, such as
	// "thinking.type" or "output_config.effort". Fields that the adapter sets are refused.
	Extra map[string]any
	// MaxTokens limits a reply if neither its request nor its agent has a limit. The
	// API insists on one, so the default is 16,384, plus any thinking budget in Extra.
	MaxTokens int
	// ContextTokens is the size of the model's context window. Under a cap on tokens or
	// cost, an agent needs it for documents and the provider's tools: see [agent.ModelInfo].
	ContextTokens int
	// Options are the SDK's own, such as those of its packages bedrock and vertex.
	// They may stand in for BaseURL and APIKey.
	Options []option.RequestOption
}

const defaultMaxTokens = 16384

var api = provider.API{
	Provider:    "anthropic",
	Home:        "https://api.anthropic.com",
	Env:         "ANTHROPIC",
	Reserved:    []string{"model", "messages", "system", "tools", "tool_choice", "output_config.format", "max_tokens", "stream"},
	CheckFile:   checkFile,
	Enforceable: func(schema json.RawMessage) bool { return outputFormat(schema) != nil },
	Refusals: []provider.Refusal{
		// A turn that another model began has no thinking, and cannot go on with any.
		{Words: provider.Words("expected `thinking` or `redacted_thinking`"), Quirk: provider.NoThinking},
		{Words: provider.Words(`output_config\.format|output.format|schemas? (contains|is too complex)|compiled grammar`), Quirk: provider.NoFormat},
	},
}

// New returns a model.
func New(c Config) (agent.Model, error) {
	if budget := thinkingBudget(c.Extra); budget > 0 && c.MaxTokens == 0 {
		c.MaxTokens = budget + defaultMaxTokens
	}
	e, err := provider.NewEndpoint(api, provider.Config{
		Model: c.Model, APIKey: c.APIKey, BaseURL: c.BaseURL, HTTPClient: c.HTTPClient, Timeout: c.Timeout,
		Extra: c.Extra, MaxTokens: c.MaxTokens, ContextTokens: c.ContextTokens, HasOptions: len(c.Options) > 0,
	})
	if err != nil {
		return nil, err
	}
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(),
		option.WithoutOpenTelemetry(),
		option.WithBaseURL(e.BaseURL),
		option.WithHTTPClient(e.HTTPClient),
		option.WithMiddleware(provider.StreamMiddleware),
	}
	if e.APIKey != "" {
		options = append(options, option.WithAPIKey(e.APIKey))
	}
	options = append(options, c.Options...)
	if c.BaseURL != "" {
		options = append(options, option.WithBaseURL(e.BaseURL)) // over a cloud's public address
	}
	options = append(options, option.WithMaxRetries(0))
	return e.NewModel(defaultMaxTokens, sender{e, sdk.NewMessageService(options...)}.send), nil
}

// WebSearch returns Anthropic's own web search, for [agent.Settings.ProviderTools].
func WebSearch(maxUses int) agent.ProviderTool {
	return agent.ProviderTool{Definition: json.RawMessage(`{"type":"web_search_20250305","name":"web_search"}`), MaxUses: maxUses}
}

type sender struct {
	endpoint *provider.Endpoint
	service  sdk.MessageService
}

// send gets one reply. That takes several requests if Anthropic pauses between uses
// of its own tools, and together they keep to the limits of the first.
func (s sender) send(ctx context.Context, req provider.Request, out *provider.Output) error {
	uses := &useMeter{limit: req.Settings.MaxProviderCalls(), byName: map[string]int{}}
	for {
		var res *http.Response
		stream := s.service.NewStreaming(ctx, s.params(req, out, uses.byName), append(s.settings(req), option.WithResponseInto(&res))...)
		if err := checkDocumentsWereRead(req, res); err != nil {
			_ = stream.Close() // the reply is not wanted
			return err
		}
		r := reply{out: out, before: out.Usage, uses: uses}
		if err := r.read(stream); err != nil {
			return err
		}
		req.MaxTokens -= int(r.usage.output)
		req.ForceTool = ""
		paused := r.reason == sdk.StopReasonPauseTurn && out.Stop != ""
		if !paused || out.Usage.ProviderCalls == r.before.ProviderCalls || req.MaxTokens <= 0 {
			break
		}
		out.Stop = ""
	}
	if req.Asked {
		// The thinking is bound to a history that will not be sent again.
		out.Parts = slices.DeleteFunc(out.Parts, func(p provider.Part) bool { return p.Data != "" })
	}
	return nil
}

// checkDocumentsWereRead fails for llama.cpp, which passes over a PDF without a word.
func checkDocumentsWereRead(req provider.Request, res *http.Response) error {
	if res == nil || res.Header.Get("Server") != "llama.cpp" {
		return nil
	}
	for _, m := range req.Messages {
		for _, f := range m.Files {
			if !provider.IsImage(f) {
				cause := &agent.FileError{Name: f.Name, MediaType: f.MediaType, Reason: "llama.cpp reads no documents"}
				return &agent.ModelError{Status: http.StatusUnsupportedMediaType, Message: cause.Error(), Cause: cause}
			}
		}
	}
	return nil
}
