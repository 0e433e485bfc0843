package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/internal/suggest"
)

// group makes a command that only holds others. Cobra by itself would answer an
// unknown one with help and a success.
func group(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args = cobra.ArbitraryArgs
	cmd.FParseErrWhitelist.UnknownFlags = true // they belong to the command that was meant
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknownCommand(cmd, args[0])
		}
		cmd.SetOut(cmd.ErrOrStderr())
		return errors.Join(cmd.Help(), exitUsage)
	}
	return cmd
}

// unknownCommand suggests what was meant, among the two levels below parent. The
// nearer level wins, and then the first in order.
func unknownCommand(parent *cobra.Command, name string) error {
	paths := map[string]string{}
	for _, child := range slices.Backward(parent.Commands()) {
		for _, inner := range child.Commands() {
			paths[inner.Name()] = inner.CommandPath()
		}
	}
	for _, child := range parent.Commands() {
		paths[child.Name()] = child.CommandPath()
	}
	near, _ := suggest.Nearest(name, maps.Keys(paths))
	if meant := cmp.Or(paths[name], paths[near]); meant != "" {
		return fmt.Errorf("unknown command %q; did you mean %q?", name, meant)
	}
	return fmt.Errorf("unknown command %q", name)
}

// leaf completes a command that does something. Its Use names the arguments, and
// puts the optional ones in brackets.
func leaf(cmd *cobra.Command, action func(ctx context.Context, args []string) error) *cobra.Command {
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
		if err := action(cmd.Context(), args); err != nil {
			return actionError{err}
		}
		return nil
	}
	return cmd
}

// refuseEmpty fails if one of the named flags was given no text. An empty shell
// variable must not turn an edit or a filter into acting on everything as it is.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	flags := cmd.Flags()
	for _, name := range names {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}

// must is for cobra's errors about flags that do not exist, which are bugs here.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// An enum is a flag with a few values.
type enum struct {
	value  *string
	values []string
}

func (e enum) String() string { return *e.value }

func (e enum) Type() string { return strings.Join(e.values, "|") }

func (e enum) Set(value string) error {
	if !slices.Contains(e.values, value) {
		return fmt.Errorf("it must be one of %s", strings.Join(e.values, ", "))
	}
	*e.value = value
	return nil
}

func enumFlag(cmd *cobra.Command, value *string, name, usage string, values ...string) {
	cmd.Flags().Var(enum{value, values}, name, usage)
	must(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
