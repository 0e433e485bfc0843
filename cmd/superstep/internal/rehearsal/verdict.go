package rehearsal

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/yamlgraph"
)

// verdict asks for a revision on a judge's first visit, and passes on any other.
func (m *model) verdict(ctx context.Context, task graph.Task) (string, error) {
	firstVisit := graph.RunEntry[string]("rehearsal/" + task.Node)
	revise := true
	err := graph.Journal(ctx, func(tx *graph.Tx) error {
		if key, ok := firstVisit.Get(tx); ok {
			revise = key == task.Key
		} else {
			firstVisit.Put(tx, task.Key)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	raw, err := json.Marshal(m.choose(m.nodes[task.Node], revise))
	return string(raw), err
}

// choose tries each route with a plausible score, and then with scores around
// those that the edges test, and keeps the first that goes the wanted way best.
func (m *model) choose(n yamlgraph.Node, revise bool) agent.Verdict {
	edges := m.out[n.ID]
	best := agent.Verdict{Reason: Mark + " The stand-in judge passes the work.", Suggestions: []string{}}
	scores := []float64{max(0.9, m.w.Defaults.PassThreshold), 1}
	if revise {
		best.Reason, best.Suggestions = Mark+" The stand-in judge asks for one revision.", []string{Mark + " Revise it."}
		scores = []float64{min(0.5, m.w.Defaults.PassThreshold/2+0.1), 0}
	}
	for _, e := range edges {
		if e.When.Type == yamlgraph.WhenScore {
			scores = append(scores, e.When.Score, min(e.When.Score+0.01, 1), max(e.When.Score-0.01, 0))
		}
	}
	bestRank := -1
	for _, score := range scores {
		for _, route := range n.Routes {
			// Every route has an edge, so one holds.
			taken := edges[slices.IndexFunc(edges, func(e yamlgraph.Edge) bool { return e.When.Holds(route, score) })]
			rank := rankOf(taken, route, revise)
			if rank > bestRank {
				bestRank = rank
				best.Route, best.Score = route, score
			}
		}
	}
	return best
}

// rankOf says how well a route, and the edge that it takes, go the wanted way. Each
// test outweighs all those after it.
func rankOf(taken yamlgraph.Edge, route string, revise bool) int {
	rank := 0
	if taken.OnCycle == revise {
		rank += 4
	}
	if (route != yamlgraph.Finalize) == revise {
		rank += 2
	}
	if taken.When.Type == yamlgraph.WhenRoute {
		rank++
	}
	return rank
}
