package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

func uiCommand(e *env) *cobra.Command {
	var port uint16
	var f runFlags
	cmd := &cobra.Command{
		Use: "ui [ID...]", Short: "Start and watch runs, and decide on their calls, in a browser", ValidArgsFunction: completer{e}.workflows,
		Long: "Start and watch runs, and decide on their calls, in a browser.\n\nThe page is served on 127.0.0.1 alone, and its address holds a new random token.\n" +
			"A run that you answer there goes on in this process, with the model and tools that it began with.\n" +
			"The page can start the workflows that you name, or else the installed ones. Flags choose the model and tools of those runs.",
		Example: `  superstep ui blog.yaml --model rehearsal`,
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the `port` to listen on (default any free one)")
	cmd.Flags().BoolVar(&f.allowUnknown, "allow-unknown-fields", false, "start a file that has fields outside the format")
	f.register(cmd)
	must(cmd.Flags().MarkHidden("quiet")) // progress is on the page
	return leaf(e.formatted(cmd), func(ctx context.Context, args []string) error {
		// A run goes on from what it has stored, which leaves such an address out.
		if settings.Public(f.BaseURL) != f.BaseURL || settings.Public(f.SearchURL) != f.SearchURL {
			return usagef("an address with a user or a query is not stored with a run, so put it in %s in place of the flag", settings.FileName)
		}
		offer := &offer{catalog: e.catalog(), names: args, flags: f}
		for _, name := range args {
			if _, err := offer.catalog.find(name); err != nil {
				return err
			}
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process
		return e.withHome(ctx, runs.Create, func(home *runs.Home) error {
			graphs := &graphSource{connector: e.connector(), home: home, connections: map[string]*settings.Connection{}}
			defer graphs.close()
			offer.graphs = graphs
			ready := func(url string) {
				_ = e.print(map[string]string{"url": url}, func(p printer) { // Main reports a failed write
					p.linef("Open %s", url)
					p.linef("Whoever has that address can approve calls as you. Ctrl-C stops the page.")
				})
			}
			return inspect.Serve(ctx, home.Store, int(port), userName(), ready,
				inspect.WithGraphFunc(graphs.find), inspect.WithStarters(offer.starters), inspect.WithLogger(slog.New(slog.NewTextHandler(e.err, nil))))
		})
	})
}

// An offer is the workflows that the page can start. Their files are read at each start,
// so a change to one needs no restart.
type offer struct {
	catalog catalog
	names   []string // if there are none, the installed workflows are offered
	flags   runFlags
	graphs  *graphSource
}

// A startForm is what the page asks for. Its fields are the run command's task, project and AGENT.
type startForm struct{ Task, Project, Profile string }

const startSchema = `{"type":"object","required":["task"],"properties":{
	"task":{"type":"string"},"project":{"type":"string"},"profile":{"type":"string"}}}`

func (o *offer) starters(context.Context) ([]inspect.Starter, error) {
	names := slices.Clone(o.names)
	if len(names) == 0 {
		installed, err := o.catalog.all()
		if err != nil {
			return nil, err
		}
		for _, i := range installed {
			names = append(names, i.name())
		}
	}
	slices.Sort(names)
	var starters []inspect.Starter
	for _, name := range slices.Compact(names) {
		starters = append(starters, inspect.Starter{Name: name, Inputs: []byte(startSchema),
			Prepare: func(ctx context.Context, id string, form json.RawMessage) (*graph.Graph, state.Update, error) {
				return o.prepare(ctx, name, id, form)
			}})
	}
	return starters, nil
}

// prepare makes the checks of the run command, and gives a run what that would.
func (o *offer) prepare(ctx context.Context, name, id string, filled json.RawMessage) (*graph.Graph, state.Update, error) {
	var form startForm
	if json.Unmarshal(filled, &form) != nil || strings.TrimSpace(form.Task) == "" {
		return nil, nil, errors.New("say what to do, as the text of task")
	}
	if !validThread.MatchString(id) {
		return nil, nil, errors.New("a run's ID names its folder, so it can have only a to z, digits, - and _, and at most 100 of those")
	}
	if _, err := os.Lstat(o.graphs.home.Folder(id)); err == nil {
		return nil, nil, fmt.Errorf("an earlier run has left its files in %s; give the run another ID", o.graphs.home.Folder(id))
	}
	w, err := o.catalog.find(name)
	if err != nil {
		return nil, nil, err
	}
	flags := o.flags
	flags.project = form.Project
	choice, err := o.graphs.choose(&flags.hostFlags, map[string]string{settings.LabelProfile: form.Profile})
	if err != nil {
		return nil, nil, err
	}
	labels, err := flags.labels(choice)
	if err != nil {
		return nil, nil, err
	}
	g, err := o.compile(ctx, w, choice, labels)
	return g, w.Input(form.Task, labels), err
}

func (o *offer) compile(ctx context.Context, w *yamlgraph.Workflow, choice settings.Choice, labels map[string]string) (*graph.Graph, error) {
	conn, err := o.graphs.connection(context.WithoutCancel(ctx), choice, labels)
	if err != nil {
		return nil, err
	}
	host, _, err := hostFor(w, conn, o.flags.allowUnknown)
	if err != nil {
		return nil, err
	}
	g, err := o.graphs.home.Compile(w, host, func(yamlgraph.Event) {}, o.graphs.warn)
	if err != nil || o.flags.maxTurns == 0 {
		return g, err
	}
	return g.With(agent.WithTurnLimit(int(o.flags.maxTurns))), nil
}
