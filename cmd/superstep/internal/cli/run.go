package cli

import (
	"context"
	"maps"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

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

func runCommand(e *env, verb string) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use: "run ID [AGENT]", Short: "Start a run, and return when it ends or first pauses",
		Long: "Start a run, and return when it ends or first pauses.\n\nID is a path, or the id of an installed workflow. AGENT is a profile in the settings file.\n" +
			"The exit status is 0 if the run completed, 3 if it is paused, and 1 if it failed or was rejected.",
		Example: `  superstep graph run blog.yaml --task "Why SQLite?" --model rehearsal`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return completer{e}.profiles(f.settingsFile)
			}
			return completer{e}.workflows(cmd, args, typed)
		},
	}
	cmd.Flags().StringVar(&f.task, "task", "", "the `text` that says what to do (required)")
	cmd.Flags().StringVar(&f.project, "project", "", "a `name` to label the run with")
	cmd.Flags().BoolVar(&f.allowUnknown, "allow-unknown-fields", false, "run a file that has fields outside the format")
	f.register(cmd)
	return leaf(e.formatted(cmd), func(ctx context.Context, args []string) error {
		if strings.TrimSpace(f.task) == "" {
			return usagef(`say what to do with --task "TEXT"`)
		}
		if !utf8.ValidString(f.task + f.project) {
			return usagef("--task and --project must be text in UTF-8")
		}
		w, err := e.catalog().find(args[0])
		if err != nil {
			return err
		}
		return startRun(ctx, e, verb, w, strings.Join(args[1:], ""), &f)
	})
}

// startRun checks all that it can before it opens the store, so that a run which
// cannot begin leaves nothing behind.
func startRun(ctx context.Context, e *env, verb string, w *yamlgraph.Workflow, profile string, f *runFlags) error {
	s, err := openSession(ctx, e, w, &f.hostFlags, map[string]string{settings.LabelProfile: profile}, f.allowUnknown)
	if err != nil {
		return err
	}
	defer s.close()
	e.warnOfFindings(s.report)
	labels, err := f.labels(s.choice)
	if err != nil {
		return err
	}
	return e.withHome(ctx, runs.Create, func(home *runs.Home) error {
		r, err := s.start(ctx, home, w.Input(f.task, labels))
		if err != nil {
			return err
		}
		return conclude(ctx, e, r, guide{home: e.home, verb: verb})
	})
}

// labels returns what a new run is to remember.
func (f *runFlags) labels(choice settings.Choice) (map[string]string, error) {
	labels := map[string]string{runs.LabelProject: f.project}
	if f.settingsFile != "" && choice.Model != settings.Rehearsal {
		path, err := filepath.Abs(f.settingsFile)
		if err != nil {
			return nil, err
		}
		labels[settings.LabelSettings] = path
	}
	maps.Copy(labels, choice.Labels())
	return labels, nil
}

func resumeCommand(e *env, verb string) *cobra.Command {
	var f hostFlags
	var execute bool
	cmd := &cobra.Command{
		Use: "resume RUN", Short: "Run the accepted calls and carry on, after a pause, a failure or a crash", ValidArgsFunction: completer{e}.runIDs,
		Long: "Run the accepted calls and carry on, after a pause, a failure or a crash.\n\n" +
			"The run keeps the workflow, model and tools that it began with. Flags replace the model or tools for this command only.",
	}
	cmd.Flags().BoolVar(&execute, "execute", false, "carry on; without it, only say what would happen")
	f.register(cmd)
	return leaf(e.formatted(cmd), func(ctx context.Context, args []string) error {
		return e.withRun(ctx, args[0], func(home *runs.Home, r *runs.Run) error {
			next := guide{home: e.home, verb: verb}
			if r.Status.Ended() {
				return conclude(ctx, e, r, next)
			}
			if !execute {
				e.notef("Nothing was run, as --execute was not given.")
				return conclude(ctx, e, r, next)
			}
			r, err := resumeRun(ctx, e, home, r, &f, toTheEnd)
			if err != nil {
				return err
			}
			next.flags = f.repeated()
			return conclude(ctx, e, r, next)
		})
	})
}

// resumeRun records any answers, goes on with r, and returns it as it then stands.
func resumeRun(ctx context.Context, e *env, home *runs.Home, r *runs.Run, f *hostFlags, far extent, answers ...graph.Answer) (*runs.Run, error) {
	s, err := reopenSession(ctx, e, r, f)
	if err != nil {
		return nil, err
	}
	defer s.close()
	return s.resume(ctx, home, r.ID, far, answers...)
}

// conclude reports how a run stands, and gives the exit status of run and resume.
func conclude(ctx context.Context, e *env, r *runs.Run, next guide) error {
	v, err := viewOf(ctx, r, next)
	if err != nil {
		return err
	}
	if err := e.print(v, v.print); err != nil {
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
