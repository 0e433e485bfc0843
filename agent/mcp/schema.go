package mcp

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/superstep/superstep/agent/internal/provider"
)

// checkable returns a server's schema without the rules that Go cannot check. Those
// are patterns with lookarounds or backreferences, which zod writes for every email
// field. They move into descriptions, and the server still enforces them. The schema
// accepts all that it did.
func checkable(schema json.RawMessage) json.RawMessage {
	schema, _ = relax(schema, 0)
	// Servers name older drafts, but keep to what those share with draft 07.
	k := provider.ParseKeywords(schema)
	if draft := provider.Text(k["$schema"]); strings.Contains(draft, "draft-0") || strings.Contains(draft, "2019-09") {
		k["$schema"] = json.RawMessage(`"http://json-schema.org/draft-07/schema#"`)
		return json.RawMessage(provider.JSON(k))
	}
	return schema
}

func relax(schema json.RawMessage, depth int) (_ json.RawMessage, changed bool) {
	const deepest = 64 // each level is parsed anew
	if depth > deepest {
		return schema, false
	}
	var list []json.RawMessage
	if json.Unmarshal(schema, &list) == nil {
		for i := range list {
			child, relaxed := relax(list[i], depth+1)
			list[i], changed = child, changed || relaxed
		}
		return json.RawMessage(provider.JSON(list)), changed
	}
	k := provider.ParseKeywords(schema)
	var described []string
	for keyword, value := range k {
		relaxed := false
		switch keyword {
		case "pattern":
			if !compiles(provider.Text(value)) {
				described = append(described, keyword)
			}
		case "patternProperties":
			for pattern := range provider.Members(value) {
				if !compiles(pattern) {
					described = append(described, keyword, "additionalProperties")
				}
			}
			k[keyword], relaxed = relaxEach(value, depth)
		case "properties", "$defs", "definitions", "dependentSchemas", "dependencies":
			k[keyword], relaxed = relaxEach(value, depth)
		case "items", "prefixItems", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties",
			"propertyNames", "contains", "allOf", "anyOf", "then", "else":
			k[keyword], relaxed = relax(value, depth+1)
		case "not", "oneOf", "if":
			// Under these, to accept more in one place is to refuse more in all.
			if _, loosened := relax(value, depth+1); loosened {
				described = append(described, keyword)
			}
		}
		changed = changed || relaxed
	}
	if !changed && described == nil {
		return schema, false
	}
	k.Describe(described...)
	return json.RawMessage(provider.JSON(k)), true
}

// relaxEach relaxes the members of an object, and keeps their order.
func relaxEach(object json.RawMessage, depth int) (_ json.RawMessage, changed bool) {
	var members []string
	for name, schema := range provider.Members(object) {
		schema, relaxed := relax(schema, depth+1)
		members = append(members, provider.JSON(name)+":"+string(schema))
		changed = changed || relaxed
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}"), changed
}

func compiles(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil
}
