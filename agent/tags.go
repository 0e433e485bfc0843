package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// applyTags adds to s, the schema of t, what the inference ignores of struct tags:
// the JSON option "string", and the tags that [NewTool] lists.
func applyTags(t reflect.Type, s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return applyTags(t.Elem(), s)
	case reflect.Slice, reflect.Array:
		return applyTags(t.Elem(), s.Items)
	case reflect.Map:
		return applyTags(t.Elem(), s.AdditionalProperties)
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			if err := applyFieldTags(f, s); err != nil {
				return fmt.Errorf("the field %s of %v: %w", f.Name, t, err)
			}
		}
	}
	return nil
}

func applyFieldTags(f reflect.StructField, object *jsonschema.Schema) error {
	options := strings.Split(f.Tag.Get("json"), ",")
	s := object.Properties[cmp.Or(options[0], f.Name)]
	if s == nil || !f.IsExported() {
		return nil
	}
	if slices.Contains(options[1:], "string") {
		*s = jsonschema.Schema{Type: "string", Description: s.Description}
	} else if err := applyTags(f.Type, s); err != nil {
		return err
	}
	for _, tag := range []string{"minItems", "maxItems", "minLength", "maxLength", "pattern", "minimum", "maximum", "enum"} {
		value, found := f.Tag.Lookup(tag)
		if !found {
			continue
		}
		if err := narrow(s, tag, value); err != nil {
			return fmt.Errorf("its tag %s:%q %w", tag, value, err)
		}
	}
	return nil
}

// narrow applies one tag to the schema of its field.
func narrow(s *jsonschema.Schema, tag, value string) (err error) {
	switch tag {
	case "minItems":
		s.MinItems, err = parseCount(s, "array", value)
		return err
	case "maxItems":
		s.MaxItems, err = parseCount(s, "array", value)
		return err
	}
	for hasType(s, "array") && s.Items != nil {
		s = s.Items
	}
	switch tag {
	case "minLength":
		s.MinLength, err = parseCount(s, "string", value)
	case "maxLength":
		s.MaxLength, err = parseCount(s, "string", value)
	case "pattern":
		s.Pattern, err = value, checkPattern(s, value)
	case "minimum":
		s.Minimum, err = parseNumber(s, value)
	case "maximum":
		s.Maximum, err = parseNumber(s, value)
	case "enum":
		s.Enum, err = parseEnum(s, value)
	}
	if err == nil && s.Minimum != nil && s.Maximum != nil && *s.Minimum > *s.Maximum {
		return errors.New("leaves no number between the minimum and the maximum")
	}
	return err
}

func hasType(s *jsonschema.Schema, name string) bool {
	return s.Type == name || slices.Contains(s.Types, name)
}

func parseCount(s *jsonschema.Schema, typeName, value string) (*int, error) {
	if !hasType(s, typeName) {
		return nil, fmt.Errorf("is only for a JSON %s", typeName)
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return nil, errors.New("must be a whole number, 0 or more")
	}
	return &n, nil
}

func checkPattern(s *jsonschema.Schema, pattern string) error {
	if !hasType(s, "string") {
		return errors.New("is only for a JSON string")
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return fmt.Errorf("is no regular expression: %w", err)
	}
	return nil
}

func parseNumber(s *jsonschema.Schema, value string) (*float64, error) {
	if !hasType(s, "integer") && !hasType(s, "number") {
		return nil, errors.New("does not fit the field's type")
	}
	var n float64
	if err := json.Unmarshal([]byte(value), &n); err != nil {
		return nil, fmt.Errorf("has %q, which is not a number", value)
	}
	return &n, nil
}

func parseEnum(s *jsonschema.Schema, list string) ([]any, error) {
	var values []any
	for value := range strings.SplitSeq(list, ",") {
		value = strings.TrimSpace(value)
		if hasType(s, "string") {
			values = append(values, value)
			continue
		}
		n, err := parseNumber(s, value)
		if err != nil {
			return nil, err
		}
		values = append(values, *n)
	}
	if hasType(s, "null") {
		values = append(values, nil)
	}
	return values, nil
}
