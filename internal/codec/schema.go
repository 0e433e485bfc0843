package codec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Schema is the JSON form of a Go type, in a small part of OpenAPI's schema
// language. An empty Type allows any value. An object with Values is a map;
// otherwise it has only its Properties.
type Schema struct {
	Type       string             `json:"type,omitzero"`
	Format     string             `json:"format,omitzero"`
	Nullable   bool               `json:"nullable,omitzero"`
	Enum       []string           `json:"enum,omitzero"`
	Items      *Schema            `json:"items,omitzero"`
	MaxItems   int                `json:"maxItems,omitzero"`
	Values     *Schema            `json:"additionalProperties,omitzero"`
	Properties map[string]*Schema `json:"properties,omitzero"`
	Required   []string           `json:"required,omitzero"`
}

// Extends reports whether s reads everything that old wrote with the same
// meaning: it may add fields, and nothing else.
func (s *Schema) Extends(old *Schema) bool {
	if s == nil || old == nil {
		return s == old
	}
	if s.Type != old.Type || s.Type != "integer" && s.Format != old.Format || old.Nullable && !s.Nullable ||
		s.MaxItems > 0 && (old.MaxItems == 0 || old.MaxItems > s.MaxItems) {
		return false
	}
	for name, field := range old.Properties {
		if !s.Properties[name].Extends(field) {
			return false
		}
	}
	return s.Items.Extends(old.Items) && s.Values.Extends(old.Values)
}

// Check reports why JSON, or a stored form, is not a value of s.
func (s *Schema) Check(stored json.RawMessage) error {
	data, mends := Split(stored)
	if !json.Valid(data) {
		return fmt.Errorf("%q is not JSON", data[:min(len(data), 40)])
	}
	return s.check(data, "the value", mends != nil)
}

// takesStandIn reports whether null may stand in for a value, such as NaN, that a mend gives.
func (s *Schema) takesStandIn() bool {
	return s.Type == "number" || s.Type == "string" && s.Enum == nil
}

func (s *Schema) check(data json.RawMessage, where string, mended bool) error {
	text := strings.TrimSpace(string(data))
	if s == nil || s.Type == "" || text == "null" && (s.Nullable || mended && s.takesStandIn()) {
		return nil
	}
	ok := text != "null"
	switch s.Type {
	case "boolean":
		ok = text == "true" || text == "false"
	case "number":
		ok = ok && json.Unmarshal(data, new(float64)) == nil
	case "integer":
		size, _ := strconv.Atoi(strings.TrimLeft(s.Format, "uint"))
		_, err := strconv.ParseInt(text, 10, size)
		if strings.HasPrefix(s.Format, "u") {
			_, err = strconv.ParseUint(text, 10, size)
		}
		ok = err == nil
	case "string":
		var v string
		ok = ok && json.Unmarshal(data, &v) == nil &&
			(s.Format != "date-time" || json.Unmarshal(data, new(time.Time)) == nil) &&
			(s.Format != "byte" || json.Unmarshal(data, new([]byte)) == nil)
		if ok && s.Enum != nil && !slices.Contains(s.Enum, v) {
			return fmt.Errorf("%s must be one of %q", where, s.Enum)
		}
	case "array":
		var items []json.RawMessage
		ok = ok && json.Unmarshal(data, &items) == nil
		if s.MaxItems > 0 && len(items) > s.MaxItems {
			return fmt.Errorf("%s must have at most %d items", where, s.MaxItems)
		}
		for i, item := range items {
			if err := s.Items.check(item, fmt.Sprintf("item %d of %s", i, where), mended); err != nil {
				return err
			}
		}
	case "object":
		var fields map[string]json.RawMessage
		ok = ok && json.Unmarshal(data, &fields) == nil
		if ok {
			return s.checkFields(fields, where, mended)
		}
	}
	if !ok {
		return fmt.Errorf("%s must be of type %s", where, strings.TrimSpace(s.Type+" "+s.Format))
	}
	return nil
}

func (s *Schema) checkFields(fields map[string]json.RawMessage, where string, mended bool) error {
	for _, name := range s.Required {
		if fields[name] == nil {
			return fmt.Errorf("%s lacks the field %q", where, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := s.Values
		if field == nil {
			field = s.Properties[name]
		}
		if field == nil {
			return fmt.Errorf("%s has the unknown field %q; its fields are %q", where, name, slices.Sorted(maps.Keys(s.Properties)))
		}
		if err := field.check(fields[name], fmt.Sprintf("field %q of %s", name, where), mended); err != nil {
			return err
		}
	}
	return nil
}
