// Package openai provides models that speak OpenAI's APIs, through the official SDK.
//
// [New] uses the Responses API, which OpenAI's reasoning models need in order to
// call tools. [NewCompatible] uses Chat Completions, which servers such as
// Ollama, llama.cpp and vLLM offer. Both always stream, and make one attempt:
// see [agent.RetryPolicy]. [NewEmbedder] turns texts into vectors.
package openai

import (
	"cmp"
	"mime"
	"net/http"
	"time"

	"github.com/openai/openai-go/v3/option"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

const (
	home      = "https://api.openai.com/v1"
	envPrefix = "OPENAI"
)

// Config describes a model and where to reach it.
type Config struct {
	// Model is the server's name for the model. It is required.
	Model string
	// APIKey defaults to OPENAI_API_KEY, but only at OpenAI's own URL, without
	// Options, and never for [NewCompatible].
	APIKey string
	// BaseURL usually ends in /v1. The default is OpenAI's, but [NewCompatible] has none.
	BaseURL string
	// HTTPClient is optional. Redirects are never followed.
	HTTPClient *http.Client
	// Timeout limits one call, its stream included. The default is ten minutes.
	Timeout time.Duration
	// Extra adds fields to each request's body by dotted path, such as
	// "top_p" or "reasoning.effort". Fields that the adapter sets are refused.
	Extra map[string]any
	// MaxCompletionTokens makes [NewCompatible] send the token limit as
	// max_completion_tokens, for servers that ignore max_tokens.
	MaxCompletionTokens bool
	// MaxTokens limits a reply if neither its request nor its agent has a limit.
	MaxTokens int
	// ContextTokens is the size of the model's context window. Under a cap on tokens or
	// cost, an agent needs it for documents and the provider's tools: see [agent.ModelInfo].
	ContextTokens int
	// Options are the SDK's own, such as those of its package azure. They may
	// stand in for BaseURL and APIKey.
	Options []option.RequestOption
}

// connect returns options for a bare service. The SDK's NewClient is not used,
// because it sends the environment's credentials to any URL.
func (c Config) connect(api provider.API, middleware option.Middleware) (*provider.Endpoint, []option.RequestOption, error) {
	e, err := provider.NewEndpoint(api, provider.Config{
		Model: c.Model, APIKey: c.APIKey, BaseURL: c.BaseURL, HTTPClient: c.HTTPClient, Timeout: c.Timeout,
		Extra: c.Extra, MaxTokens: c.MaxTokens, ContextTokens: c.ContextTokens, HasOptions: len(c.Options) > 0,
	})
	if err != nil {
		return nil, nil, err
	}
	options := []option.RequestOption{option.WithHTTPClient(e.HTTPClient), option.WithMiddleware(middleware)}
	if e.BaseURL != "" {
		options = append(options, option.WithBaseURL(e.BaseURL))
	}
	if e.APIKey != "" {
		options = append(options, option.WithAPIKey(e.APIKey))
	}
	options = append(options, c.Options...)
	return e, append(options, option.WithMaxRetries(0)), nil
}

// extraOptions lays a request's own fields over the model's Extra, and its Extra over both.
func extraOptions(e *provider.Endpoint, req provider.Request, settings map[string]any) []option.RequestOption {
	if t := req.Settings.Temperature; t != nil {
		settings["temperature"] = *t
	}
	return provider.ExtraOptions(option.WithJSONSet, e.Extra, settings, req.Settings.Extra)
}

// resultText marks a failure in the text, since neither API has a field for it.
func resultText(r agent.ToolResult) string {
	if r.IsError {
		return "Error: " + r.Text
	}
	return r.Text
}

// fileName returns a name for f. Both APIs insist on one, and go by its extension.
func fileName(f agent.File) string {
	extensions, _ := mime.ExtensionsByType(provider.MediaType(f)) // there may be none
	return cmp.Or(f.Name, "file"+cmp.Or(extensions...))
}
