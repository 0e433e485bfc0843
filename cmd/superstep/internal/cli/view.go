package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/graph"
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
	return headline{
		RunID: r.ID, Workflow: r.Workflow, Status: r.Status,
		Project: labels[runs.LabelProject], Model: labels[settings.LabelModel], Task: r.Task, Updated: r.Summary.Updated.UTC(),
	}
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

	history     history
	outOfTurns  bool // the run failed at the limit on replies
	dsnIsSecret bool // NextCommands leave it out
}

func viewOf(ctx context.Context, r *runs.Run, next guide) (view, error) {
	w, err := r.Origin.Load()
	if err != nil {
		return view{}, err
	}
	usage, err := budget.Stored(ctx, r.Thread, 0)
	if err != nil {
		return view{}, err
	}
	h, err := historyOf(ctx, r)
	if err != nil {
		return view{}, err
	}
	v := view{
		headline:     headlineOf(r),
		Result:       r.ResultPath,
		LimitReached: r.LimitReached,
		RejectedAt:   r.RejectedAt,
		Error:        r.Summary.Error,
		FailedCalls:  h.failedCalls(),
		Items:        itemsOf(r.Open),
		Interrupts:   r.Summary.Breakpoints,
		NextNodes:    r.Summary.Next,
		Caps:         w.Caps(),
		NextCommands: next.commands(r),
		history:      h,
		outOfTurns:   r.Summary.Failure != nil && errors.Is(r.Summary.Failure, agent.ErrTurnLimit),
		dsnIsSecret:  next.home.dsnIsSecret(),
	}
	v.Used = realUse(usage.Used, v.Model)
	h.refundWithdrawn(v.Used, r.Status)
	if !r.Status.Ended() {
		v.Decided = h.unacted()
	}
	return v, nil
}

// A guide words the commands to type next, in the terms of the one that was typed.
type guide struct {
	home  homeFlags
	verb  string   // graph if it is empty
	flags []string // that a resume has to repeat
}

// commands lists any that decide on items, and then the one that resumes.
func (g guide) commands(r *runs.Run) []string {
	commands := []string{}
	if r.Status.Ended() || r.Status == runs.Running {
		return commands
	}
	if len(r.Open) > 0 {
		first := fmt.Sprint(r.Open[0].Number)
		commands = append(commands,
			g.home.commandLine("approve", "accept", "--run-id", r.ID, "--item", first),
			g.home.commandLine("approve", "reject", "--run-id", r.ID, "--item", first),
			g.home.commandLine("approve", "accept-all", "--run-id", r.ID))
	}
	resume := append([]string{cmp.Or(g.verb, verbGraph), "resume", r.ID, "--execute"}, g.flags...)
	return append(commands, g.home.commandLine(resume...))
}

// print says how the run stands, what it waits for, and what to type next.
func (v view) print(p printer) {
	v.printStanding(p)
	v.printWaiting(p)
	v.printNext(p)
}

func (v view) printStanding(p printer) {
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
			side := "before "
			if b.After {
				side = "after "
			}
			places = append(places, side+b.Node)
		}
		p.linef("%s is paused %s.", name, strings.Join(places, " and "))
	default:
		p.linef("%s is paused, and will go on with %s.", name, strings.Join(v.NextNodes, ", "))
	}
	if v.outOfTurns {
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

func (v view) printWaiting(p printer) {
	printItems(p, v.Items)
	if len(v.Decided) > 0 {
		p.heading("Decided, for the next resume to act on:")
	}
	for _, d := range v.Decided {
		p.linef("  %s", d)
	}
}

func (v view) printNext(p printer) {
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
	if v.dsnIsSecret {
		p.linef("The DSN is not shown, as it has a password. Set %s to it first.", postgresEnv)
	}
}
