package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// A headline is a run in a list.
type headline struct {
	RunID    string      `json:"run_id"`
	Workflow string      `json:"workflow"`
	Status   runs.Status `json:"status"`
	Project  string      `json:"project"`
	Model    string      `json:"model"`
	Task     string      `json:"task"`
	Updated  time.Time   `json:"updated"`
}

func headlineOf(r *runs.Run) headline {
	labels := r.Origin.Labels
	return headline{r.ID, r.Workflow, r.Status, labels[runs.LabelProject], labels[settings.LabelModel], r.Task, r.Updated.UTC()}
}

// A view is how a run stands, and what can be done about it.
type view struct {
	headline
	Result       string             `json:"result,omitzero"`
	LimitReached bool               `json:"limit_reached"`
	RejectedAt   string             `json:"rejected_at,omitzero"`
	Error        string             `json:"error,omitzero"`
	FailedCalls  int                `json:"failed_calls"`
	Items        []item             `json:"items"`
	Decided      []decision         `json:"decided,omitzero"` // and not yet acted on
	Interrupts   []graph.Breakpoint `json:"interrupts,omitzero"`
	NextNodes    []string           `json:"next_nodes,omitzero"`
	Used         budget.Amounts     `json:"used"`
	Caps         budget.Amounts     `json:"caps"`
	NextCommands []string           `json:"next_commands"`

	passwordHidden bool
}

// A decision is a person's word on an item.
type decision struct {
	Item int    `json:"item"`
	Tool string `json:"tool"`
	hitl.Decision
	By string    `json:"by,omitzero"`
	At time.Time `json:"at"`
}

func (a *app) view(ctx context.Context, r *runs.Run) (view, error) {
	v := view{
		headline: headlineOf(r), Result: r.ResultPath, LimitReached: r.LimitReached, RejectedAt: r.RejectedAt, Error: r.Summary.Error,
		Items: itemsOf(r.Open), Interrupts: r.Summary.Breakpoints, NextNodes: r.Summary.Next, NextCommands: a.nextCommands(r),
		passwordHidden: a.postgres != "" && mayHoldPassword(a.postgres),
	}
	w, err := r.Load()
	if err != nil {
		return v, err
	}
	usage, err := budget.Stored(ctx, r.Thread, 0)
	if err != nil {
		return v, err
	}
	v.Used, v.Caps = realUse(usage.Used, v.Model), w.Caps()
	calls, decisions, err := history(ctx, r)
	unsettled := map[int]bool{}
	for _, c := range calls {
		unsettled[c.Number] = c.Status == hitl.Proposed
		if c.Status == hitl.Failed || c.Status == hitl.Unknown {
			v.FailedCalls++
		}
	}
	for _, d := range decisions {
		if unsettled[d.Item] && !r.Status.Ended() {
			v.Decided = append(v.Decided, d)
		}
	}
	return v, err
}

// history returns a run's calls, and the decisions on them.
func history(ctx context.Context, r *runs.Run) ([]hitl.Record, []decision, error) {
	results, err := hitl.Results(ctx, r.Thread, 0)
	if err != nil {
		return nil, nil, err
	}
	calls, numbers := []hitl.Record{}, map[string]int{}
	for _, result := range results {
		calls, numbers[result.Key] = append(calls, result.Record), result.Number
	}
	audit, err := hitl.Audit(ctx, r.Thread)
	decisions := []decision{}
	for _, entry := range audit {
		decisions = append(decisions, decision{numbers[entry.Call.Key], entry.Call.Name, entry.Decision, entry.By, entry.At})
	}
	return calls, decisions, err
}

func (a *app) nextCommands(r *runs.Run) []string {
	commands := []string{}
	if r.Status.Ended() || r.Status == runs.Running {
		return commands
	}
	if len(r.Open) > 0 {
		first := fmt.Sprint(r.Open[0].Number)
		commands = append(commands,
			a.command("approve", "accept", "--run-id", r.ID, "--item", first),
			a.command("approve", "reject", "--run-id", r.ID, "--item", first),
			a.command("approve", "accept-all", "--run-id", r.ID))
	}
	return append(commands, a.command(append([]string{a.verb, "resume", r.ID, "--execute"}, a.again...)...))
}

// outcome says how the run stands, what it waits for, and what to type next.
func (v view) outcome(p printer) {
	v.standing(p)
	v.waiting(p)
	v.next(p)
}

func (v view) standing(p printer) {
	name := "Run " + v.RunID
	if v.Model == settings.Rehearsal {
		name = "Rehearsal " + v.RunID
	}
	switch {
	case v.Status == runs.Completed && v.LimitReached:
		p.linef("%s completed, but a loop reached its limit before the judge was satisfied.", name)
	case v.Status == runs.Completed:
		p.linef("%s completed.", name)
	case v.Status == runs.Rejected:
		p.linef("%s was rejected at %s, and has no result.", name, v.RejectedAt)
	case v.Status == runs.Failed:
		p.linef("%s failed: %s", name, v.Error)
	case v.Status == runs.Running:
		p.linef("%s is running: %s.", name, strings.Join(v.NextNodes, ", "))
	case len(v.Items) > 0:
		p.linef("%s is paused, with %s to decide.", name, plural(len(v.Items), "item"))
	case len(v.Interrupts) > 0:
		var places []string
		for _, b := range v.Interrupts {
			places = append(places, map[bool]string{true: "after ", false: "before "}[b.After]+b.Node)
		}
		p.linef("%s is paused %s.", name, strings.Join(places, " and "))
	default:
		p.linef("%s is paused, and will go on with %s.", name, strings.Join(v.NextNodes, ", "))
	}
	if strings.Contains(v.Error, agent.ErrTurnLimit.Error()) {
		p.linef("To allow more turns, add --max-turns with a higher number to the command below.")
	}
	if v.FailedCalls > 0 {
		p.linef("%s failed, and the model had to do without.", plural(v.FailedCalls, "tool call"))
	}
	if v.Result != "" {
		p.linef("Result: %s", v.Result)
	}
	if used := describeUse(v.Used, v.Caps); used != "" && v.Status.Ended() {
		p.linef("Used: %s", used)
	}
}

func (v view) waiting(p printer) {
	p.items(v.Items)
	if len(v.Decided) > 0 {
		p.heading("Decided, for the next resume to act on:")
	}
	for _, d := range v.Decided {
		p.linef("  %s", d)
	}
}

func (d decision) String() string {
	switch {
	case d.Action == hitl.Accept:
		return fmt.Sprintf("item %d, %s: accepted", d.Item, d.Tool)
	case d.Action == hitl.Edit:
		return fmt.Sprintf("item %d, %s: accepted as %s", d.Item, d.Tool, brief(string(d.Args), 200))
	case d.Reason != "":
		return fmt.Sprintf("item %d, %s: rejected (%s)", d.Item, d.Tool, d.Reason)
	}
	return fmt.Sprintf("item %d, %s: rejected", d.Item, d.Tool)
}

func (v view) next(p printer) {
	if len(v.NextCommands) == 0 {
		return
	}
	last := len(v.NextCommands) - 1
	if last > 0 {
		p.heading("Decide on each item, or on all at once:")
		for _, command := range v.NextCommands[:last] {
			p.linef("  %s", command)
		}
		p.linef("Then carry on:")
	} else if v.Status == runs.Failed {
		p.heading("To try again, with another --model if need be:")
	} else {
		p.heading("To carry on:")
	}
	p.linef("  %s", v.NextCommands[last])
	if v.passwordHidden {
		p.linef("The DSN is not shown, as it has a password. Set %s to it first.", postgresEnv)
	}
}
