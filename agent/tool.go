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
	bind    func(arguments string) (boundCall, error)
	applies bool // its calls have an apply
}

// Content is a tool's result that has files, such as a screenshot, beside its text.
type Content struct {
	Text  string `json:"text,omitzero"`
	Files []File `json:"files,omitzero"`
}

// A boundCall is a tool with its arguments. Its work is split in two, because run
// happens once, and apply again whenever the node replays its records.
type boundCall struct {
	// run does the work, and returns what is recorded of it.
	run func(context.Context, state.Snapshot) (Content, error)
	// apply reads the recorded text. It is nil if that is simply the text for the model.
	apply func(recorded string) (effect, error)
}

// An effect is what a successful call comes to.
type effect struct {
	text     string // for the model
	update   state.Update
	handover bool
	failed   bool // the work ended badly, although it has writes to keep
}

// NewTool makes a tool of a typed func. The schema is inferred from Args, a
// struct or a map: a field is required unless it is tagged omitempty or
// omitzero, and its jsonschema tag describes it to the model. These tags narrow
// what a field takes:
//
//	enum:"low,high"
//	minimum:"1" maximum:"10"
//	minLength:"1" maxLength:"80" pattern:"^[a-z]+$"
//	minItems:"1" maxItems:"5"
//
// On a list, all but the last two apply to its items. A number in a field of type
// any arrives as a [json.Number], so that no digit is lost.
//
// A Result of type string goes to the model as it is, and so does a [File], a slice
// of them, or a [Content]. Any other goes as JSON.
//
// NewTool panics if name is empty or JSON Schema cannot describe Args, as with a
// recursive type. For tools that are defined by data, use [NewRawTool].
func NewTool[Args, Result any](name, description string, fn func(context.Context, Args) (Result, error)) *Tool {
	return inferTool(name, description, plainCall(fn))
}

// NewRawTool makes a tool from a JSON Schema (draft 2020-12 or 07). The func
// receives arguments that have passed the schema.
func NewRawTool(spec ToolSpec, fn func(ctx context.Context, arguments json.RawMessage) (string, error)) (*Tool, error) {
	return rawTool(spec, plainCall(fn))
}

// NewContentTool is [NewRawTool] for a func whose result may have files.
func NewContentTool(spec ToolSpec, fn func(ctx context.Context, arguments json.RawMessage) (Content, error)) (*Tool, error) {
	return rawTool(spec, plainCall(fn))
}

func inferTool[Args any](name, description string, call func(Args) boundCall) *Tool {
	s, err := inferSchema[Args]()
	if err != nil {
		panic(fmt.Errorf("agent.NewTool: tool %q: %w", name, err))
	}
	spec := ToolSpec{Name: name, Description: description, Schema: s.raw}
	if err := spec.check(); err != nil {
		panic(fmt.Errorf("agent.NewTool: %w", err))
	}
	return &Tool{spec: spec, bind: binder(s, call)}
}

func rawTool(spec ToolSpec, call func(json.RawMessage) boundCall) (*Tool, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	s, err := parseSchema(spec.Schema)
	if err != nil {
		return nil, fmt.Errorf("tool %q: %w", spec.Name, err)
	}
	spec.Schema = s.raw
	return &Tool{spec: spec, bind: binder(s, call)}, nil
}

func binder[Args any](s *schema, call func(Args) boundCall) func(string) (boundCall, error) {
	return func(arguments string) (boundCall, error) {
		// Some models write nothing for a tool without parameters.
		arguments = cmp.Or(strings.TrimSpace(arguments), "{}")
		var args Args
		if err := s.decode(arguments, &args); err != nil {
			return boundCall{}, err
		}
		return call(args), nil
	}
}

// plainCall is for a func that neither reads nor writes the state.
func plainCall[Args, Result any](fn func(context.Context, Args) (Result, error)) func(Args) boundCall {
	return readingCall(func(ctx context.Context, _ state.Snapshot, args Args) (Result, error) { return fn(ctx, args) })
}

// readingCall is for a func that reads the state, and writes nothing.
func readingCall[Args, Result any](fn func(context.Context, state.Snapshot, Args) (Result, error)) func(Args) boundCall {
	return func(args Args) boundCall {
		return boundCall{run: func(ctx context.Context, s state.Snapshot) (Content, error) {
			result, err := fn(ctx, s, args)
			if err != nil {
				return Content{}, err
			}
			return contentOf(result)
		}}
	}
}

// Spec returns the tool's description for a [Request]. Its schema is read-only.
func (t *Tool) Spec() ToolSpec { return t.spec }

// Run calls the tool directly, as a test does: nobody is asked, and nothing is
// charged or recorded. It returns the text for the model, [ErrInvalidArguments],
// or the error of the tool's func. A tool from [NewStateTool] sees an empty state
// here, and its writes are dropped.
func (t *Tool) Run(ctx context.Context, arguments string) (string, error) {
	content, err := t.RunContent(ctx, arguments)
	return content.Text, err
}

// RunContent is [Tool.Run], and returns the result's files too.
func (t *Tool) RunContent(ctx context.Context, arguments string) (Content, error) {
	call, err := t.prepare(arguments)
	if err != nil {
		return Content{}, err
	}
	content, err := call.run(ctx, state.NewSnapshot())
	if err != nil || call.apply == nil {
		return content, err
	}
	e, err := call.apply(content.Text)
	return Content{Text: e.text, Files: content.Files}, err
}

func (t *Tool) prepare(arguments string) (boundCall, error) {
	call, err := t.bind(arguments)
	if err != nil {
		return call, fmt.Errorf("%w for %s: %w", ErrInvalidArguments, t.spec.Name, err)
	}
	return call, nil
}

// contentOf returns what the model is shown of a tool's result.
func contentOf(result any) (Content, error) {
	result = dereferenced(result)
	content := Content{Files: filesIn(result)}
	if err := checkFiles(content.Files); err != nil {
		return Content{}, fmt.Errorf("the tool ran, but %w", err)
	}
	switch result := result.(type) {
	case File, []File:
	case string:
		content.Text = result
	case Content:
		content.Text = result.Text
	default:
		var buf bytes.Buffer
		enc := json.NewEncoder(&buf)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(result); err != nil {
			return Content{}, fmt.Errorf("the tool ran, but its result cannot be written as JSON: %w", err)
		}
		content.Text = strings.TrimSuffix(buf.String(), "\n")
	}
	content.Text = validText(content.Text)
	return content, nil
}

func filesIn(result any) []File {
	switch result := result.(type) {
	case File:
		return []File{result}
	case []File:
		return result
	case Content:
		return result.Files
	case graphReport:
		return result.Files
	}
	return nil
}

// dereferenced lets a pointer to a File or a Content stand for one.
func dereferenced(result any) any {
	if f, ok := result.(*File); ok && f != nil {
		return *f
	}
	if c, ok := result.(*Content); ok && c != nil {
		return *c
	}
	return result
}
