package cli

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

func approveCommand(e *env) *cobra.Command {
	return group(&cobra.Command{Use: "approve", Short: "Decide on the calls that a run waits for"},
		approveListCommand(e),
		decideCommand(e, "accept", "Accept items, or edit one and accept it", hitl.Accept),
		decideCommand(e, "reject", "Reject items", hitl.Reject),
		decideCommand(e, "accept-all", "Accept every open item", hitl.Accept),
		decideCommand(e, "reject-all", "Reject every open item", hitl.Reject),
	)
}

func approveListCommand(e *env) *cobra.Command {
	var which selection
	cmd := &cobra.Command{Use: "list", Short: "Show a run's open items, and the budget left"}
	which.registerRun(cmd, e)
	which.registerTool(cmd)
	return leaf(e.formatted(cmd), func(ctx context.Context, _ []string) error {
		return e.withRun(ctx, which.run, func(_ *runs.Home, r *runs.Run) error {
			v, err := viewOf(ctx, r, guide{home: e.home})
			if err != nil {
				return err
			}
			v.Items = itemsOf(which.ofTool(r.Open))
			return e.print(v, v.print)
		})
	})
}

// A decider is one of the commands that accept or reject, with its flags.
type decider struct {
	env     *env
	action  hitl.Action // Accept or Reject
	which   selection
	reason  string
	edit    editFlags
	execute bool
	host    hostFlags
}

func decideCommand(e *env, name, short string, action hitl.Action) *cobra.Command {
	d := &decider{env: e, action: action}
	cmd := &cobra.Command{Use: name, Short: short}
	all := strings.HasSuffix(name, "-all")
	d.which.registerRun(cmd, e)
	cmd.Flags().StringVar(&d.reason, "reason", "", "`text` for the record; the model is told why a call was rejected")
	if all {
		d.which.registerTool(cmd)
	} else {
		d.which.registerItems(cmd, e)
	}
	if action == hitl.Accept && !all {
		d.edit.register(cmd)
	}
	if action == hitl.Accept {
		cmd.Flags().BoolVar(&d.execute, "execute", false, "run the accepted calls now, and let their nodes finish")
		d.host.register(cmd)
	}
	return leaf(e.formatted(cmd), func(ctx context.Context, _ []string) error {
		if err := refuseEmpty(cmd, "edit-params", "content-file", "tool"); err != nil {
			return err
		}
		if d.edit.given() && len(d.which.items) != 1 {
			return usagef("an edit is for one --item at a time")
		}
		return e.withRun(ctx, d.which.run, func(home *runs.Home, r *runs.Run) error { return d.decide(ctx, home, r) })
	})
}

// decide settles the selected items, and reports how the run then stands.
func (d *decider) decide(ctx context.Context, home *runs.Home, r *runs.Run) error {
	requests, err := d.which.pick(ctx, r)
	if err != nil {
		return err
	}
	answers := make([]graph.Answer, len(requests))
	for i, request := range requests {
		answers[i], err = d.answer(ctx, r, request)
		if err != nil {
			return err
		}
	}
	runsNow, err := d.runsNow(ctx, r, answers)
	if err != nil {
		return err
	}
	next := guide{home: d.env.home}
	if runsNow {
		next.flags = d.host.repeated()
		r, err = resumeRun(ctx, d.env, home, r, &d.host, oneSuperstep, answers...)
	} else {
		r, err = d.record(ctx, home, r, answers)
	}
	if err != nil {
		return err
	}
	return d.report(ctx, r, next)
}

func (d *decider) answer(ctx context.Context, r *runs.Run, request hitl.Request) (graph.Answer, error) {
	if d.action == hitl.Reject {
		return request.Reject(userName(), d.reason), nil
	}
	if !d.edit.given() {
		return request.Accept(userName(), d.reason), nil
	}
	args, err := d.edit.apply(request)
	if err != nil {
		return graph.Answer{}, err
	}
	// With --execute, the run itself is about to check the edit.
	if !d.execute {
		edited := request
		edited.Call.Args = args
		if err := checkEdit(ctx, d.env.connector(), r, &d.host, edited); err != nil {
			return graph.Answer{}, err
		}
	}
	return request.Edit(args, userName(), d.reason), nil
}

// runsNow reports whether --execute was given and has a decision, new or earlier, to
// act on. With none, a resume would pass an interrupt or start a later node.
func (d *decider) runsNow(ctx context.Context, r *runs.Run, answers []graph.Answer) (bool, error) {
	if !d.execute || r.Status.Ended() {
		return false, nil
	}
	if len(answers) > 0 {
		return true, nil
	}
	h, err := historyOf(ctx, r)
	return len(h.unacted()) > 0, err
}

// record stores the answers for the next resume, and returns the run as it then stands.
func (d *decider) record(ctx context.Context, home *runs.Home, r *runs.Run, answers []graph.Answer) (*runs.Run, error) {
	if len(answers) == 0 {
		d.env.notef("No open item matches, so nothing was changed.")
		return r, nil
	}
	if err := r.Thread.Answer(ctx, answers...); err != nil {
		return nil, explainBusy(r.ID, err)
	}
	return home.Get(ctx, r.ID)
}

// report prints the run, and fails if --execute could not do what was asked.
func (d *decider) report(ctx context.Context, r *runs.Run, next guide) error {
	v, err := viewOf(ctx, r, next)
	if err != nil {
		return err
	}
	if err := d.env.print(v, v.print); err != nil {
		return err
	}
	editRefused := d.edit.given() && slices.ContainsFunc(v.Items, func(it item) bool { return it.Item == d.which.items[0] })
	if d.execute && (editRefused || r.Status == runs.Failed) {
		return exitFailed
	}
	return nil
}

// userName is who decides, for the record.
func userName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), "unknown")
}
