package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// RouteRevise is the route by which the judge of a [ReviseLoop] sends a draft back.
const RouteRevise = "revise"

// A Review is the latest verdict of a [ReviseLoop].
type Review struct {
	Verdict
	Round int `json:"round"` // from 1
	// LimitReached means that the loop ended although the judge wanted a revision.
	LimitReached bool `json:"limit_reached,omitzero"`
}

// A ReviseLoop has a draft judged and revised until the judge chooses another
// route than [RouteRevise], or has given MaxRounds verdicts.
type ReviseLoop struct {
	// Judge has the Routes "pass" and "revise", unless it names its own.
	Judge Judge
	// Writer revises. Its answer is the new draft.
	Writer Agent
	// MaxRounds is the most verdicts, so there is one revision fewer. The default is 3.
	MaxRounds int

	Task   state.Channel[string] // what the draft is meant to do
	Draft  state.Channel[string]
	Review state.Channel[Review]
}

// rounds is private to each visit of a loop, so each counts from the start.
var rounds = state.Value[int]("agent.rounds")

// Compile returns the loop as a graph with the nodes "judge" and "revise", for
// [graph.Builder.AddSubgraph]. Name any other channels that the writer's tools use.
func (l ReviseLoop) Compile(channels ...state.AnyChannel) (*graph.Graph, error) {
	if l.Judge.Routes == nil {
		l.Judge.Routes = []string{"pass", RouteRevise}
	}
	if err := l.Judge.check(); err != nil {
		return nil, err
	}
	if _, err := l.Writer.offered(); err != nil {
		return nil, misuse(fmt.Errorf("the Writer: %w", err))
	}
	l.MaxRounds = cmp.Or(l.MaxRounds, 3)
	if l.MaxRounds < 1 || l.MaxRounds > math.MaxInt32/2 {
		return nil, misuse(fmt.Errorf("MaxRounds cannot be %d", l.MaxRounds))
	}
	if !slices.Contains(l.Judge.Routes, RouteRevise) || len(l.Judge.Routes) < 2 {
		return nil, misuse(fmt.Errorf("the judge of a loop needs the route %q and another, not %q", RouteRevise, l.Judge.Routes))
	}
	return graph.New(append([]state.AnyChannel{l.Task, l.Draft, l.Review, rounds}, channels...)...).
		AddNode("judge", l.judge, graph.Reads(l.Task, l.Draft, rounds), graph.Writes(l.Review, rounds)).
		AddNode("revise", l.revise).
		AddEdge(graph.Start, "judge").
		AddConditionalEdges("judge", l.next, "revise", graph.End).
		AddEdge("revise", "judge").
		Compile(graph.WithStepLimit(2 * l.MaxRounds))
}

func (l ReviseLoop) work(s state.Snapshot) string {
	return fmt.Sprintf("<task>\n%s\n</task>\n\n<draft>\n%s\n</draft>", l.Task.Get(s), l.Draft.Get(s))
}

func (l ReviseLoop) judge(ctx context.Context, s state.Snapshot) (state.Update, error) {
	verdict, err := l.Judge.Run(ctx, "judge", l.work(s))
	if err != nil {
		return nil, err
	}
	round := rounds.Get(s) + 1
	review := Review{Verdict: verdict, Round: round, LimitReached: verdict.Route == RouteRevise && round >= l.MaxRounds}
	if verdict.Route == RouteRevise && !review.LimitReached {
		return state.Update{l.Review.Replace(review), rounds.Write(round)}, nil
	}
	return state.Update{l.Review.Replace(review), rounds.Write(0)}, nil
}

func (l ReviseLoop) next(s state.Snapshot) string {
	if rounds.Get(s) > 0 {
		return "revise"
	}
	return graph.End
}

func (l ReviseLoop) revise(ctx context.Context, s state.Snapshot) (state.Update, error) {
	review := l.Review.Get(s)
	notes := strings.Join(append([]string{review.Reason}, review.Suggestions...), "\n- ")
	prompt := fmt.Sprintf("%s\n\n<review>\n%s\n</review>\n\nRevise the draft to meet the review. Reply with the whole new draft and nothing else.", l.work(s), notes)
	writer := l.Writer
	writer.Check = func(answer string) error {
		if strings.TrimSpace(answer) == "" {
			return errors.New("it is empty, and should be the whole new draft")
		}
		if l.Writer.Check != nil {
			return l.Writer.Check(answer)
		}
		return nil
	}
	result, err := writer.Run(ctx, "revise", s, []Message{UserMessage(prompt)})
	if err != nil || len(result.Final) > 0 { // a final tool writes the draft itself
		return result.Update, err
	}
	return append(result.Update, l.Draft.Replace(result.Text)), nil
}
