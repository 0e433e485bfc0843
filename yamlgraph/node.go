package yamlgraph

import (
	"context"
	"slices"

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

// outputs returns those that the node depends on, its own among them.
func (n boundNode) outputs(s state.Snapshot) []Output { return n.w.channels.outputs.read(n.ID, s) }

// input returns what the node is given, which of outputs is only what the file allows.
func (n boundNode) input(s state.Snapshot, outputs []Output) (FuncInput, error) {
	if n.ReadsOutputs != nil {
		outputs = slices.DeleteFunc(slices.Clone(outputs), func(o Output) bool {
			return o.Node != n.ID && !slices.Contains(n.ReadsOutputs, o.Node)
		})
	}
	values, err := n.w.channels.readState(n.Node, s)
	return FuncInput{Task: taskChannel.Get(s), Outputs: outputs, State: values}, err
}

// deliver saves the node's artifact, and returns the writes that record its output.
func (n boundNode) deliver(ctx context.Context, output Output) (state.Update, error) {
	task, _ := graph.Current(ctx)
	update := n.w.channels.outputs.write(output, task.Step)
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
	options := n.w.channels.declare(n.Node)
	if len(n.ToolBudgets) > 0 {
		caps := budget.Amounts{}
		for tool, limit := range n.ToolBudgets {
			caps[budget.CallsTo(tool)] = int64(limit)
		}
		options = append(options, budget.Caps(caps))
	}
	options = append(options, n.cacheOption())
	name, targets := nodeName(n.ID), targetsOf(n.out[n.ID])
	b.AddNode(name, requireInput(workerBody(n, produce)), options...)
	if n.isGate() {
		addGateEdges(b, name, targets)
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
		in, err := n.input(s, n.outputs(s))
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
			return state.Update{rejectedChannel.Write(n.ID)}, nil
		}
		delivered, err := n.deliver(ctx, Output{Node: n.ID, Visit: visit, Text: made.text})
		if err != nil {
			return nil, err
		}
		return append(made.update, delivered...), nil
	}
}
