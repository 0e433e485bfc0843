package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// refGraph maps the JSON Pointer of each subschema to the subschemas that apply
// to the same value as it does.
type refGraph map[string][]string

// checkRefs refuses a schema that refers to itself without moving into a
// property or an item. The validator would overflow the stack on one, which ends
// the process, and schemas can come from other people's servers.
func checkRefs(s *jsonschema.Schema) error {
	var root any
	raw, err := json.Marshal(s) // as the validator read it
	if err = cmp.Or(err, json.Unmarshal(raw, &root)); err != nil {
		return fmt.Errorf("reading the schema: %w", err)
	}
	g := refGraph{}
	if err := g.add("", root); err != nil {
		return err
	}
	finished := map[string]bool{} // false while a subschema is being visited
	var visit func(at string) error
	visit = func(at string) error {
		if done, seen := finished[at]; done {
			return nil
		} else if seen {
			return fmt.Errorf("the schema at %q is defined as itself", "#"+at)
		}
		if _, known := g[at]; !known {
			return fmt.Errorf("the reference %q leads to no schema", "#"+at)
		}
		finished[at] = false
		for _, next := range g[at] {
			if err := visit(next); err != nil {
				return err
			}
		}
		finished[at] = true
		return nil
	}
	for at := range g {
		if err := visit(at); err != nil {
			return err
		}
	}
	return nil
}

func (g refGraph) add(at string, schema any) error {
	g[at] = nil
	keywords, _ := schema.(map[string]any)
	for keyword, value := range keywords {
		text, _ := value.(string)
		sameValue, named := false, false
		switch keyword {
		case "$ref", "$dynamicRef":
			target, err := url.PathUnescape(text)
			if err != nil || target != "#" && !strings.HasPrefix(target, "#/") {
				return fmt.Errorf(`the reference %q is not supported: use the form "#/$defs/name"`, text)
			}
			g[at] = append(g[at], target[1:])
		case "$id":
			if at != "" && !strings.HasPrefix(text, "#") {
				return errors.New("$id is supported only at the root of a schema")
			}
		case "const", "default", "enum", "examples":
			continue
		case "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			sameValue = true
		case "dependentSchemas", "dependencies":
			sameValue, named = true, true
		case "properties", "patternProperties", "$defs", "definitions":
			named = true
		}
		for path, child := range subschemas(at+"/"+keyword, value, named) {
			if sameValue {
				g[at] = append(g[at], path)
			}
			if err := g.add(path, child); err != nil {
				return err
			}
		}
	}
	return nil
}

// subschemas returns what a keyword holds, by JSON Pointer.
func subschemas(at string, value any, named bool) map[string]any {
	children := map[string]any{}
	switch value := value.(type) {
	case []any:
		for i, child := range value {
			children[at+"/"+strconv.Itoa(i)] = child
		}
	case map[string]any:
		if !named {
			return map[string]any{at: value}
		}
		for name, child := range value {
			children[at+"/"+strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1")] = child
		}
	}
	return children
}
