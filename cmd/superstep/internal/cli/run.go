package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/yamlgraph"
)

type runFlags struct {
	hostFlags
	task, project string
	allowUnknown  bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use: "run ID [AGENT]", Short: "Start a run, and return when it ends or first pauses",
		Long: "Start a run, and return when it ends or first pauses.\n\nID is a path, or the id of an installed workflow. AGENT is a profile in the settings file.\n" +
			"The exit status is 0 if the run completed, 3 if it is paused, and 1 if it failed or was rejected.",
		Example: `  superstep graph run blog.yaml --task "Why SQLite?" --model rehearsal`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return a.completeProfile(f.settingsFile)
			}
			return a.completeWorkflow(cmd, args, typed)
		},
	}
	cmd.Flags().StringVar(&f.task, "task", "", "the `text` that says what to do (required)")
	cmd.Flags().StringVar(&f.project, "project", "", "a `name` to label the run with")
	cmd.Flags().BoolVar(&f.allowUnknown, "allow-unknown-fields", false, "run a file that has fields outside the format")
	f.register(cmd)
	return a.leaf(a.formatted(cmd), func(ctx context.Context, args []string) error {
		if strings.TrimSpace(f.task) == "" {
			return usagef(`say what to do with --task "TEXT"`)
		}
		if !utf8.ValidString(f.task + f.project) {
			return usagef("--task and --project must be text in UTF-8")
		}
		w, err := a.find(args[0])
		if err != nil {
			return err
		}
		return a.start(ctx, w, strings.Join(args[1:], ""), &f)
	})
}

func (a *app) start(ctx context.Context, w *yamlgraph.Workflow, profile string, f *runFlags) error {
	choice, err := a.choose(&f.hostFlags, map[string]string{settings.LabelProfile: profile})
	if err != nil {
		return err
	}
	labels := map[string]string{runs.LabelProject: f.project}
	if f.settingsFile != "" && choice.Model != settings.Rehearsal {
		if labels[settings.LabelSettings], err = filepath.Abs(f.settingsFile); err != nil {
			return err
		}
	}
	maps.Copy(labels, choice.Labels())
	conn, err := a.connect(ctx, choice)
	if err != nil {
		return err
	}
	defer a.disconnect(conn)
	host, report, err := hostFor(w, conn, f.allowUnknown)
	if err != nil {
		return err
	}
	a.printWarnings(report)
	return a.withHome(ctx, true, func(home *runs.Home) error {
		id, err := home.NewID(ctx)
		if err != nil {
			return err
		}
		s := session{home: home, id: id, w: w, host: host, model: choice.Model, hostFlags: &f.hostFlags}
		r, err := a.drive(ctx, s, func(ctx context.Context, t *graph.Thread) error {
			_, err := t.Invoke(ctx, w.Input(f.task, labels))
			return err
		})
		if err != nil {
			return err
		}
		return a.conclude(ctx, r)
	})
}

func (a *app) resumeCommand() *cobra.Command {
	var f hostFlags
	var execute bool
	cmd := &cobra.Command{
		Use: "resume RUN", Short: "Run the accepted calls and carry on, after a pause, a failure or a crash", ValidArgsFunction: a.completeRun,
		Long: "Run the accepted calls and carry on, after a pause, a failure or a crash.\n\n" +
			"The run keeps the workflow, model and tools that it began with. Flags replace the model or tools for this command only.",
	}
	cmd.Flags().BoolVar(&execute, "execute", false, "carry on; without it, only say what would happen")
	f.register(cmd)
	return a.leaf(a.formatted(cmd), func(ctx context.Context, args []string) error {
		return a.withRun(ctx, args[0], func(home *runs.Home, r *runs.Run) (err error) {
			if execute && !r.Status.Ended() {
				r, err = a.resume(ctx, home, r, session{hostFlags: &f})
			} else if !r.Status.Ended() {
				printer{a.err}.linef("Nothing was run, as --execute was not given.")
			}
			if err != nil {
				return err
			}
			return a.conclude(ctx, r)
		})
	})
}

// resume records any answers and goes on with r. It fills in all of s but its flags.
func (a *app) resume(ctx context.Context, home *runs.Home, r *runs.Run, s session, answers ...graph.Answer) (*runs.Run, error) {
	w, err := r.Load()
	if err != nil {
		return nil, err
	}
	choice, err := a.choose(s.hostFlags, r.Origin.Labels)
	if err != nil {
		return nil, err
	}
	conn, err := a.connect(ctx, choice)
	if err != nil {
		return nil, err
	}
	defer a.disconnect(conn)
	host, _, err := hostFor(w, conn, true) // its fields were accepted when the run began
	if err != nil {
		return nil, err
	}
	a.again = s.words()
	s.home, s.id, s.w, s.host, s.model = home, r.ID, w, host, choice.Model
	return a.drive(ctx, s, func(ctx context.Context, t *graph.Thread) error {
		_, err := t.Resume(ctx, answers...)
		return err
	})
}

// conclude reports how a run stands, and gives the exit status of run and resume.
func (a *app) conclude(ctx context.Context, r *runs.Run) error {
	v, err := a.view(ctx, r)
	if err != nil {
		return err
	}
	if err := a.print(v, v.outcome); err != nil {
		return err
	}
	switch r.Status {
	case runs.Completed:
		return nil
	case runs.Failed, runs.Rejected:
		return exitFailed
	}
	return exitPaused
}

func explainBusy(id string, err error) error {
	if errors.Is(err, checkpoint.ErrBusy) {
		return fmt.Errorf("run %s is in use by another process; if that has died, try again in a few seconds", id)
	}
	return err
}
