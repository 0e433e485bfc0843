package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
)

// maxModelJSON is far more than any model writes in one reply.
const maxModelJSON = 16 << 20

// schema is a JSON Schema that is ready to check what a model wrote.
type schema struct {
	raw      json.RawMessage
	resolved *jsonschema.Resolved
}

// parseSchema never fetches a remote $ref: it fails on one.
func parseSchema(raw json.RawMessage) (*schema, error) {
	var s jsonschema.Schema
	if err := json.Unmarshal(raw, &s); err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	// The validator knows one spelling of each draft, and finds out only on use.
	switch {
	case s.Schema == "", strings.Contains(s.Schema, "2020-12"):
		s.Schema = ""
	case strings.Contains(s.Schema, "draft-07"):
		s.Schema = "http://json-schema.org/draft-07/schema#"
	default:
		return nil, fmt.Errorf("the schema is of version %q: use draft 2020-12 or 07", s.Schema)
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		return nil, fmt.Errorf("resolving the schema: %w", err)
	}
	if err := checkRefs(&s); err != nil {
		return nil, err
	}
	return &schema{raw: slices.Clone(raw), resolved: resolved}, nil
}

func checkObjectSchema(raw json.RawMessage) error {
	var root map[string]json.RawMessage
	if err := json.Unmarshal(raw, &root); err != nil || string(root["type"]) != `"object"` {
		return errors.New(`the schema must be JSON with "type": "object" (in Go, a struct or a map)`)
	}
	return nil
}

// decode checks text against the schema and stores it in what into points to.
func (s *schema) decode(text string, into any) error {
	if len(text) > maxModelJSON {
		return fmt.Errorf("longer than %d MiB", maxModelJSON>>20)
	}
	if !utf8.ValidString(text) {
		return errors.New("not valid UTF-8")
	}
	data := []byte(text)
	// This also bounds the depth of the recursion below.
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	value, err := readValue(exactDecoder(data), data)
	if err != nil {
		return err
	}
	if err := s.resolved.Validate(value); err != nil {
		return plainly(err)
	}
	return exactDecoder(data).Decode(into)
}

// plainly puts the name of the field in place of the validator's trail through the
// schema, since people read this too.
func plainly(err error) error {
	text, place := err.Error(), ""
	for {
		step, rest, _ := strings.Cut(text, ": ")
		pointer, ok := strings.CutPrefix(step, "validating ")
		if !ok || rest == "" {
			break
		}
		if text = rest; strings.HasPrefix(pointer, "/properties/") {
			place = strings.ReplaceAll(pointer, "/properties/", ".")[1:] + ": "
		}
	}
	return errors.New(place + strings.TrimPrefix(text, "type: "))
}

func exactDecoder(data []byte) *json.Decoder {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec
}

// readValue reads the next value of data in the form that the validator takes.
// It refuses a repeated key, with which an approver, the validator and the tool
// could each see a different value.
func readValue(dec *json.Decoder, data []byte) (any, error) {
	token, err := dec.Token()
	if err != nil {
		return nil, err
	}
	switch token {
	case json.Delim('['):
		list := []any{}
		for dec.More() {
			item, err := readValue(dec, data)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err := dec.Token()
		return list, err
	case json.Delim('{'):
		object := map[string]any{}
		for dec.More() {
			token, err := dec.Token()
			if err != nil {
				return nil, err
			}
			key, _ := token.(string)
			if _, repeated := object[key]; repeated {
				return nil, fmt.Errorf("the key %q appears twice", key)
			}
			if object[key], err = readValue(dec, data); err != nil {
				return nil, err
			}
		}
		_, err := dec.Token()
		return object, err
	}
	if n, ok := token.(json.Number); ok {
		end := int(dec.InputOffset())
		return readNumber(data[end-len(n) : end])
	}
	return token, nil
}

// readNumber keeps integers exact. To JSON Schema 3.0 is an integer, but not to
// encoding/json, so a zero fraction is blanked out in place.
func readNumber(literal []byte) (any, error) {
	text := string(literal)
	if whole, fraction, ok := strings.Cut(text, "."); ok && strings.Trim(fraction, "0") == "" {
		copy(literal[len(whole):], strings.Repeat(" ", len(fraction)+1))
		text = whole
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %.40s is out of range", text)
	}
	return n, nil
}
