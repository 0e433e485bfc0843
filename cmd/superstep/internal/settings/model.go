package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/agent/openai"
)

// Rehearsal is the name of the stand-in model.
const Rehearsal = "rehearsal"

// ErrNoModel says how to set a model.
var ErrNoModel = errors.New(`no model is set. Add one of these to the command:
  --model rehearsal              try the workflow offline, with stand-in replies
  --model openai:NAME            with the key in OPENAI_API_KEY
  --model anthropic:NAME         with the key in ANTHROPIC_API_KEY
  --model ollama:NAME            on this machine, or at OLLAMA_HOST
  --model NAME --base-url URL    any OpenAI-compatible server, with any key in SUPERSTEP_API_KEY
or set SUPERSTEP_MODEL, or model in the settings file`)

const (
	viaOpenAI     = "openai"
	viaAnthropic  = "anthropic"
	viaOllama     = "ollama"
	viaCompatible = ""
)

// providerOf returns the provider that a model's name starts with. Any other
// name is a compatible server's own, which may have a colon too.
func providerOf(model string) string {
	switch provider, _, _ := strings.Cut(strings.ToLower(model), ":"); provider {
	case viaOpenAI, viaAnthropic, viaOllama, Rehearsal:
		return provider
	}
	return viaCompatible
}

// usual returns the address that the provider's own programs would use, and the
// variable with the key for that address.
func usual(provider string) (address, keyEnv string) {
	switch provider {
	case viaOpenAI:
		return cmp.Or(os.Getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1"), "OPENAI_API_KEY"
	case viaAnthropic:
		return cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com"), "ANTHROPIC_API_KEY"
	case viaOllama:
		host := strings.TrimRight(cmp.Or(os.Getenv("OLLAMA_HOST"), "127.0.0.1"), "/")
		if !strings.Contains(host, ":") {
			host += ":11434"
		}
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		return host + "/v1", otherKeyEnv
	}
	return os.Getenv("OPENAI_BASE_URL"), "OPENAI_API_KEY"
}

// otherKeyEnv has the key for an address that a flag or a profile names.
const otherKeyEnv = "SUPERSTEP_API_KEY"

func (p Profile) address() string {
	address, _ := usual(providerOf(p.Model))
	return cmp.Or(p.BaseURL, address)
}

// keyEnv names the variable with the key. A provider's own goes only to its usual address.
func (p Profile) keyEnv() string {
	if address, keyEnv := usual(providerOf(p.Model)); sameURL(address, p.address()) {
		return cmp.Or(p.APIKeyEnv, keyEnv)
	}
	return cmp.Or(p.APIKeyEnv, otherKeyEnv)
}

func (p Profile) model() (agent.Model, error) {
	provider, address, key := providerOf(p.Model), p.address(), os.Getenv(p.keyEnv())
	name := p.Model
	if provider != viaCompatible {
		_, name, _ = strings.Cut(p.Model, ":")
	}
	switch needsKey := provider == viaOpenAI || provider == viaAnthropic || p.APIKeyEnv != ""; {
	case p.Model == "":
		return nil, ErrNoModel
	case name == "" || provider == Rehearsal:
		return nil, fmt.Errorf("%q names no model, so %w", p.Model, ErrNoModel)
	case address == "":
		return nil, fmt.Errorf("%q has neither a provider nor a --base-url, so %w", p.Model, ErrNoModel)
	case Public(address) == "" || !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://"):
		return nil, fmt.Errorf("the model's address must start with http:// or https://, and have no user or query; put any key in %s", p.keyEnv())
	case needsKey && strings.TrimSpace(key) == "":
		return nil, fmt.Errorf("the model %s needs an API key: set %s", p.Model, p.keyEnv())
	case provider == viaAnthropic:
		return anthropic.New(anthropic.Config{Model: name, BaseURL: address, APIKey: key, Extra: p.Extra, MaxTokens: p.MaxTokens, ContextTokens: p.ContextTokens})
	case provider == viaOpenAI:
		return openai.New(openai.Config{Model: name, BaseURL: address, APIKey: key, Extra: p.Extra, MaxTokens: p.MaxTokens, ContextTokens: p.ContextTokens})
	}
	return openai.NewCompatible(openai.Config{Model: name, BaseURL: address, APIKey: key, Extra: p.Extra, MaxTokens: p.MaxTokens, ContextTokens: p.ContextTokens})
}
