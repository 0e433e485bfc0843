package yamlgraph

import (
	"context"

	"github.com/superstep/superstep/state"
)

// A Func is the Go code of a func node. It is the body of an ordinary node: its
// context serves graph.Once, questions, gates and budgets, and after a pause or
// a crash it runs again from the top.
type Func func(context.Context, FuncInput) (FuncOutput, error)

// FuncInput is what an llm node would be told.
type FuncInput struct {
	Task string
	// Outputs has the latest output of each earlier node, oldest first. With
	// reads_outputs it has only those listed, and the node's own.
	Outputs []Output
	// State has the keys in the node's reads_state. Read them with [Key.Get].
	State State
}

// FuncOutput is the work of a func node.
type FuncOutput struct {
	// Text is the node's output: later nodes see it, and artifacts.primary gets it.
	Text string
	// Writes are to keys in the node's writes_state. Make them with [Key.Write].
	Writes []Write
}

// A funcNode runs the host's Go code.
type funcNode struct{ boundNode }

func (n funcNode) produce(ctx context.Context, _ state.Snapshot, in FuncInput) (product, error) {
	out, err := n.host.Funcs[n.Func](ctx, in)
	if err != nil {
		return product{}, err
	}
	update, err := n.w.channels.writeState(n.Node, out.Writes)
	return product{text: out.Text, update: update}, err
}
