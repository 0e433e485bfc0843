package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/yamlgraph"
)

// grace is how long calls in flight get to finish after Ctrl-C.
const grace = 2 * time.Second

// A session is one process's turn at a run.
type session struct {
	*hostFlags
	home    *runs.Home
	id      string
	w       *yamlgraph.Workflow
	host    yamlgraph.Host
	model   string
	oneStep bool // stop once the current superstep is stored
}

// drive calls the run's thread, showing its progress, and returns the run as it
// then stands. How the run itself ended is in that, and is no error.
func (a *app) drive(ctx context.Context, s session, call func(context.Context, *graph.Thread) error) (*runs.Run, error) {
	progress := newProgress(a.err, s)
	g, err := a.compile(s.w, s.host, s.home, progress.show)
	if err != nil {
		return nil, err
	}
	stopping := make(chan struct{})
	stop := sync.OnceFunc(func() { close(stopping) })
	thread := g.Thread(s.id).With(graph.WithStop(stopping), graph.WithObserver(func(_ context.Context, e graph.Event) {
		if progress.observe(e); s.oneStep && e.Kind == graph.StepEnd {
			stop()
		}
	}))
	if s.maxTurns > 0 {
		thread = thread.With(agent.WithTurnLimit(int(s.maxTurns)))
	}
	outcome := a.interruptible(ctx, stop, func(ctx context.Context) error { return call(ctx, thread) })

	_, paused := errors.AsType[*graph.Paused](outcome)
	_, nodeFailed := errors.AsType[*graph.NodeError](outcome)
	stopped := errors.Is(outcome, graph.ErrStopped) || errors.Is(outcome, context.Canceled)
	if outcome != nil && !paused && !nodeFailed && !stopped && !errors.Is(outcome, agent.ErrRejected) {
		return nil, explainBusy(s.id, outcome)
	}
	return s.home.Get(ctx, s.id)
}

// interruptible runs work. A first Ctrl-C calls stop, and a second, or the end
// of the grace, cancels its context. A third ends the process.
func (a *app) interruptible(ctx context.Context, stop func(), work func(context.Context) error) error {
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
		printer{a.err}.heading("Stopping. Press Ctrl-C again not to wait for the calls in flight.")
		select {
		case <-ctx.Done():
		case <-signals:
		case <-time.After(grace):
		}
	})
	return work(ctx)
}
