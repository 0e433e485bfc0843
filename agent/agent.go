package agent

import (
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
	Model  Model
	System string // the instructions
	Tools  []*Tool
	// Exclude names those of Tools that are not offered, and are refused if called.
	Exclude []string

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

	ongoing bool // see [Request.Ongoing]
}

const defaultMaxTurns = 25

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
// It writes its messages only once the loop has ended, so a run that fails, is
// cancelled or is abandoned never leaves a call there without its result.
func (a Agent) Node(messages state.Channel[[]Message]) graph.NodeFunc {
	a.ongoing = true
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		result, err := a.Run(ctx, messages.Name(), s, messages.Get(s))
		if err != nil {
			return nil, err
		}
		return append(state.Update{messages.Write(result.Messages)}, result.Update...), nil
	}
}

// Run is the loop itself, for a node or tool that builds its own prompt. The
// tools see s. The caller should return any error, which may be a pause; beside
// it, the Result holds the turns that were completed.
//
// Replies and calls are recorded under key, so when the node runs again it repeats
// none of them. Each Run in one node, or in one call of a tool, needs its own key.
func (a Agent) Run(ctx context.Context, key string, s state.Snapshot, history []Message) (Result, error) {
	return a.run(ctx, key, s, history, format{failure: ErrBadOutput})
}

type turnLimit int

// WithTurnLimit replaces the MaxTurns of every agent in the graph. It is how a run
// that stopped with [ErrTurnLimit] goes on:
//
//	thread.With(agent.WithTurnLimit(100)).Resume(ctx)
func WithTurnLimit(n int) graph.Option { return graph.WithSetting(turnLimit(n)) }

// offered returns the tools that the model may call, or what is wrong with a.
func (a *Agent) offered() ([]*Tool, error) {
	switch {
	case a.Model == nil:
		return nil, errors.New("it has no Model")
	case min(a.MinProposals, a.MaxTurns, a.MaxTokens, a.Concurrency) < 0 || a.ApprovalTimeout < 0 || a.Price.negative():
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
