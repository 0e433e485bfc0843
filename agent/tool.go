package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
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
	spec       ToolSpec
	unattended bool
	// bind checks and decodes arguments, and returns the call that uses them.
	bind func(arguments string) (boundCall, error)
}

type boundCall func(context.Context) (string, error)

// NewTool makes a tool of a typed func. The schema is inferred from Args, a
// struct or a map: a field is required unless it is tagged omitempty or
// omitzero, and its jsonschema tag describes it to the model. A number in a
// field of type any arrives as a [json.Number], so that no digit is lost. A
// Result of type string goes to the model as it is, any other as JSON.
//
// NewTool panics if name is empty or JSON Schema cannot describe Args, as with a
// recursive type. For tools that are defined by data, use [NewRawTool].
func NewTool[Args, Result any](name, description string, fn func(context.Context, Args) (Result, error)) *Tool {
	s, err := inferSchema[Args]()
	if err != nil {
		panic(fmt.Errorf("agent.NewTool: tool %q: %w", name, err))
	}
	spec := ToolSpec{Name: name, Description: description, Schema: s.raw}
	if err := spec.check(); err != nil {
		panic(fmt.Errorf("agent.NewTool: %w", err))
	}
	return &Tool{spec: spec, bind: binder(s, fn)}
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
	return &Tool{spec: spec, bind: binder(s, fn)}, nil
}

func binder[Args, Result any](s *schema, fn func(context.Context, Args) (Result, error)) func(string) (boundCall, error) {
	return func(arguments string) (boundCall, error) {
		var args Args
		// Some models write nothing for a tool without parameters.
		if err := s.decode(cmp.Or(strings.TrimSpace(arguments), "{}"), &args); err != nil {
			return nil, err
		}
		return func(ctx context.Context) (string, error) {
			result, err := fn(ctx, args)
			if err != nil {
				return "", err
			}
			return resultText(result)
		}, nil
	}
}

// Spec returns the tool's description for a [Request]. Its schema is read-only.
func (t *Tool) Spec() ToolSpec { return t.spec }

// Unattended returns a copy of t that is safe to run without approval.
func (t *Tool) Unattended() *Tool {
	safe := *t
	safe.unattended = true
	return &safe
}

// NeedsApproval reports whether a person must approve a model's calls to t. That
// holds for every tool but an [Tool.Unattended] one. [Tool.Run] itself never asks.
func (t *Tool) NeedsApproval() bool { return !t.unattended }

// Validate reports, as [ErrInvalidArguments], why [Tool.Run] would refuse the
// arguments. It does not run the tool.
func (t *Tool) Validate(arguments string) error {
	_, err := t.prepare(arguments)
	return err
}

// Run validates the arguments, runs the tool and returns its result as text for
// the model. An error from the tool's func is returned as it is.
func (t *Tool) Run(ctx context.Context, arguments string) (string, error) {
	call, err := t.prepare(arguments)
	if err != nil {
		return "", err
	}
	return call(ctx)
}

func (t *Tool) prepare(arguments string) (boundCall, error) {
	call, err := t.bind(arguments)
	if err != nil {
		return nil, fmt.Errorf("%w for %s: %w", ErrInvalidArguments, t.spec.Name, err)
	}
	return call, nil
}

func resultText(result any) (string, error) {
	text, ok := result.(string)
	if !ok {
		var buf bytes.Buffer
		enc := json.NewEncoder(&buf)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(result); err != nil {
			return "", fmt.Errorf("the tool ran, but its result cannot be written as JSON: %w", err)
		}
		text = strings.TrimSuffix(buf.String(), "\n")
	}
	// Providers take only UTF-8, and the history should hold what the model saw.
	return strings.ToValidUTF8(text, "\uFFFD"), nil
}
