package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/rehearsal"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/cmd/superstep/internal/tools"
	"github.com/superstep/superstep/yamlgraph"
)

// hostFlags choose a run's model and tools.
type hostFlags struct {
	settings.Profile
	settingsFile string
	quiet        bool
	maxTurns     uint16
}

func (f *hostFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Model, "model", "", "the `model`: rehearsal, openai:NAME, anthropic:NAME, ollama:NAME, or NAME with --base-url")
	flags.StringVar(&f.BaseURL, "base-url", "", "the `URL` of the model's server; its key is $SUPERSTEP_API_KEY")
	flags.StringVar(&f.SearchURL, "search-url", "", "the `URL` of a SearXNG server, for web.search")
	flags.StringVar(&f.SearchTool, "search-tool", "", "the `name` of an MCP tool to use as web.search")
	flags.StringVar(&f.Files, "files", "", "a `folder` that the model may search and read without asking")
	flags.StringVar(&f.settingsFile, "settings", "", "the settings `file` (default "+settings.FileName+" in --dir)")
	flags.Uint16Var(&f.maxTurns, "max-turns", 0, "the most `replies` in one visit of a node, for the rest of the run (default 25 more than max_total_tool_calls)")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
	cmd.MarkFlagsMutuallyExclusive("search-url", "search-tool")
	must(cmd.MarkFlagDirname("files"))
	must(cmd.RegisterFlagCompletionFunc("model", cobra.FixedCompletions(
		[]string{settings.Rehearsal, "openai:", "anthropic:", "ollama:"}, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace)))
}

// repeated returns the flags that the next resume has to be given again, less any
// address that may hold a secret. The run itself keeps --max-turns.
func (f *hostFlags) repeated() []string {
	var words []string
	for _, flag := range []struct{ name, value string }{
		{"--model", f.Model}, {"--base-url", settings.Public(f.BaseURL)}, {"--search-url", settings.Public(f.SearchURL)},
		{"--search-tool", f.SearchTool}, {"--files", f.Files}, {"--settings", f.settingsFile},
	} {
		if flag.value != "" {
			words = append(words, flag.name, flag.value)
		}
	}
	return words
}

// A connector reaches the model and tools that the flags and settings choose.
type connector struct {
	dir  string // the command's folder
	warn func(error)
}

// readSettings reads the file at path, or else the usual one if there is one.
func (c connector) readSettings(path string) (settings.File, error) {
	file, err := settings.Read(cmp.Or(path, filepath.Join(c.dir, settings.FileName)))
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return file, err
}

// choose returns the model and tools of a run with these labels.
func (c connector) choose(f *hostFlags, labels map[string]string) (settings.Choice, error) {
	file, err := c.readSettings(cmp.Or(f.settingsFile, labels[settings.LabelSettings]))
	if err != nil {
		return settings.Choice{}, usageError{err}
	}
	choice, err := file.Choose(labels[settings.LabelProfile], labels, f.Profile)
	if err != nil {
		return choice, usageError{err}
	}
	return choice, nil
}

// connect reaches a real model and tools. A rehearsal needs none, and gets an
// empty connection.
func (c connector) connect(ctx context.Context, choice settings.Choice) (*settings.Connection, error) {
	if choice.Model == settings.Rehearsal {
		return &settings.Connection{}, nil
	}
	conn, err := choice.Connect(ctx, runs.Private(c.dir)...)
	if errors.Is(err, settings.ErrNoModel) {
		return nil, usageError{err}
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range conn.Warnings {
		c.warn(warning)
	}
	return conn, nil
}

func (c connector) disconnect(conn *settings.Connection) {
	if err := conn.Close(); err != nil {
		c.warn(err)
	}
}

// hostFor returns what w runs with, or says what it lacks.
func hostFor(w *yamlgraph.Workflow, conn *settings.Connection, allowUnknown bool) (yamlgraph.Host, yamlgraph.Report, error) {
	host := yamlgraph.Host{Model: conn.Model, Tools: conn.Tools}
	if conn.Model == nil {
		host = rehearsal.Host(w)
	}
	host.AllowUnknownFields = allowUnknown
	report := w.CheckHost(host)
	for _, findings := range [][]yamlgraph.Finding{report.Errors, report.Warnings} {
		for i, f := range findings {
			findings[i].Fix += advice(w, f, len(report.Errors) > 0)
		}
	}
	return host, report, report.Err()
}

// advice says how this program supplies what a finding asks for.
func advice(w *yamlgraph.Workflow, f yamlgraph.Finding, refused bool) string {
	switch {
	case f.Code == yamlgraph.CodeUnknownField && refused:
		return "; to run the file as it is, add --allow-unknown-fields"
	case f.Code == yamlgraph.CodeMissingFunc:
		return "; this command has no funcs, but --model rehearsal stands in for them"
	case f.Code == yamlgraph.CodeMissingTool && slices.Contains(w.Tools(), tools.WebSearch):
		return ": for web.search give --search-url or --search-tool, and for others add an MCP server to the settings"
	case f.Code == yamlgraph.CodeMissingTool:
		return ": add an MCP server to the settings"
	}
	return ""
}
