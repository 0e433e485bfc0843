package provider

import (
	"bytes"
	"encoding/json"
	"iter"
	"regexp"
	"strings"
)

// Keywords is one level of a JSON Schema. The values stay raw, which keeps large
// numbers and the order of properties: models write them in that order.
type Keywords map[string]json.RawMessage

// ParseKeywords returns no keywords for a schema that is not an object.
func ParseKeywords(schema json.RawMessage) Keywords {
	k := Keywords{}
	for name, value := range Members(schema) {
		k[name] = value
	}
	return k
}

// Members yields the members of a JSON object in order, and nothing for other text.
func Members(object json.RawMessage) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		dec := json.NewDecoder(bytes.NewReader(object))
		if open, _ := dec.Token(); open != json.Delim('{') {
			return
		}
		for dec.More() {
			token, err := dec.Token()
			name, _ := token.(string)
			var value json.RawMessage
			if err != nil || dec.Decode(&value) != nil || !yield(name, value) {
				return
			}
		}
	}
}

// IsObject reports whether the schema's type is, or includes, object.
func (k Keywords) IsObject() bool { return bytes.Contains(k["type"], []byte(`"object"`)) }

// Describe moves keywords that a provider rejects into the description, where
// the model still reads them. The caller's own validation enforces them.
func (k Keywords) Describe(names ...string) {
	moved := Keywords{}
	for _, name := range names {
		if value, ok := k[name]; ok {
			moved[name] = value
			delete(k, name)
		}
	}
	if len(moved) > 0 {
		var description string
		_ = json.Unmarshal(k["description"], &description) // there may be none
		k["description"] = json.RawMessage(JSON(strings.TrimSpace(description + " Must also satisfy " + JSON(moved))))
	}
}

// Map returns the keywords in the form that the SDKs take.
func (k Keywords) Map() map[string]any {
	m := make(map[string]any, len(k))
	for name, value := range k {
		m[name] = value
	}
	return m
}

// RootSchema returns a tool or output schema in a form that every provider accepts.
func RootSchema(schema json.RawMessage) map[string]any {
	k := ParseKeywords(schema)
	if k["properties"] == nil {
		k["properties"] = json.RawMessage("{}")
	}
	delete(k, "$schema")                                 // Gemini refuses it
	k.Describe("oneOf", "anyOf", "allOf", "not", "enum") // refused at the root only
	return k.Map()
}

// In compact JSON these match only keywords, as a quote inside a string is escaped.
var (
	nullableType = regexp.MustCompile(`"type":\[(?:"null",("\w+")|("\w+"),"null")\]`)
	closedObject = regexp.MustCompile(`,"additionalProperties":false|"additionalProperties":false,?`)
)

// plainSchema returns a schema for a server that knows only OpenAPI's subset, which
// has one type for each value and no closed objects. Go's slices and structs have both.
func plainSchema(schema json.RawMessage) json.RawMessage {
	plain := nullableType.ReplaceAllString(JSON(schema), `"type":$1$2`)
	return json.RawMessage(closedObject.ReplaceAllString(plain, ""))
}
