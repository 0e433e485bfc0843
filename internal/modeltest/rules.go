package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

var (
	legalName   = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	errNoStream = errors.New("this server only streams: set stream to true")
)

// check applies the rules that the providers share.
func (r Request) check() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("model and messages are required")
	}
	var names []string
	for _, t := range r.Tools {
		if !legalName.MatchString(t.Name) || slices.Contains(names, t.Name) {
			return fmt.Errorf("tools: the name %q must be unique and match %s", t.Name, legalName)
		}
		names = append(names, t.Name)
		var root object
		if json.Unmarshal(t.Schema, &root) != nil || root["type"] != "object" || root["properties"] == nil ||
			root["oneOf"] != nil || root["anyOf"] != nil || root["allOf"] != nil {
			return fmt.Errorf("tools: the schema of %s must be an object with properties, and without oneOf, anyOf or allOf at the top", t.Name)
		}
	}
	if r.ForceTool != "" && !slices.Contains(names, r.ForceTool) {
		return fmt.Errorf("the chosen tool %q is not among the tools", r.ForceTool)
	}
	return r.checkPairs()
}

func (r Request) checkPairs() error {
	open, seen := map[string]bool{}, map[string]bool{}
	for i, m := range r.Messages {
		if m.Role == "tool" && !open[m.CallID] {
			return fmt.Errorf("messages.%d: no call found for the result %q", i, m.CallID)
		}
		if m.Role != "tool" && len(open) > 0 {
			return fmt.Errorf("messages.%d: every call needs a result directly after it", i)
		}
		delete(open, m.CallID)
		for _, c := range m.Calls {
			if c.ID == "" || seen[c.ID] || r.Format != Chat && !legalName.MatchString(c.ID) {
				return fmt.Errorf("messages.%d: the call id %q must be unique and match %s", i, c.ID, legalName)
			}
			if !legalName.MatchString(c.Name) {
				return fmt.Errorf("messages.%d: the name %q must match %s", i, c.Name, legalName)
			}
			if json.Unmarshal([]byte(c.Arguments), new(map[string]json.RawMessage)) != nil {
				return fmt.Errorf("messages.%d: arguments must be a JSON object", i)
			}
			open[c.ID], seen[c.ID] = true, true
		}
	}
	if len(open) > 0 {
		return errors.New("messages: every call needs a result directly after it")
	}
	if r.Last().Role == "assistant" && !r.resumed {
		return errors.New("messages: the conversation must end with a user message or a tool result")
	}
	return nil
}

// eachSchema applies rule to schema and to the schemas within it.
func eachSchema(schema json.RawMessage, rule func(keywords object, isObject bool) error) error {
	var walk func(any) error
	walk = func(node any) error {
		keywords, _ := node.(object)
		if keywords["type"] == nil && keywords["anyOf"] == nil && keywords["$ref"] == nil && keywords["enum"] == nil && keywords["const"] == nil {
			return errors.New("invalid schema: every schema needs a type")
		}
		types, _ := keywords["type"].([]any)
		err := rule(keywords, keywords["type"] == "object" || slices.Contains(types, any("object")))
		children, _ := keywords["anyOf"].([]any)
		if items, ok := keywords["items"]; ok {
			children = append(children, items)
		}
		properties, _ := keywords["properties"].(object)
		for _, p := range properties {
			children = append(children, p)
		}
		for _, child := range children {
			err = errors.Join(err, walk(child))
		}
		return err
	}
	var root any
	if err := json.Unmarshal(schema, &root); err != nil {
		return err
	}
	return walk(root)
}

// openAISchema is a function's parameters or an output format.
type openAISchema struct {
	Type, Name, Description string
	Parameters, Schema      json.RawMessage
	Strict                  *bool
}

func (s openAISchema) tool() Tool { return Tool{s.Name, s.Description, s.Parameters} }

func (s openAISchema) checkFormat() error {
	switch {
	case s.Schema == nil:
		return nil
	case !legalName.MatchString(s.Name):
		return errors.New("the output format needs a name")
	case s.Strict == nil || !*s.Strict:
		return nil
	}
	return eachSchema(s.Schema, func(keywords object, isObject bool) error {
		properties, _ := keywords["properties"].(object)
		required, _ := keywords["required"].([]any)
		if isObject && (keywords["additionalProperties"] != false || len(required) != len(properties)) {
			return errors.New("invalid schema: a strict object must require every property, and additionalProperties must be false")
		}
		return nil
	})
}
