package openai

import (
	"encoding/json"
	"slices"

	"github.com/superstep/superstep/agent/internal/provider"
)

// outputName is the name that both APIs require of an output schema.
const outputName = "output"

// isStrict reports whether OpenAI can enforce schema as it is. Any other schema
// is sent as guidance, since making it strict would change what it accepts.
func isStrict(schema json.RawMessage) bool {
	k := provider.ParseKeywords(schema)
	if k["type"] == nil && k["anyOf"] == nil && k["$ref"] == nil {
		return false
	}
	if k.IsObject() && (string(k["additionalProperties"]) != "false" || k["anyOf"] != nil) {
		return false
	}
	var required []string
	_ = json.Unmarshal(k["required"], &required) // there may be none
	var children []json.RawMessage
	for keyword, value := range k {
		switch keyword {
		case "properties", "$defs":
			for name, child := range provider.Members(value) {
				if keyword == "properties" && !slices.Contains(required, name) {
					return false
				}
				children = append(children, child)
			}
		case "items":
			children = append(children, value)
		case "anyOf":
			var choices []json.RawMessage
			if json.Unmarshal(value, &choices) != nil {
				return false
			}
			children = append(children, choices...)
		case "format":
			if !slices.Contains([]string{`"date-time"`, `"date"`, `"time"`, `"duration"`, `"email"`, `"hostname"`, `"ipv4"`, `"ipv6"`, `"uuid"`}, string(value)) {
				return false
			}
		case "$ref":
			if len(k) > 1 {
				return false
			}
		case "type", "title", "description", "required", "additionalProperties", "enum", "const", "pattern",
			"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems":
		default:
			return false
		}
	}
	return !slices.ContainsFunc(children, func(child json.RawMessage) bool { return !isStrict(child) })
}
