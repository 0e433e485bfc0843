package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// A Starter is a kind of run that the page can start on a new thread: see [WithStarters].
type Starter struct {
	Name string `json:"name"`
	// Inputs is the JSON Schema of an object, from which the page makes a form.
	Inputs json.RawMessage `json:"inputs"`
	// Prepare returns the graph and the input for a filled-in form. The thread's ID and the
	// form are as the user sent them, so it must check both. Its error is shown to the user.
	Prepare func(ctx context.Context, thread string, form json.RawMessage) (*graph.Graph, state.Update, error) `json:"-"`
}

// A launcher starts runs, of the runner's graphs and of the host's starters.
type launcher struct {
	driver   *driver
	starters func(context.Context) ([]Starter, error) // may be nil
}

// offered returns all that can be started, by name. A graph of the runner's has no Prepare.
func (l *launcher) offered(ctx context.Context) ([]Starter, error) {
	all := []Starter{}
	if l.driver.elsewhere != nil {
		return all, nil
	}
	for _, g := range l.driver.runner.Graphs() {
		all = append(all, Starter{Name: g.Name(), Inputs: g.InputSchema()})
	}
	starters, err := l.hostStarters(ctx)
	all = append(all, starters...)
	slices.SortFunc(all, func(a, b Starter) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}

func (l *launcher) hostStarters(ctx context.Context) ([]Starter, error) {
	if l.starters == nil {
		return nil, nil
	}
	starters, err := l.starters(ctx)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, s := range starters {
		if s.Prepare == nil || s.Name == "" || named[s.Name] || l.driver.runner.Graph(s.Name) != nil {
			return nil, fmt.Errorf("starter %q needs a Prepare func, and a name that no other starter or graph has", s.Name)
		}
		named[s.Name] = true
	}
	return starters, nil
}

type graphList struct {
	Graphs []Starter `json:"graphs"`
}

func (l *launcher) getGraphs(r *request) (graphList, error) {
	all, err := l.offered(r.Context())
	return graphList{all}, err
}

type startBody struct {
	Graph string          `json:"graph"` // may be empty if the thread has one
	Input json.RawMessage `json:"input"`
	Key   string          `json:"key"` // makes a repeat harmless
}

// postStart queues a run, and makes its thread if need be.
func (l *launcher) postStart(r *request, body startBody) (outcome, error) {
	t, err := r.thread()
	if err != nil {
		return outcome{}, err
	}
	if l.driver.elsewhere != nil {
		return outcome{}, fmt.Errorf("%w: this server's threads run elsewhere, so it starts none", errNoGraph)
	}
	info, _, err := r.store.Read(r.Context(), t.ID())
	if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
		return outcome{}, err
	}
	name := cmp.Or(body.Graph, info.Graph, runner.Unnamed)
	if g := l.driver.runner.Graph(name); g != nil {
		return l.startGraph(r, t, g, body)
	}
	starters, err := l.hostStarters(r.Context())
	if err != nil {
		return outcome{}, err
	}
	at := slices.IndexFunc(starters, func(s Starter) bool { return s.Name == name })
	switch {
	case at < 0:
		return outcome{}, fmt.Errorf("%w: name one of the graphs that this server can start, not %.100q", errNoGraph, cmp.Or(body.Graph, info.Graph))
	case info.Status != "":
		return l.repeat(r, t, body.Key)
	}
	return l.startPrepared(r, t, starters[at], body)
}

func (l *launcher) startGraph(r *request, t *graph.StoredThread, g *graph.Graph, body startBody) (_ outcome, err error) {
	req := runner.Request{Graph: g.Name(), Key: body.Key}
	if body.Input != nil {
		req.Input, err = g.ParseUpdate(body.Input)
		if err != nil {
			return outcome{}, err
		}
	}
	return l.driver.submit(r, t.ID(), "started", req)
}

// startPrepared stores the input itself and has the runner go on from there, since a
// host may need a thread's input to find its graph.
func (l *launcher) startPrepared(r *request, t *graph.StoredThread, s Starter, body startBody) (outcome, error) {
	g, input, err := s.Prepare(r.Context(), t.ID(), body.Input)
	if err != nil {
		return outcome{}, refusal{err}
	}
	// From here on, a closed tab must not leave the start half done.
	ctx := context.WithoutCancel(r.Context())
	r.Request = r.WithContext(ctx)
	_, err = l.driver.runner.Create(ctx, t.ID(), "", nil)
	if errors.Is(err, checkpoint.ErrExists) {
		return l.repeat(r, t, body.Key)
	}
	if err != nil {
		return outcome{}, err
	}
	stopped := make(chan struct{})
	close(stopped)
	_, err = g.With(graph.WithCheckpointer(r.store), graph.WithStop(stopped)).Thread(t.ID()).Invoke(ctx, input)
	switch graph.OutcomeOf(err).Status {
	case checkpoint.Stopped:
		return l.driver.submit(r, t.ID(), "started", runner.Request{Resume: true, Key: body.Key})
	case checkpoint.Failed:
		return outcome{}, errors.Join(err, t.Delete(ctx))
	}
	return outcome{}, r.logged("started", nil) // It is at a breakpoint, or had no node to run.
}

// repeat answers a starter's request for a thread that exists. That is harmless only if
// the same request began it.
func (l *launcher) repeat(r *request, t *graph.StoredThread, key string) (outcome, error) {
	runs, err := l.driver.runner.Runs(r.Context(), t.ID(), 0, 0)
	if err != nil {
		return outcome{}, err
	}
	at := slices.IndexFunc(runs, func(run runner.Run) bool { return run.Key == key })
	if key == "" || at < 0 {
		return outcome{}, refusal{fmt.Errorf("there is already a thread %q; give the run another ID", t.ID())}
	}
	return outcome{Resumed: true, Run: runs[at].ID}, nil
}
