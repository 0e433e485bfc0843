package yamlgraph_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"

	"github.com/superstep/superstep/yamlgraph"
)

func TestSchemaFileIsCurrent(t *testing.T) {
	schema, err := yamlgraph.JSONSchema()
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "workflow.schema.json", schema)
}

// TestSchemaAgreesWithLoader puts the same documents to both: every sample file,
// and a full file with each of its values in turn removed or replaced.
func TestSchemaAgreesWithLoader(t *testing.T) {
	var parsed jsonschema.Schema
	if err := json.Unmarshal([]byte(read(t, "workflow.schema.json")), &parsed); err != nil {
		t.Fatal(err)
	}
	schema, err := parsed.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	var accepted, refused int
	agree := func(document any) {
		text, err := json.Marshal(document)
		if err != nil {
			t.Fatal(err)
		}
		r, verdict := report(t, string(text)), schema.Validate(document)
		has := func(wanted ...yamlgraph.Code) bool {
			return slices.ContainsFunc(findings(r), func(f yamlgraph.Finding) bool { return slices.Contains(wanted, f.Code) })
		}
		malformed := has(yamlgraph.CodeSchemaError, yamlgraph.CodeUnknownField, yamlgraph.CodeUnsafeArtifactPath, yamlgraph.CodeReservedNodeID)
		switch {
		case verdict == nil && malformed:
			t.Fatalf("only the schema accepts %s\n%s", text, r)
		case verdict == nil:
			accepted++
		case malformed || has(yamlgraph.CodeInvalidCondition):
			refused++
		default:
			t.Fatalf("only the schema refuses %s\n%v", text, verdict)
		}
	}
	for _, path := range append(glob(t, "testdata/*/*.yaml"), glob(t, "../examples/workflows/*.yaml")...) {
		var document map[string]any
		if yaml.Load([]byte(read(t, path)), &document) == nil {
			agree(document)
		}
	}

	var full map[string]any
	text := edit(everything, "dedupe_web_search:", "pass_threshold: 0.5, max_total_tool_calls: 9, dedupe_web_search:",
		"mode: plan,", "mode: plan, min_proposals: 1,", "kind: judge,", "kind: judge, runner: {mode: execute},")
	if err := yaml.Load([]byte(text), &full); err != nil {
		t.Fatal(err)
	}
	others := []any{nil, true, -1, 0, 1.5, "", "a/../b", "finalize", "judge", "func", "plan", []any{}, []any{"a", "a"}, map[string]any{}, map[string]any{"a": 1}}
	var vary func(v any, set func(any))
	vary = func(v any, set func(any)) {
		for _, other := range others {
			set(other)
			agree(full)
		}
		set(v)
		switch v := v.(type) {
		case []any:
			for i := range min(len(v), 5) {
				vary(v[i], func(other any) { v[i] = other })
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) {
				old := v[key]
				delete(v, key)
				agree(full)
				vary(old, func(other any) { v[key] = other })
			}
		}
	}
	vary(full, func(any) {})
	if accepted < 100 || refused < 100 {
		t.Errorf("only %d documents were accepted and %d refused", accepted, refused)
	}
}
