package agent

import (
	"context"
	"fmt"
	"reflect"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/state"
)

// NewStateTool is [NewTool] for a func that reads the graph's state, and may write
// to it. fn sees the node's state, with what tools wrote in earlier turns.
//
// The Result is recorded. apply makes of it the text for the model, and the writes
// and routes for the node. It is called again whenever the node needs those, so it
// must do nothing else. If it is nil, nothing is written, and the model gets the
// Result as from NewTool.
//
// Calls of one reply that may write run one after another, and each sees the writes
// of those before it. To let them run in parallel, see [Tool.Writes].
func NewStateTool[Args, Result any](name, description string,
	fn func(context.Context, state.Snapshot, Args) (Result, error),
	apply func(Args, Result) (text string, update state.Update),
) *Tool {
	if apply == nil {
		t := inferTool(name, description, readingCall(fn))
		t.reads.any = true
		return t
	}
	t := writingTool(name, description, fn, func(args Args, result Result) (effect, error) {
		text, update := apply(args, result)
		return effect{text: validText(text), update: update}, nil
	})
	t.reads.any, t.writes.any = true, true
	return t
}

// writingTool makes a tool of a func whose result is recorded, for apply to read.
func writingTool[Args, Result any](name, description string,
	fn func(context.Context, state.Snapshot, Args) (Result, error),
	apply func(Args, Result) (effect, error),
) *Tool {
	t := inferTool(name, description, func(args Args) boundCall {
		return boundCall{
			run: func(ctx context.Context, s state.Snapshot) (Content, error) {
				result, err := fn(ctx, s, args)
				if err != nil {
					return Content{}, err
				}
				return record(result)
			},
			apply: func(recorded string) (effect, error) {
				var result Result
				if err := codec.Decode([]byte(recorded), &result); err != nil {
					return effect{}, err
				}
				return apply(args, result)
			},
		}
	})
	t.applies = true
	return t
}

// record returns a result in its stored form, and any files that it has for the model.
func record[Result any](result Result) (Content, error) {
	data, err := codec.Analyze(reflect.TypeFor[Result]()).Encode(&result)
	if err != nil {
		return Content{}, Fatal(fmt.Errorf("the tool ran, but its result %w", err))
	}
	files := filesIn(dereferenced(result))
	if err := checkFiles(files); err != nil {
		return Content{}, fmt.Errorf("the tool ran, but %w", err)
	}
	return Content{Text: string(data), Files: files}, nil
}

// Handover returns an unattended tool that ends an agent's loop and sends the run
// to another node. [Agent.NodeOptions] declares that node as a target. Of several
// handovers in one reply, only the first is followed.
func Handover(name, description, node string) *Tool {
	type none struct{}
	t := writingTool(name, description,
		func(context.Context, state.Snapshot, none) (none, error) { return none{}, nil },
		func(none, none) (effect, error) {
			return effect{text: fmt.Sprintf("Handed over to %s.", node), update: state.Update{graph.Goto(node)}, handover: true}, nil
		})
	t.targets = []string{node}
	return t.ReadOnly().Final()
}
