package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// AsTool returns a tool, with the agent's Name and Description, that gives it a task
// and returns its answer. An agent that has such tools is a supervisor.
//
// The agent sees the state and the task, and not the caller's conversation. Its
// approvals, budget, events and tools' writes are those of the caller's run. The tool
// itself needs no approval, since each call inside it is gated. A provider's failure
// or an empty budget fails the run, and a resume goes on from there; if the agent
// gives up, as at its turn limit, its caller is told.
//
// AsTool panics if the agent has no Name.
func (a Agent) AsTool() *Tool {
	if a.Name == "" {
		panic("agent.Agent.AsTool: the agent needs a Name")
	}
	reach := a.reach()
	var t *Tool
	if reach.writes.none() && reach.targets == nil {
		t = inferTool(a.Name, a.Description, readingCall(a.answerTask))
	} else {
		t = writingTool(a.Name, a.Description, a.reportOnTask, a.applyReport)
	}
	t.traits = reach
	return t.Unattended().Repeatable()
}

type assignment struct {
	Task string `json:"task" minLength:"1" jsonschema:"what to do, with all that is needed to do it, since nothing else of this conversation is passed on"`
}

func (a Agent) runTask(ctx context.Context, s state.Snapshot, args assignment) (Result, error) {
	return a.Run(ctx, a.Name, s, []Message{UserMessage(args.Task)})
}

func (a Agent) answerTask(ctx context.Context, s state.Snapshot, args assignment) (string, error) {
	result, err := a.runTask(ctx, s, args)
	return result.answer(), err
}

// answer returns the model's answer, or else the results that ended the loop.
func (r Result) answer() string {
	if len(r.Final) == 0 {
		return r.Text
	}
	var texts []string
	for _, result := range r.Messages[len(r.Messages)-1].Results {
		texts = append(texts, result.Text)
	}
	return strings.Join(texts, "\n")
}

// An agentReport is what is recorded of an agent that ran as a tool. Writes cannot be
// recorded, so it has the calls from which its tools make them again.
type agentReport struct {
	Text   string         `json:"text"`
	GaveUp bool           `json:"gave_up,omitzero"`
	Calls  []recordedCall `json:"calls,omitzero"`
}

type recordedCall struct {
	Name     string `json:"name"`
	Args     string `json:"args"`
	Recorded string `json:"recorded"`
}

func (a Agent) reportOnTask(ctx context.Context, s state.Snapshot, args assignment) (agentReport, error) {
	result, err := a.runTask(ctx, s, args)
	report := agentReport{Text: result.answer()}
	if err != nil {
		if !gaveUp(err) {
			return agentReport{}, err
		}
		report = agentReport{Text: failedPrefix + validText(err.Error()), GaveUp: true}
	}
	for _, c := range result.Calls {
		if c.Status == hitl.Done && find(a.Tools, c.Name).applies {
			report.Calls = append(report.Calls, recordedCall{Name: c.Name, Args: string(c.Args), Recorded: c.Value})
		}
	}
	return report, nil
}

func (a Agent) applyReport(_ assignment, report agentReport) (effect, error) {
	all := effect{text: report.Text, failed: report.GaveUp}
	for _, c := range report.Calls {
		e, err := find(a.Tools, c.Name).replay(c.Args, c.Recorded)
		if err != nil {
			return effect{}, err
		}
		if e.handover && all.handover {
			e.update = withoutRoutes(e.update)
		}
		all.handover = all.handover || e.handover
		all.update = append(all.update, e.update...)
	}
	return all, nil
}

// A Swarm is agents that pass one conversation among themselves. New input goes to
// the one that spoke last, and to the first if none has.
type Swarm struct {
	Messages state.Channel[[]Message]
	// Agents each need a Name, which is that of their node. One that has no [Handover]
	// among its tools gets one to each other agent, named "transfer_to_" and that
	// agent's Name, with its Description.
	Agents []Agent
	// Channels names any others that the agents' tools use.
	Channels []state.AnyChannel
	// Inputs and Outputs, if set, are declared as by [graph.Builder.Inputs] and
	// [graph.Builder.Outputs], which a swarm needs in order to be served.
	Inputs, Outputs state.AnyChannel
}

// Compile returns the swarm as a graph, to run or for [graph.Builder.AddSubgraph].
func (s Swarm) Compile(options ...graph.Option) (*graph.Graph, error) {
	if len(s.Agents) == 0 {
		return nil, misuse(errors.New("the swarm has no Agents"))
	}
	b := graph.New(s.Messages, state.Set(s.Channels...))
	if s.Inputs != nil {
		b.Inputs(s.Inputs)
	}
	if s.Outputs != nil {
		b.Outputs(s.Outputs)
	}
	var names []string
	for i, a := range s.Agents {
		if a.Name == "" {
			return nil, misuse(fmt.Errorf("agent %d of the swarm needs a Name", i+1))
		}
		if a.reach().targets == nil {
			a.Tools = slices.Concat(a.Tools, s.handoversFrom(a.Name))
		}
		if _, err := a.offered(); err != nil {
			return nil, misuse(fmt.Errorf("%q: %w", a.Name, err))
		}
		b.AddNode(a.Name, a.Node(s.Messages), a.NodeOptions(s.Messages)...).AddEdge(a.Name, graph.End)
		names = append(names, a.Name)
	}
	speaker := func(snapshot state.Snapshot) string {
		for _, m := range slices.Backward(s.Messages.View(snapshot)) {
			if m.Role == RoleAssistant && slices.Contains(names, m.Author) {
				return m.Author
			}
		}
		return names[0]
	}
	return b.AddConditionalEdges(graph.Start, speaker, names...).Compile(options...)
}

func (s Swarm) handoversFrom(name string) []*Tool {
	var tools []*Tool
	for _, other := range s.Agents {
		if other.Name != name {
			description := strings.TrimSpace(fmt.Sprintf("Hand the conversation over to %s. %s", other.Name, other.Description))
			tools = append(tools, Handover("transfer_to_"+other.Name, description, other.Name))
		}
	}
	return tools
}

// handsOver marks the node of an agent that has a [Handover].
type handsOver struct{}

// checkHandovers refuses an edge from such a node, with which two nodes would follow it.
func checkHandovers(t graph.Topology) error {
	for _, n := range t.Nodes {
		if !slices.ContainsFunc(n.Settings, func(s any) bool { return s == handsOver{} }) {
			continue
		}
		for _, e := range t.Edges {
			if e.From == n.Name && e.Kind == graph.PlainEdge && e.To != graph.End {
				return fmt.Errorf("%w: node %q hands over, and its edge to %q would fire as well; lead it to graph.End, and give the agent a Handover to that node too", graph.ErrInvalid, e.From, e.To)
			}
		}
	}
	return nil
}
