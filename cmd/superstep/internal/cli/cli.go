// Package cli is the superstep command: its flags, its output and its exit status.
//
// Each command is built by a func that is given the shared [env]. The work is done
// by small types: a [catalog] finds workflows, a [connector] reaches models and
// tools, a [session] drives a run, and a [view] says how a run stands.
package cli

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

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

// A usageError is a mistake in the command line or the settings.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An actionError comes from a command's own work. Any other error is cobra's, and
// means that the command line was not understood.
type actionError struct{ error }

func (e actionError) Unwrap() error { return e.error }

// Main runs the command, and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	out := &checkedWriter{w: stdout}
	root := rootCommand(&env{console: console{out: out, err: stderr, format: "text"}})
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd(args...)
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		group(completion)
	}
	cmd, err := root.ExecuteC()

	status, explained := errors.AsType[exit](err)
	if err != nil && !explained {
		return int(explain(stderr, cmd, err))
	}
	if out.err != nil {
		return int(explain(stderr, cmd, actionError{out.err}))
	}
	return int(status)
}

// explain prints the error of cmd, and returns the status to end with.
func explain(stderr io.Writer, cmd *cobra.Command, err error) exit {
	fmt.Fprintln(stderr, "superstep:", strings.TrimSpace(termtext.Block(err.Error(), "  ")))
	if _, understood := errors.AsType[actionError](err); !understood {
		fmt.Fprintf(stderr, "See \"%s --help\".\n", cmd.CommandPath())
		return exitUsage
	}
	if _, misused := errors.AsType[usageError](err); misused {
		return exitUsage
	}
	return exitFailed
}

func rootCommand(e *env) *cobra.Command {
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
		graphCommand(e, verbGraph, "Validate, inspect, run and resume workflows"),
		graphCommand(e, verbPattern, "The same as graph"),
		approveCommand(e),
		runsCommand(e),
		uiCommand(e),
		serveCommand(e),
	)
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = info.Main.Version
	}
	e.home.register(root)
	return root
}

// The two names of the commands for workflows.
const (
	verbGraph   = "graph"
	verbPattern = "pattern"
)

// graphCommand is built once for each verb, since cobra does not tell a command
// by which alias its parent was called.
func graphCommand(e *env, verb, short string) *cobra.Command {
	return group(&cobra.Command{Use: verb, Short: short},
		validateCommand(e), compileCommand(e, verb), listCommand(e, verb), showCommand(e, verb), drawCommand(e),
		runCommand(e, verb), resumeCommand(e, verb))
}
