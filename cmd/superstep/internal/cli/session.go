package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

// grace is how long calls in flight get to finish after Ctrl-C.
const grace = 2 * time.Second

// A session is one process's turn at a run, with its model and tools connected.
// Whoever opens it closes it.
type session struct {
	console   *console
	connector connector
	flags     *hostFlags
	workflow  *yamlgraph.Workflow
	choice    settings.Choice
	conn      *settings.Connection
	host      yamlgraph.Host
	served    bool             // the run is a chat's
	report    yamlgraph.Report // what the host lacks, none of it fatal
}

// openSession connects what w needs, as the flags and a run's labels choose it.
func openSession(ctx context.Context, e *env, w *yamlgraph.Workflow, f *hostFlags, labels map[string]string, allowUnknown bool) (*session, error) {
	s := &session{console: &e.console, connector: e.connector(), flags: f, workflow: w}
	var err error
	s.choice, err = s.connector.choose(f, labels)
	if err != nil {
		return nil, err
	}
	s.conn, err = s.connector.connect(ctx, s.choice)
	if err != nil {
		return nil, err
	}
	s.host, s.report, err = hostFor(w, s.conn, allowUnknown)
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// reopenSession opens a session for a stored run.
func reopenSession(ctx context.Context, e *env, r *runs.Run, f *hostFlags) (*session, error) {
	w, err := r.Origin.Load()
	if err != nil {
		return nil, err
	}
	s, err := openSession(ctx, e, w, f, r.Origin.Labels, true) // its fields were accepted when the run began
	if err != nil {
		return nil, err
	}
	s.served = r.Served
	return s, nil
}

func (s *session) close() { s.connector.disconnect(s.conn) }

// An extent says how far a session takes a run.
type extent int

const (
	toTheEnd     extent = iota // or to the next pause
	oneSuperstep               // no later node starts
)

// start begins a new run.
func (s *session) start(ctx context.Context, home *runs.Home, input state.Update) (*runs.Run, error) {
	id, err := home.NewID(ctx)
	if err != nil {
		return nil, err
	}
	return s.drive(ctx, home, id, toTheEnd, func(ctx context.Context, t *graph.Thread) (state.Snapshot, error) {
		return t.Invoke(ctx, input)
	})
}

// resume records any answers, and goes on with a run.
func (s *session) resume(ctx context.Context, home *runs.Home, id string, far extent, answers ...graph.Answer) (*runs.Run, error) {
	return s.drive(ctx, home, id, far, func(ctx context.Context, t *graph.Thread) (state.Snapshot, error) {
		return t.Resume(ctx, answers...)
	})
}

// drive calls the run's thread, showing its progress, and returns the run as it
// then stands. How the run itself ended is in that, and is no error.
func (s *session) drive(ctx context.Context, home *runs.Home, id string, far extent, call func(context.Context, *graph.Thread) (state.Snapshot, error)) (*runs.Run, error) {
	progressOut := s.console.err
	if s.flags.quiet {
		progressOut = io.Discard
	}
	progress := newProgress(progressOut, s.workflow, s.choice.Model)
	g, err := home.Compile(s.workflow, s.host, progress.show, s.console.warn)
	if err == nil && s.served {
		g, err = home.AsChat(s.workflow, g, nil) // the run has its labels
	}
	if err != nil {
		return nil, err
	}

	stopping, stop := context.WithCancel(context.Background())
	defer stop()
	thread := g.Thread(id).With(graph.WithStop(stopping.Done()), graph.WithObserver(func(_ context.Context, e graph.Event) {
		progress.observe(e)
		if far == oneSuperstep && e.Kind == graph.StepEnd {
			stop()
		}
	}))
	if s.flags.maxTurns > 0 {
		thread = thread.With(agent.WithTurnLimit(int(s.flags.maxTurns)))
	}
	err = interruptible(ctx, s.console, stop, func(ctx context.Context) error {
		_, err := call(ctx, thread)
		return err
	})
	if !isOutcome(err) {
		return nil, explainBusy(id, err)
	}
	return home.Get(ctx, id)
}

// isOutcome reports whether err says how a run ended, which the store then holds,
// and not why it could not be run or stored.
func isOutcome(err error) bool {
	if graph.OutcomeOf(err).Status != checkpoint.Failed {
		return true
	}
	return graph.FailureOf(err).Node != "" || errors.Is(err, agent.ErrRejected)
}

func explainBusy(id string, err error) error {
	if errors.Is(err, checkpoint.ErrBusy) {
		return fmt.Errorf("run %s is in use by another process; if that has died, try again in a few seconds", id)
	}
	return err
}

// interruptible runs work. A first Ctrl-C calls stop, and a second, or the end
// of the grace, cancels its context. A third ends the process.
func interruptible(ctx context.Context, c *console, stop func(), work func(context.Context) error) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		defer cancel()
		defer signal.Stop(signals)
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		stop()
		printer{c.err}.heading("Stopping. Press Ctrl-C again not to wait for the calls in flight.")
		select {
		case <-ctx.Done():
		case <-signals:
		case <-time.After(grace):
		}
	})
	return work(ctx)
}
