package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/superstep/superstep/state"
)

// ToolSpec is what a model is told about a tool.
type ToolSpec struct {
	// Name may be any text, such as "web.search". Adapters translate names
	// that their provider does not allow.
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments, of type object.
	Schema json.RawMessage
}

func (s ToolSpec) check() error {
	if s.Name == "" {
		return errors.New("a tool has no name")
	}
	if err := checkObjectSchema(s.Schema); err != nil {
		return fmt.Errorf("tool %q: %w", s.Name, err)
	}
	return nil
}

// Tool is a func that a model may ask to have run. It is immutable, and as safe
// for concurrent use as its func.
type Tool struct {
	spec ToolSpec
	traits
	// bind checks and decodes arguments, and returns the call that uses them.
	bind     func(arguments string) (boundCall, error)
	stateful bool // its calls have an apply
}

type boundCall struct {
	// run returns what is recorded: the text for the model, or else what apply takes.
	run   func(context.Context, state.Snapshot) (string, error)
	apply func(recorded string) (string, state.Update, error)
}

// NewTool makes a tool of a typed func. The schema is inferred from Args, a
// struct or a map: a field is required unless it is tagged omitempty or
// omitzero, and its jsonschema tag describes it to the model. A number in a
// field of type any arrives as a [json.Number], so that no digit is lost. A
// Result of type string goes to the model as it is, any other as JSON.
//
// NewTool panics if name is empty or JSON Schema cannot describe Args, as with a
// recursive type. For tools that are defined by data, use [NewRawTool].
func NewTool[Args, Result any](name, description string, fn func(context.Context, Args) (Result, error)) *Tool {
	spec, s := inferSpec[Args](name, description)
	return &Tool{spec: spec, bind: binder(s, stateless(fn), resultText, nil)}
}

func inferSpec[Args any](name, description string) (ToolSpec, *schema) {
	s, err := inferSchema[Args]()
	if err != nil {
		panic(fmt.Errorf("agent.NewTool: tool %q: %w", name, err))
	}
	spec := ToolSpec{Name: name, Description: description, Schema: s.raw}
	if err := spec.check(); err != nil {
		panic(fmt.Errorf("agent.NewTool: %w", err))
	}
	return spec, s
}

// NewRawTool makes a tool from a JSON Schema (draft 2020-12 or 07). The func
// receives arguments that have passed the schema.
func NewRawTool(spec ToolSpec, fn func(ctx context.Context, arguments json.RawMessage) (string, error)) (*Tool, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	s, err := parseSchema(spec.Schema)
	if err != nil {
		return nil, fmt.Errorf("tool %q: %w", spec.Name, err)
	}
	spec.Schema = s.raw
	return &Tool{spec: spec, bind: binder(s, stateless(fn), resultText, nil)}, nil
}

func stateless[Args, Result any](fn func(context.Context, Args) (Result, error)) func(context.Context, state.Snapshot, Args) (Result, error) {
	return func(ctx context.Context, _ state.Snapshot, args Args) (Result, error) { return fn(ctx, args) }
}

func binder[Args, Result any](s *schema, fn func(context.Context, state.Snapshot, Args) (Result, error),
	record func(Result) (string, error), apply func(Args, string) (string, state.Update, error),
) func(string) (boundCall, error) {
	return func(arguments string) (boundCall, error) {
		var args Args
		// Some models write nothing for a tool without parameters.
		if err := s.decode(cmp.Or(strings.TrimSpace(arguments), "{}"), &args); err != nil {
			return boundCall{}, err
		}
		return boundCall{
			run: func(ctx context.Context, s state.Snapshot) (string, error) {
				result, err := fn(ctx, s, args)
				if err != nil {
					return "", err
				}
				return record(result)
			},
			apply: func(recorded string) (string, state.Update, error) { return apply(args, recorded) },
		}, nil
	}
}

// Spec returns the tool's description for a [Request]. Its schema is read-only.
func (t *Tool) Spec() ToolSpec { return t.spec }

// Run calls the tool directly, as a test does: nobody is asked, and nothing is
// charged or recorded. It returns the text for the model, [ErrInvalidArguments],
// or the error of the tool's func. A tool from [NewStateTool] sees an empty state
// here, and its writes are dropped.
func (t *Tool) Run(ctx context.Context, arguments string) (string, error) {
	call, err := t.prepare(arguments)
	if err != nil {
		return "", err
	}
	text, err := call.run(ctx, state.NewSnapshot())
	if err == nil && t.stateful {
		text, _, err = call.apply(text)
	}
	return text, err
}

func (t *Tool) apply(arguments, recorded string) (string, state.Update, error) {
	call, err := t.prepare(arguments)
	if err != nil {
		return "", nil, err
	}
	return call.apply(recorded)
}

func (t *Tool) prepare(arguments string) (boundCall, error) {
	call, err := t.bind(arguments)
	if err != nil {
		return call, fmt.Errorf("%w for %s: %w", ErrInvalidArguments, t.spec.Name, err)
	}
	return call, nil
}

func resultText[Result any](result Result) (string, error) {
	text, ok := any(result).(string)
	if !ok {
		var buf bytes.Buffer
		enc := json.NewEncoder(&buf)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(result); err != nil {
			return "", fmt.Errorf("the tool ran, but its result cannot be written as JSON: %w", err)
		}
		text = strings.TrimSuffix(buf.String(), "\n")
	}
	return validText(text), nil
}
