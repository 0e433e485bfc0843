// Package anthropic provides models that speak Anthropic's Messages API, through
// the official SDK. They always stream, and make one attempt: see [agent.RetryPolicy].
package anthropic

import (
	"context"
	"fmt"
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
	// APIKey defaults to ANTHROPIC_API_KEY, but only at Anthropic's own URL.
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
}

// New returns a model. The API insists on a token limit, so a request without
// one is given 16,384.
func New(c Config) (agent.Model, error) {
	e, err := provider.NewEndpoint(provider.API{
		Provider:       "anthropic",
		Home:           "https://api.anthropic.com",
		Env:            "ANTHROPIC",
		Reserved:       []string{"model", "messages", "system", "tools", "tool_choice", "output_config.format", "max_tokens", "stream"},
		StaleReasoning: []string{"`thinking` block", "`redacted_thinking` block"},
	}, provider.Config(c))
	if err != nil {
		return nil, err
	}
	options := append(provider.ExtraOptions(e, option.WithJSONSet),
		option.WithoutEnvironmentDefaults(),
		option.WithoutOpenTelemetry(),
		option.WithBaseURL(e.BaseURL),
		option.WithHTTPClient(e.HTTPClient),
		option.WithMaxRetries(0),
		option.WithMiddleware(provider.Middleware),
	)
	if e.APIKey != "" {
		options = append(options, option.WithAPIKey(e.APIKey))
	}
	service := sdk.NewMessageService(options...)
	return e.NewModel(func(ctx context.Context, req agent.Request, out *provider.Output) error {
		err := readStream(service.NewStreaming(ctx, messageParams(c.Model, req)), out)
		if req.ForceTool == "" || !provider.Rejected(err, "tool_choice") {
			return err
		}
		// Models that think cannot be forced, so they are asked.
		ask := agent.UserMessage(fmt.Sprintf("Reply by calling the %s tool.", req.ForceTool))
		req.ForceTool, req.Messages = "", append(slices.Clip(req.Messages), ask)
		err = readStream(service.NewStreaming(ctx, messageParams(c.Model, req)), out)
		// The thinking is bound to a history that will not be sent again.
		out.Parts = slices.DeleteFunc(out.Parts, func(p provider.Part) bool { return p.Data != "" })
		return err
	}), nil
}
