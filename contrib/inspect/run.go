package inspect

import (
	"context"
	"errors"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// A launch records answers and sets their thread going, without waiting for it.
type launch func(context.Context, ...graph.Answer) error

// launcher says how a thread is resumed. It fails if that cannot be done from here.
func (h *Handler) launcher(ctx context.Context, t checkpoint.Thread) (launch, error) {
	if h.resume != nil {
		return func(ctx context.Context, answers ...graph.Answer) error {
			return contain(func() error { return h.resume(ctx, t.ID, answers...) })
		}, nil
	}
	g, err := h.graphOf(ctx, t)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, answers ...graph.Answer) error { return h.run(ctx, g.Thread(t.ID), answers) }, nil
}

// run resumes a thread in this process, and returns once the answers are stored.
// That is when the run middleware is reached. Answering and running under one
// lease leaves no gap in which another runner could take the thread further.
func (h *Handler) run(ctx context.Context, t *graph.Thread, answers []graph.Answer) error {
	accepted, began := make(chan error, 1), false
	t = t.With(graph.WithStop(h.work.stop), graph.WithRunMiddleware(func(ctx context.Context, next func(context.Context) error) error {
		if !began {
			began = true
			accepted <- nil
		}
		return next(ctx)
	}))
	err := h.work.start(ctx, func(ctx context.Context) {
		err := contain(func() error {
			_, err := t.Resume(ctx, answers...)
			return err
		})
		if _, paused := errors.AsType[*graph.Paused](err); paused || errors.Is(err, graph.ErrStopped) {
			err = nil
		}
		if !began {
			accepted <- err
		} else if err != nil && ctx.Err() == nil {
			h.log.ErrorContext(ctx, "inspect: resumed run failed", "thread", t.ID(), "error", err)
		}
	})
	if err != nil {
		return err
	}
	return <-accepted
}

// contain turns a panic in the host's code into an error. Off the request's
// goroutine, net/http is not there to keep it from ending the process.
func contain(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	return f()
}
