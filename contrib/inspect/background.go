package inspect

import (
	"context"
	"errors"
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

// start runs f with the values of ctx. Its context ends some time after close.
func (b *background) start(ctx context.Context, after time.Duration, f func(context.Context)) error {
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
			sleep(ctx, after)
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

// whileBusy calls try until the thread is not busy, or until ends.
func whileBusy(until context.Context, try func() error) error {
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 250*time.Millisecond) {
		if err := try(); !errors.Is(err, checkpoint.ErrBusy) || !sleep(until, wait) {
			return err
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
