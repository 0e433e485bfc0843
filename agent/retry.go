package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Retry says how a model call is repeated after a transient [ModelError]. It is
// the only layer that does so: models and their SDKs make one attempt. The zero
// value is ready to use.
type Retry struct {
	// Attempts is the most calls made, the first included. The default is 3.
	Attempts int
	// Backoff is the longest first wait, and doubles each time. The default is
	// one second. A longer Retry-After from the provider takes its place.
	Backoff time.Duration
	// MaxWait caps each wait. If the provider asks for more, the call fails at
	// once. The default is one minute.
	MaxWait time.Duration
}

// Do runs call, with attempts numbered from 1, until it succeeds, fails for good
// or ctx ends. It takes a func and not a [Model] so that the caller sees every
// attempt, to charge it to a budget and to void the tokens of the one before.
func (r Retry) Do(ctx context.Context, call func(attempt int) (Reply, error)) (Reply, error) {
	maxWait := cmp.Or(r.MaxWait, time.Minute)
	backoff := cmp.Or(r.Backoff, time.Second)
	for attempt := 1; ; attempt++ {
		reply, err := call(attempt)
		failure, ok := errors.AsType[*ModelError](err)
		if !ok || !failure.Transient {
			return reply, err
		}
		if attempt >= cmp.Or(r.Attempts, 3) || failure.RetryAfter > maxWait {
			return reply, fmt.Errorf("gave up after attempt %d: %w", attempt, err)
		}
		// Jitter keeps parallel branches from coming back in step.
		backoff = max(min(backoff, maxWait), 0)
		wait := max(backoff-rand.N(backoff/2+1), failure.RetryAfter)
		backoff *= 2
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return reply, fmt.Errorf("%w while waiting to retry: %s", ctx.Err(), failure.Error())
		}
	}
}
