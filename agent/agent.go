package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// An Agent asks a model, runs the tools that it calls, and asks again, until the
// model answers. Only Model is needed.
//
// It is a plain value that holds no state. To choose the model or tools for each
// call, as a host with many tenants does, make or copy one inside a node.
type Agent struct {
	// Name is the Author of the agent's messages. The default is its node's name.
	Name string
	// Description tells other agents what this one is for. See [Agent.AsTool] and [Swarm].
	Description string

	Model  Model
	System string // the instructions
	Tools  []*Tool
	// Exclude names those of Tools that are not offered, and are refused if called.
	Exclude []string

	// Window bounds how much of a long conversation the model is shown.
	Window Window
	// MaxResult is the most bytes of text that the model is shown of a tool's result, and
	// of each UTF-8 text file in one. The default is 200,000. It is told of a cut, and the
	// stored result stays whole.
	MaxResult int
	// BeforeModel, if set, may change each request, after the Window has been applied
	// and before the budget is reserved. The request is its own copy, and nothing in
	// the state changes. A tool that it takes out is refused if the reply calls it.
	// It is called again if the turn is tried again, and its error fails the node.
	BeforeModel func(ctx context.Context, s state.Snapshot, req *Request) error

	// Check, if set, tests the model's answer. One that fails is asked for twice
	// more, with the error shown to the model, and then the error is [ErrBadOutput].
	Check func(answer string) error

	// Plan makes every call wait for a person, even to a [Tool.Unattended] tool.
	Plan bool
	// Validate, if set, may refuse arguments that have passed their tool's schema,
	// whether proposed or edited. The model or the editor is shown its error.
	Validate func(hitl.Call) error
	// Policy, if set, judges each valid call, and again after an edit. It is given
	// the usual permission: Allow for an unattended tool, and otherwise Ask.
	Policy func(c hitl.Call, usual hitl.Permission) hitl.Permission
	// ApprovalTimeout, if set, is how long a person has to decide on a call.
	ApprovalTimeout time.Duration
	// Concurrency, if set, is the most calls of one reply to run at once.
	Concurrency int

	// ForceTool names the only tool on offer, which the first reply must call.
	ForceTool string
	// MinProposals is the fewest valid calls that the first reply must hold, or as
	// many as the budget has left. A model that makes too few is asked twice more.
	MinProposals int
	// MustRun makes ForceTool a step that cannot be skipped: the model has to call
	// it until a call succeeds. If a person rejects the calls instead, the error is
	// [ErrRejected], and with no budget for one it is [budget.ErrExhausted].
	MustRun bool

	// MaxTurns is the most replies to ask for. The default is 25. See [WithTurnLimit].
	MaxTurns int
	// MaxTokens limits each reply. The default is the model's own limit, or 8,192
	// under a cap on tokens or cost. It is lowered to what the budget has left.
	MaxTokens int
	// Settings tune each request: its effort, temperature, caching and so on.
	Settings Settings
	// Price is what the model charges. A cap on [budget.Cost] needs it.
	Price *Price
	// Retry says how a model call is repeated after a transient failure.
	Retry RetryPolicy
}

const (
	defaultMaxTurns  = 25
	defaultMaxResult = 200_000
)

// A Result is what an agent did.
type Result struct {
	// Text is the model's answer. It is empty if a [Tool.Final] tool ended the loop.
	Text string
	// Final holds the successful calls of final tools, if they ended the loop.
	Final []hitl.Result[string]
	// Messages is what the conversation gained. Every call in it has its result.
	Messages []Message
	// Calls says how each call ended, in order, with the arguments that ran.
	Calls []hitl.Result[string]
	// Update holds the writes and routes of tools, for the node to return.
	Update state.Update
}

// Node returns a node that carries on the conversation in a [Messages] channel.
//
// Each turn can be read from the thread as soon as it is stored, also while the run
// is paused or has failed. Abandoning the run keeps those turns and their tools'
// writes, and gives each open call a result that says what became of it.
func (a Agent) Node(messages state.Channel[[]Message]) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		result, err := a.run(ctx, job{key: messages.Name(), state: s, history: messages.View(s), channel: &messages})
		if err != nil {
			return nil, err
		}
		return append(state.Update{messages.Write(result.Messages)}, result.Update...), nil
	}
}

// NodeOptions returns what can be declared of [Agent.Node]: the targets of its
// handovers, and the channels that it reads and writes. Those two are left open if a
// state tool lacks [Tool.Reads] or [Tool.Writes], and the reads if there is a
// BeforeModel. Further options add to these. Compile refuses an edge that would fire
// beside a handover.
//
//	b.AddNode("triage", triage.Node(chat), triage.NodeOptions(chat)...)
func (a Agent) NodeOptions(messages state.Channel[[]Message]) []graph.NodeOption {
	reach := a.reach()
	options := []graph.NodeOption{graph.Targets(reach.targets...)}
	if len(reach.targets) > 0 {
		options = append(options, graph.Setting(handsOver{}), graph.Check(checkHandovers))
	}
	if !reach.reads.any {
		options = append(options, graph.Reads(distinct(append(reach.reads.channels, messages))...))
	}
	if !reach.writes.any {
		options = append(options, graph.Writes(distinct(append(reach.writes.channels, messages))...))
	}
	return options
}

// Graph returns a graph of the agent alone, ready to compile. Its node has the agent's
// Name, or else "agent". others are any more channels that its tools use.
func (a Agent) Graph(messages state.Channel[[]Message], others ...state.AnyChannel) *graph.Builder {
	name := cmp.Or(a.Name, "agent")
	return graph.New(messages, state.Set(others...)).
		AddNode(name, a.Node(messages), a.NodeOptions(messages)...).
		AddEdge(graph.Start, name).
		AddEdge(name, graph.End)
}

// reach returns the reads, writes and targets of all the agent's tools together.
func (a *Agent) reach() traits {
	all := traits{reads: access{any: a.BeforeModel != nil}}
	for _, t := range a.Tools {
		if t == nil { // which the run reports
			continue
		}
		all.reads = all.reads.and(t.reads)
		all.writes = all.writes.and(t.writes)
		all.targets = append(all.targets, t.targets...)
	}
	all.targets = distinct(all.targets)
	return all
}

func distinct[T comparable](items []T) []T {
	var kept []T
	for _, item := range items {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Run is the loop itself, for a node or tool that builds its own prompt. The
// tools see s. The caller should return any error, which may be a pause; beside
// it, the Result holds the turns that were completed.
//
// Replies and calls are recorded under key, so when the node runs again it repeats
// none of them. Each Run in one node, or in one call of a tool, needs its own key.
func (a Agent) Run(ctx context.Context, key string, s state.Snapshot, history []Message) (Result, error) {
	return a.run(ctx, job{key: key, state: s, history: history})
}

const turnLimitKey = "agent/turns"

type turnLimitSetting int

// WithTurnLimit replaces the MaxTurns of every agent in the graph. It is how a run
// that stopped with [ErrTurnLimit] goes on, and it holds for the rest of that run:
//
//	thread.With(agent.WithTurnLimit(100)).Resume(ctx)
func WithTurnLimit(n int) graph.Option {
	// A safeguard is the whole run's. The setting serves a subgraph that has a limit of its own.
	return graph.WithOptions(graph.WithSafeguard(turnLimitKey, n), graph.WithSetting(turnLimitSetting(n)))
}

// turnLimit returns the most replies that a may ask for in this run.
func (a *Agent) turnLimit(ctx context.Context) (int, error) {
	limit := cmp.Or(a.MaxTurns, defaultMaxTurns)
	for _, n := range graph.Safeguards[int](ctx, turnLimitKey) {
		limit = n
	}
	for path, n := range graph.Settings[turnLimitSetting](ctx) {
		if len(path) > 0 {
			limit = int(n)
		}
	}
	if limit < 1 {
		return 0, fmt.Errorf("WithTurnLimit needs 1 or more, not %d", limit)
	}
	return limit, nil
}

// offered returns the tools that the model may call, or what is wrong with a.
func (a *Agent) offered() ([]*Tool, error) {
	switch {
	case a.Model == nil:
		return nil, errors.New("it has no Model")
	case min(a.MinProposals, a.MaxTurns, a.MaxTokens, a.MaxResult, a.Concurrency, a.Window.Tokens) < 0,
		a.ApprovalTimeout < 0, a.Price.negative(), a.Window.Price.negative():
		return nil, errors.New("its limits and prices must not be negative")
	case a.MustRun && a.ForceTool == "":
		return nil, errors.New("MustRun needs a ForceTool")
	}
	var tools []*Tool
	names := make(map[string]bool, len(a.Tools))
	for _, t := range a.Tools {
		if t == nil || t.bind == nil {
			return nil, errors.New("one of its tools is nil, or was not made by NewTool or the like")
		}
		name := t.spec.Name
		if names[name] {
			return nil, fmt.Errorf("two of its tools are named %q; rename one", name)
		}
		names[name] = true
		if !slices.Contains(a.Exclude, name) && (a.ForceTool == "" || a.ForceTool == name) {
			tools = append(tools, t)
		}
	}
	for _, name := range a.Exclude {
		if !names[name] {
			return nil, fmt.Errorf("it excludes %q, which is not among its Tools; check the spelling", name)
		}
	}
	switch {
	case len(tools) == 0 && a.ForceTool != "":
		return nil, fmt.Errorf("its ForceTool %q is excluded, or is not among its Tools", a.ForceTool)
	case len(tools) == 0 && a.MinProposals > 0:
		return nil, errors.New("it has MinProposals, but no tool to propose")
	}
	return tools, nil
}

func misuse(err error) error {
	return graph.Permanent(fmt.Errorf("%w of an agent: %w", graph.ErrInvalid, err))
}
