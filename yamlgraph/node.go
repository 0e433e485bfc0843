package yamlgraph

import (
	"context"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A boundNode is one of the file's nodes in a compiled graph. Its methods are what the
// three kinds have in common.
type boundNode struct {
	Node
	*program
}

// input returns what the node is given.
func (n boundNode) input(s state.Snapshot) (FuncInput, error) {
	values, err := n.w.channels.readState(n.Node, s)
	return FuncInput{Task: taskChannel.Get(s), Outputs: outputsChannel.Get(s), State: values}, err
}

// deliver saves the node's artifact, and returns the writes that record its output.
func (n boundNode) deliver(ctx context.Context, output Output) (state.Update, error) {
	update := state.Update{outputsChannel.Write([]Output{output})}
	if n.Artifact == "" {
		return update, nil
	}
	file, err := saveOutput(ctx, n.folder, n.Artifact, output)
	if err != nil {
		return nil, err
	}
	return append(update, file), nil
}

// A product is what one visit of an llm or func node made.
type product struct {
	text     string
	update   state.Update
	rejected bool // a person rejected the gate, so there is nothing else
}

// A producer does the part of a visit in which llm and func nodes differ.
type producer func(context.Context, state.Snapshot, FuncInput) (product, error)

// addWorker adds an llm or func node. Every edge out of it fires.
func addWorker(b *graph.Builder, n boundNode) {
	produce := funcNode{n}.produce
	if n.Kind == KindLLM {
		produce = newLLMNode(n).produce
	}
	var options []graph.NodeOption
	if len(n.ToolBudgets) > 0 {
		caps := budget.Amounts{}
		for tool, limit := range n.ToolBudgets {
			caps[budget.CallsTo(tool)] = int64(limit)
		}
		options = append(options, budget.Caps(caps))
	}
	name, targets := nodeName(n.ID), targetsOf(n.out[n.ID])
	b.AddNode(name, unlessRejected(workerBody(n, produce)), options...)
	if n.isGate() {
		b.AddFanOut(name, func(s state.Snapshot) []graph.Route {
			if rejectedChannel.Get(s) != "" {
				return nil
			}
			return routesTo(targets)
		}, targets...)
		return
	}
	for _, to := range targets {
		b.AddEdge(name, to)
	}
}

func workerBody(n boundNode, produce producer) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if err := announceGroup(ctx, n.Group); err != nil {
			return nil, err
		}
		in, err := n.input(s)
		if err != nil {
			return nil, err
		}
		visit := visits(in.Outputs, n.ID) + 1
		if visit > n.MaxLoops {
			graph.Emit(ctx, Event{Name: EventNodeSkip, Reason: "max_loops"})
			return nil, nil
		}
		announceVisit(ctx, visit)
		made, err := produce(ctx, s, in)
		if err != nil {
			return nil, err
		}
		if made.rejected {
			return reject(ctx, n.ID)
		}
		delivered, err := n.deliver(ctx, Output{Node: n.ID, Visit: visit, Text: made.text})
		if err != nil {
			return nil, err
		}
		return append(made.update, delivered...), nil
	}
}
