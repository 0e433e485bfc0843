// Package openai provides models that speak OpenAI's APIs, through the official SDK.
//
// [New] uses the Responses API, which OpenAI's reasoning models need in order to
// call tools. [NewCompatible] uses Chat Completions, which servers such as
// Ollama, llama.cpp and vLLM offer. Both always stream, and make one attempt:
// see [agent.RetryPolicy].
package openai

import (
	"errors"
	"net/http"
	"time"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// Config describes a model and where to reach it.
type Config struct {
	// Model is the server's name for the model. It is required.
	Model string
	// APIKey defaults to OPENAI_API_KEY, but only for [New] at OpenAI's own URL.
	APIKey string
	// BaseURL usually ends in /v1. [NewCompatible] requires it, and for [New] it
	// defaults to OpenAI's.
	BaseURL string
	// HTTPClient is optional. Redirects are never followed.
	HTTPClient *http.Client
	// Timeout limits one call, its stream included. The default is ten minutes.
	Timeout time.Duration
	// Extra adds fields to each request's body by dotted path, such as
	// "temperature" or "reasoning.effort". Fields that the adapter sets are refused.
	Extra map[string]any
	// MaxCompletionTokens makes [NewCompatible] send the token limit as
	// max_completion_tokens, for servers that refuse max_tokens.
	MaxCompletionTokens bool
}

// connect returns options for a bare service. The SDK's client is not used,
// because it sends the environment's credentials to any URL.
func (c Config) connect(api provider.API) (*provider.Endpoint, []option.RequestOption, error) {
	e, err := provider.NewEndpoint(api, provider.Config{
		Model: c.Model, APIKey: c.APIKey, BaseURL: c.BaseURL, HTTPClient: c.HTTPClient, Timeout: c.Timeout, Extra: c.Extra,
	})
	if err != nil {
		return nil, nil, err
	}
	options := append(provider.ExtraOptions(e, option.WithJSONSet),
		option.WithBaseURL(e.BaseURL),
		option.WithHTTPClient(e.HTTPClient),
		option.WithMaxRetries(0),
		option.WithMiddleware(provider.Middleware),
	)
	if e.APIKey != "" {
		options = append(options, option.WithAPIKey(e.APIKey))
	}
	return e, options, nil
}

func streamError(err error) error {
	if event, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return provider.StreamError(event.Event.Data)
	}
	return err
}

// resultText marks a failure in the text, since neither API has a field for it.
func resultText(r agent.ToolResult) string {
	if r.IsError {
		return "Error: " + r.Text
	}
	return r.Text
}

// optional leaves a zero value out of the request.
func optional[T comparable](v T) (opt param.Opt[T]) {
	var zero T
	if v == zero {
		return opt
	}
	return param.NewOpt(v)
}
