package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Settings tune one request. The zero value leaves everything to the model.
type Settings struct {
	// Temperature is the randomness of sampling, as in new(0.2). Many models that
	// reason refuse any.
	Temperature *float64
	// Effort is how hard the model should think, in its provider's words, such as
	// "low", "medium" or "high".
	Effort string
	// ShowReasoning asks for [Message.Reasoning] from providers that hide it by
	// default. At Anthropic it also turns thinking on.
	ShowReasoning bool
	// Cache says whether the provider should keep the prompt for later requests.
	Cache Cache
	// ProviderTools run at the provider, in the middle of a reply, so nobody is
	// asked to approve them. None is on offer unless it is listed here.
	ProviderTools []ProviderTool
	// Extra adds fields to the request's body by dotted path, over those of the
	// model's own Extra.
	Extra map[string]any
}

// Cache says what becomes of a prompt. Reading one from a cache costs a fraction
// of the usual price, but writing one may cost more: see [Price].
type Cache string

// The ways to cache.
const (
	CacheAuto  Cache = ""      // if a later request is likely to begin in the same way
	CacheOff   Cache = "off"   // never, if the provider can be told so
	CacheShort Cache = "short" // always, for the provider's usual time
	CacheLong  Cache = "long"  // always, for an hour or more
)

// A ProviderTool is a tool that the provider runs itself, such as its web search.
type ProviderTool struct {
	// Definition is the tool as the provider's API takes it. The WebSearch funcs of
	// packages openai and anthropic return the most common one.
	Definition json.RawMessage
	// MaxUses limits the uses in one reply. The default is 5.
	MaxUses int
}

// Uses returns MaxUses, or its default.
func (t ProviderTool) Uses() int { return cmp.Or(t.MaxUses, 5) }

// MaxProviderCalls returns the most uses of ProviderTools in one reply.
func (s Settings) MaxProviderCalls() int {
	total := 0
	for _, t := range s.ProviderTools {
		total += t.Uses()
	}
	return total
}

func (s Settings) check() error {
	const mostUses = 1000
	if t := s.Temperature; t != nil && (*t < 0 || math.IsNaN(*t) || math.IsInf(*t, 0)) {
		return fmt.Errorf("the Temperature is %v: it must be a number, 0 or more", *t)
	}
	if !slices.Contains([]Cache{CacheAuto, CacheOff, CacheShort, CacheLong}, s.Cache) {
		return fmt.Errorf("the Cache is %q: use CacheAuto, CacheOff, CacheShort or CacheLong", s.Cache)
	}
	for _, t := range s.ProviderTools {
		var definition struct{ Type string }
		if json.Unmarshal(t.Definition, &definition) != nil || definition.Type == "" {
			return errors.New(`the Definition of a provider's tool must be a JSON object with a "type"`)
		}
		if t.MaxUses < 0 || t.MaxUses > mostUses {
			return fmt.Errorf("the MaxUses of %s is %d: it must be from 0 to %d", definition.Type, t.MaxUses, mostUses)
		}
	}
	return nil
}
