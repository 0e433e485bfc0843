package codec

import (
	"math"
	"strconv"
	"strings"
)

// JSONSchema returns s in the keywords of JSON Schema 2020-12, ready to be marshalled.
func (s *Schema) JSONSchema() map[string]any {
	keywords := map[string]any{}
	if s == nil || s.Type == "" {
		return keywords
	}
	keywords["type"] = s.Type
	if s.Nullable {
		keywords["type"] = []string{s.Type, "null"}
	}
	switch {
	case s.Type == "integer":
		addRange(keywords, s.Format)
	case s.Format == "byte":
		keywords["contentEncoding"] = "base64"
	case s.Format != "":
		keywords["format"] = s.Format
	case s.Type == "array":
		keywords["items"] = s.Items.JSONSchema()
	case s.Values != nil:
		keywords["additionalProperties"] = s.Values.JSONSchema()
	case s.Type == "object":
		properties := map[string]any{}
		for name, field := range s.Properties {
			properties[name] = field.JSONSchema()
		}
		keywords["properties"], keywords["additionalProperties"] = properties, false
	}
	if s.MaxItems > 0 {
		keywords["maxItems"] = s.MaxItems
	}
	if len(s.Required) > 0 {
		keywords["required"] = s.Required
	}
	return keywords
}

// addRange leaves out the bounds of 64 bits, which most readers of JSON would round.
func addRange(keywords map[string]any, format string) {
	bits, _ := strconv.Atoi(strings.TrimLeft(format, "uint"))
	unsigned, narrow := strings.HasPrefix(format, "u"), bits > 0 && bits < 64
	switch {
	case unsigned && narrow:
		keywords["minimum"], keywords["maximum"] = 0, uint64(math.MaxUint64)>>(64-bits)
	case unsigned:
		keywords["minimum"] = 0
	case narrow:
		keywords["minimum"], keywords["maximum"] = int64(math.MinInt64)>>(64-bits), int64(math.MaxInt64)>>(64-bits)
	}
}
