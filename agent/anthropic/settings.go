package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/superstep/superstep/agent/internal/provider"
)

const leastThinkingBudget = 1024

// settings returns the options that lay a request's own fields over the model's
// Extra, and its Extra over both.
func (s sender) settings(req provider.Request) []option.RequestOption {
	own := map[string]any{}
	if t := req.Settings.Temperature; t != nil {
		own["temperature"] = *t
	}
	if req.Settings.Effort != "" {
		own["output_config.effort"] = req.Settings.Effort
	}
	if req.Settings.ShowReasoning && !s.extraSets(req, "thinking") {
		own["thinking"] = map[string]string{"type": "adaptive", "display": "summarized"}
	}
	options := provider.ExtraOptions(option.WithJSONSet, s.endpoint.Extra, own, req.Settings.Extra)

	// The budget must be below the limit, which a cap may have lowered. Half is
	// then left for the answer.
	budget := cmp.Or(thinkingBudget(req.Settings.Extra), thinkingBudget(s.endpoint.Extra))
	tooLarge := budget >= req.MaxTokens
	switch half := req.MaxTokens / 2; {
	case req.Quirks.Has(provider.NoThinking), tooLarge && half < leastThinkingBudget:
		return append(options, option.WithJSONDel("thinking"))
	case tooLarge:
		return append(options, option.WithJSONSet("thinking.budget_tokens", half))
	}
	return options
}

// extraSets reports whether the model's or the request's Extra sets a top-level field.
func (s sender) extraSets(req provider.Request, field string) bool {
	for _, extra := range []map[string]any{s.endpoint.Extra, req.Settings.Extra} {
		for path := range extra {
			if strings.HasPrefix(path+".", field+".") {
				return true
			}
		}
	}
	return false
}

// thinkingBudget returns the budget that extra sets, by its path or inside "thinking", or zero.
func thinkingBudget(extra map[string]any) int {
	var fields struct {
		Dotted   int `json:"thinking.budget_tokens"`
		Thinking struct {
			Budget int `json:"budget_tokens"`
		}
	}
	data, _ := json.Marshal(extra) // Extra is checked elsewhere, and its values by Anthropic
	_ = json.Unmarshal(data, &fields)
	return cmp.Or(fields.Dotted, fields.Thinking.Budget)
}
