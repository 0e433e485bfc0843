package yamlgraph

import (
	"context"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A finalizeNode ends a run that has a result.
type finalizeNode struct{ *program }

// addFinalize defers the node, so that it runs once, after every path has ended.
func addFinalize(b *graph.Builder, p *program) {
	b.AddNode(Finalize, requireInput(finalizeNode{p}.run), graph.Deferred(),
		graph.Reads(originChannel, outputsChannel, filesChannel),
		graph.Writes(resultChannel, filesChannel))
	b.AddEdge(Finalize, graph.End)
}

// run names the result, and brings the folder up to date with the state: so it is
// right whichever of two parallel writers was last, after a fork, and on a machine
// that ran only the end.
func (n finalizeNode) run(ctx context.Context, s state.Snapshot) (state.Update, error) {
	files := filesChannel.View(s)
	if err := n.folder.save(ctx, files, leaveEdits); err != nil {
		return nil, err
	}
	update := state.Update{resultChannel.Write(n.w.Artifact)}
	if _, written := files[n.w.Artifact]; written {
		return update, nil
	}
	file, err := saveOutput(ctx, n.folder, n.w.Artifact, n.lastOutput(outputsChannel.View(s)))
	if err != nil {
		return nil, err
	}
	return append(update, file), nil
}

// lastOutput returns that of an llm node, or failing that of a func or a judge.
func (n finalizeNode) lastOutput(outputs []Output) Output {
	for _, kind := range []Kind{KindLLM, KindFunc, KindJudge} {
		if o, ok := latest(outputs, func(o Output) bool { return n.nodes[o.Node].Kind == kind }); ok {
			return o
		}
	}
	return Output{}
}
