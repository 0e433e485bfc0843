package inspect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

const (
	// patience is how long a request waits for a busy thread.
	patience = 2 * time.Second
	// grace is how long running nodes have to finish on Close. Cancelling at once
	// would leave the outcome of their calls unknown.
	grace = 5 * time.Second
)

// background owns the goroutines that outlive their requests.
type background struct {
	stop  chan struct{} // closed when Close begins
	mu    sync.Mutex    // orders start before close
	group sync.WaitGroup
}

func newBackground() *background { return &background{stop: make(chan struct{})} }

func (b *background) stopping() bool {
	select {
	case <-b.stop:
		return true
	default:
		return false
	}
}

// start runs f with the values of ctx. Its context ends a grace after close.
func (b *background) start(ctx context.Context, f func(context.Context)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopping() {
		return errClosed
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	b.group.Go(func() {
		defer cancel()
		f(ctx)
	})
	b.group.Go(func() {
		select {
		case <-b.stop:
			sleep(ctx, grace)
			cancel()
		case <-ctx.Done():
		}
	})
	return nil
}

func (b *background) close() {
	b.mu.Lock()
	if !b.stopping() {
		close(b.stop)
	}
	b.mu.Unlock()
	b.group.Wait()
}

// whileBusy calls try until the thread is not busy, for as long as a request waits.
// A try is never cut off, since its caller could not tell whether it took effect.
func whileBusy(ctx context.Context, try func(context.Context) error) error {
	until, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 250*time.Millisecond) {
		err := try(context.WithoutCancel(ctx))
		if !errors.Is(err, checkpoint.ErrBusy) {
			return err
		}
		if !sleep(until, wait) {
			return fmt.Errorf("%w; nothing was stored, so try again when it has paused or ended", err)
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
