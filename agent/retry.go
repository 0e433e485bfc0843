package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/internal/backoff"
)

// A RetryPolicy says how an [Agent] repeats a model call after a transient
// [ModelError]. That is the only layer to do so: models and their SDKs make one
// attempt. The zero value is ready to use.
type RetryPolicy struct {
	// Attempts is the most calls made, the first included. The default is 3.
	Attempts int
	// Delay is the longest first wait, and doubles each time. The default is
	// one second. A longer Retry-After from the provider takes its place.
	Delay time.Duration
	// MaxDelay caps each wait. If the provider asks for more, the call fails at
	// once. The default is one minute.
	MaxDelay time.Duration
}

// do runs call, with attempts numbered from 1, until it succeeds, fails for good
// or ctx ends.
func (r RetryPolicy) do(ctx context.Context, call func(attempt int) error) error {
	waits := backoff.Policy{First: max(cmp.Or(r.Delay, time.Second), 0), Most: max(cmp.Or(r.MaxDelay, time.Minute), 0)}
	for attempt := 1; ; attempt++ {
		err := call(attempt)
		failure, ok := errors.AsType[*ModelError](err)
		if !ok || !failure.Transient {
			return err
		}
		if attempt >= cmp.Or(r.Attempts, 3) || failure.RetryAfter > waits.Most {
			return fmt.Errorf("gave up after attempt %d: %w", attempt, err)
		}
		backoff.Sleep(ctx, max(waits.After(attempt), failure.RetryAfter))
		if ctx.Err() != nil {
			return fmt.Errorf("%w while waiting to retry: %s", ctx.Err(), failure.Error())
		}
	}
}
