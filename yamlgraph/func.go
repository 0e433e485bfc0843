package yamlgraph

import (
	"context"

	"github.com/superstep/superstep/state"
)

// A Func is the Go code of a func node. It is the body of an ordinary node: its
// context serves graph.Once, questions, gates and budgets, and after a pause or
// a crash it runs again from the top.
type Func func(context.Context, FuncInput) (FuncOutput, error)

// FuncInput is what an llm node would be told. Treat it as read-only.
type FuncInput struct {
	Task string
	// Outputs has the latest output of each earlier node, oldest first.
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

func (w *Workflow) inputOf(n Node, s state.Snapshot) (FuncInput, error) {
	values, err := w.readState(n, s)
	return FuncInput{Task: taskChannel.Get(s), Outputs: outputsChannel.Get(s), State: values}, err
}

func (c *compiler) funcWork(n Node) worker {
	return func(ctx context.Context, _ state.Snapshot, in FuncInput) (work, error) {
		out, err := c.host.Funcs[n.Func](ctx, in)
		if err != nil {
			return work{}, err
		}
		update, err := c.w.writeState(n, out.Writes)
		return work{text: out.Text, update: update}, err
	}
}
