// Package cli is the superstep command: its flags, its output and its exit status.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/internal/suggest"
	"github.com/superstep/superstep/internal/termtext"
)

// An exit is a status to end with, once all that there is to say has been said.
type exit int

const (
	exitFailed exit = 1
	exitUsage  exit = 2
	exitPaused exit = 3
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

const (
	defaultDir  = ".superstep"
	postgresEnv = "SUPERSTEP_POSTGRES"
)

// An app is what every command shares.
type app struct {
	out, err io.Writer
	dir      string
	postgres string
	format   string
	verb     string   // graph or pattern, as it was typed
	again    []string // flags that the next resume must repeat
	began    bool     // the command line was understood
}

// Main runs the command, and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	out := &checkedWriter{w: stdout}
	a := &app{out: out, err: stderr, format: "text", verb: "graph"}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd(args...)
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		group(completion)
	}
	cmd, err := root.ExecuteC()
	status, said := errors.AsType[exit](err)
	if out.err != nil && (err == nil || said) {
		err, said, a.began = out.err, false, true
	}
	if err == nil || said {
		return int(status)
	}
	fmt.Fprintln(stderr, "superstep:", strings.TrimSpace(termtext.Block(err.Error(), "  ")))
	if !a.began {
		fmt.Fprintf(stderr, "See \"%s --help\".\n", cmd.CommandPath())
	}
	if _, usage := errors.AsType[usageError](err); usage || !a.began {
		return int(exitUsage)
	}
	return int(exitFailed)
}

// A checkedWriter keeps the first error, so that lost output is not a success.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (n int, err error) {
	if n, err = c.w.Write(p); c.err == nil {
		c.err = err
	}
	return n, err
}

func (a *app) root() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "superstep",
		Short: "Check and run YAML workflows, with a person's approval where it matters",
		Example: `  superstep graph validate blog.yaml
  superstep graph run blog.yaml --task "Why SQLite?" --model rehearsal
  superstep approve accept-all --run-id RUN
  superstep graph resume RUN --execute`,
		SilenceErrors: true,
		SilenceUsage:  true,
	},
		a.graphCommand("graph", "Validate, inspect, run and resume workflows"),
		a.graphCommand("pattern", "The same as graph"),
		group(&cobra.Command{Use: "approve", Short: "Decide on the calls that a run waits for"}, a.approveCommands()...),
		group(&cobra.Command{Use: "runs", Short: "List, show and prune runs"}, a.runsListCommand(), a.runsShowCommand(), a.runsPruneCommand()),
		a.uiCommand(),
	)
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = info.Main.Version
	}
	root.PersistentFlags().StringVar(&a.dir, "dir", defaultDir, "the `folder` for workflows, settings and runs")
	root.PersistentFlags().StringVar(&a.postgres, "postgres", "", "keep runs in the PostgreSQL database at this `DSN`, or at $"+postgresEnv+", and not in SQLite")
	must(root.MarkPersistentFlagDirname("dir"))
	return root
}

// graphCommand is built once for each verb, since cobra does not tell a command
// by which alias its parent was called.
func (a *app) graphCommand(verb, short string) *cobra.Command {
	return group(&cobra.Command{Use: verb, Short: short, PersistentPreRun: func(*cobra.Command, []string) { a.verb = verb }},
		a.validateCommand(), a.compileCommand(), a.listCommand(), a.showCommand(), a.drawCommand(), a.runCommand(), a.resumeCommand())
}

// must is for cobra's errors about flags that do not exist, which are bugs here.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// group makes a command that only holds others. Cobra by itself would answer an
// unknown one with help and a success.
func group(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args = cobra.ArbitraryArgs
	cmd.FParseErrWhitelist.UnknownFlags = true // they belong to the command that was meant
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			cmd.SetOut(cmd.ErrOrStderr())
			return errors.Join(cmd.Help(), exitUsage)
		}
		paths, children := map[string]string{}, cmd.Commands()
		for _, child := range slices.Backward(children) {
			for _, inner := range child.Commands() {
				paths[inner.Name()] = inner.CommandPath()
			}
		}
		for _, child := range children {
			paths[child.Name()] = child.CommandPath()
		}
		near, _ := suggest.Nearest(args[0], maps.Keys(paths))
		if meant := cmp.Or(paths[args[0]], paths[near]); meant != "" {
			return fmt.Errorf("unknown command %q; did you mean %q?", args[0], meant)
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	return cmd
}

// leaf completes a command that does something. Its Use names the arguments, and
// puts the optional ones in brackets.
func (a *app) leaf(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	names := strings.Fields(cmd.Use)[1:]
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		if len(args) > len(names) && !strings.HasSuffix(cmd.Use, "...]") {
			return fmt.Errorf("too many arguments: it takes %s; put quotes around text with spaces", plural(len(names), "argument"))
		}
		return nil
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.began = true
		return run(cmd.Context(), args)
	}
	return cmd
}

// A choice is a flag with a few values.
type choice struct {
	value  *string
	values []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.values, "|") }

func (c choice) Set(value string) error {
	if !slices.Contains(c.values, value) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.values, ", "))
	}
	*c.value = value
	return nil
}

func choiceFlag(cmd *cobra.Command, value *string, name, usage string, values ...string) {
	cmd.Flags().Var(choice{value, values}, name, usage)
	must(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// formatted gives a command the flag that [app.print] heeds.
func (a *app) formatted(cmd *cobra.Command) *cobra.Command {
	choiceFlag(cmd, &a.format, "format", "how to print the result", "text", "json")
	return cmd
}

// withHome calls use with the store open.
func (a *app) withHome(ctx context.Context, create bool, use func(*runs.Home) error) error {
	home, err := runs.Open(ctx, a.dir, cmp.Or(a.postgres, os.Getenv(postgresEnv)), create)
	if err != nil {
		return err
	}
	err = use(home)
	if closing := home.Close(); closing != nil {
		a.warn(closing)
	}
	return err
}

// withRun calls use with a stored run.
func (a *app) withRun(ctx context.Context, id string, use func(*runs.Home, *runs.Run) error) error {
	return a.withHome(ctx, false, func(home *runs.Home) error {
		run, err := home.Get(ctx, id)
		if err != nil {
			return err
		}
		return use(home, run)
	})
}

func (a *app) warn(err error) { fmt.Fprintln(a.err, "warning:", termtext.Line(err.Error())) }
