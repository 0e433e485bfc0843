package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/state"
)

// NewStateTool is [NewTool] for a func that reads the graph's state, and may write
// to it. fn sees the node's state, with what tools wrote in earlier turns.
//
// The Result is recorded, and must survive JSON. apply makes of it the text for
// the model, and the writes and routes for the node. It is called again whenever
// the node runs again, so it must do nothing else. If it is nil, nothing is
// written, and the model gets the Result as from NewTool.
func NewStateTool[Args, Result any](name, description string,
	fn func(context.Context, state.Snapshot, Args) (Result, error),
	apply func(Args, Result) (text string, update state.Update),
) *Tool {
	spec, s := inferSpec[Args](name, description)
	if apply == nil {
		return &Tool{spec: spec, bind: binder(s, fn, resultText, nil)}
	}
	record := func(result Result) (string, error) {
		data, _, err := codec.RoundTrip(&result)
		if err != nil {
			return "", Fatal(fmt.Errorf("the tool ran, but its result %w", err))
		}
		return string(data), nil
	}
	return &Tool{spec: spec, stateful: true, bind: binder(s, fn, record, func(args Args, recorded string) (string, state.Update, error) {
		var result Result
		if err := json.Unmarshal([]byte(recorded), &result); err != nil {
			return "", nil, err
		}
		text, update := apply(args, result)
		return validText(text), update, nil
	})}
}

// Handover returns an unattended tool that ends an agent's loop and sends the run
// to another node, which the agent's node must name in [graph.Targets]. Of several
// handovers in one reply, only the first is followed.
func Handover(name, description, node string) *Tool {
	type none struct{}
	t := NewStateTool(name, description,
		func(context.Context, state.Snapshot, none) (none, error) { return none{}, nil },
		func(none, none) (string, state.Update) {
			return fmt.Sprintf("Handed over to %s.", node), state.Update{graph.Goto(node)}
		})
	t.handover = true
	return t.Unattended().Repeatable().Final()
}
