package anthropic

import (
	"encoding/json"
	"strings"

	"github.com/superstep/superstep/agent/internal/provider"
)

// enforceable returns schema as output_config.format takes it, with the bounds
// that it refuses moved into descriptions. It fails if that would rule out a
// value that the caller expects, such as the entries of a map, and on
// references, which may be recursive.
func enforceable(schema json.RawMessage) (provider.Keywords, bool) {
	k := provider.ParseKeywords(schema)
	delete(k, "$schema")
	if k["type"] == nil && k["anyOf"] == nil && k["enum"] == nil && k["const"] == nil || k["type"] != nil && k["anyOf"] != nil {
		return nil, false
	}
	if k.IsObject() {
		if extra := string(k["additionalProperties"]); extra != "false" && (extra != "" || k["properties"] == nil) {
			return nil, false
		}
		k["additionalProperties"] = json.RawMessage("false")
	}
	var refused []string
	for keyword, value := range k {
		ok := true
		switch keyword {
		case "properties":
			k[keyword], ok = enforceableProperties(value)
		case "items":
			k[keyword], ok = enforceableJSON(value)
		case "anyOf":
			k[keyword], ok = enforceableChoices(value)
		case "$ref", "oneOf", "allOf", "patternProperties", "prefixItems":
			ok = false
		case "type", "title", "description", "required", "additionalProperties", "enum", "const", "default":
		default:
			refused = append(refused, keyword)
		}
		if !ok {
			return nil, false
		}
	}
	k.Describe(refused...)
	return k, true
}

func enforceableJSON(schema json.RawMessage) (json.RawMessage, bool) {
	k, ok := enforceable(schema)
	return json.RawMessage(provider.JSON(k)), ok
}

func enforceableProperties(properties json.RawMessage) (json.RawMessage, bool) {
	var members []string // not a map, which would lose the order
	for name, property := range provider.Members(properties) {
		schema, ok := enforceableJSON(property)
		if !ok {
			return nil, false
		}
		members = append(members, provider.JSON(name)+":"+string(schema))
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}"), true
}

func enforceableChoices(list json.RawMessage) (json.RawMessage, bool) {
	var choices []json.RawMessage
	ok := json.Unmarshal(list, &choices) == nil
	for i := 0; ok && i < len(choices); i++ {
		choices[i], ok = enforceableJSON(choices[i])
	}
	return json.RawMessage(provider.JSON(choices)), ok
}
