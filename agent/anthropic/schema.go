package anthropic

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent/internal/provider"
)

// The most that a schema may have of what makes its grammar costly to compile.
const (
	maxUnions   = 16
	maxOptional = 24
)

// A converter puts a schema in the form that output_config.format takes.
type converter struct{ unions, optional int }

// outputFormat returns schema as output_config.format takes it, or nil if it cannot.
func outputFormat(schema json.RawMessage) provider.Keywords {
	var c converter
	k, ok := c.convert(schema)
	if !ok || c.unions > maxUnions || c.optional > maxOptional {
		return nil
	}
	return k
}

// count takes in one level of a schema. A Go slice is inferred as an array or null,
// which would use up the unions. An empty array says as much, so null is left out.
func (c *converter) count(k provider.Keywords) {
	var types, required []string
	_ = json.Unmarshal(k["type"], &types) // it may be a single one
	slices.Sort(types)
	if slices.Equal(types, []string{"array", "null"}) {
		k["type"] = json.RawMessage(`"array"`)
	} else if len(types) > 1 || k["anyOf"] != nil {
		c.unions++
	}
	_ = json.Unmarshal(k["required"], &required) // there may be none
	for name := range provider.Members(k["properties"]) {
		if !slices.Contains(required, name) {
			c.optional++
		}
	}
}

// convert moves the bounds that Anthropic refuses into descriptions. It fails if
// closing an object would rule out a value that the caller expects, such as the
// entries of a map, and on references, which may be recursive.
func (c *converter) convert(schema json.RawMessage) (provider.Keywords, bool) {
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
	c.count(k)
	var refused []string
	for keyword, value := range k {
		ok := true
		switch keyword {
		case "properties":
			k[keyword], ok = c.convertProperties(value)
		case "items":
			k[keyword], ok = c.convertJSON(value)
		case "anyOf":
			k[keyword], ok = c.convertChoices(value)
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

func (c *converter) convertJSON(schema json.RawMessage) (json.RawMessage, bool) {
	k, ok := c.convert(schema)
	return json.RawMessage(provider.JSON(k)), ok
}

func (c *converter) convertProperties(properties json.RawMessage) (json.RawMessage, bool) {
	var members []string // not a map, which would lose the order
	for name, property := range provider.Members(properties) {
		schema, ok := c.convertJSON(property)
		if !ok {
			return nil, false
		}
		members = append(members, provider.JSON(name)+":"+string(schema))
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}"), true
}

func (c *converter) convertChoices(list json.RawMessage) (json.RawMessage, bool) {
	var choices []json.RawMessage
	ok := json.Unmarshal(list, &choices) == nil
	for i := 0; ok && i < len(choices); i++ {
		choices[i], ok = c.convertJSON(choices[i])
	}
	return json.RawMessage(provider.JSON(choices)), ok
}
