// Package backoff spaces out tries at something that has failed or is busy.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Policy doubles its wait from First up to Most.
type Policy struct{ First, Most time.Duration }

// Busy suits something that is mostly free at once.
var Busy = Policy{First: 4 * time.Millisecond, Most: 250 * time.Millisecond}

// After returns the wait after that many tries, from 1. It has jitter: it lies
// between half of the back-off and all of it.
func (p Policy) After(tries int) time.Duration {
	wait := p.Most
	if p.First <= wait>>(tries-1) {
		wait = p.First << (tries - 1)
	}
	return wait - rand.N(wait/2+1)
}

// Elapsed is [time.After], but makes no timer for a wait that is over. In a synctest bubble,
// such timers crash the race detector if two start at once (go.dev/issue/78156).
func Elapsed(d time.Duration) <-chan time.Time {
	if d > 0 {
		return time.After(d)
	}
	over := make(chan time.Time, 1)
	over <- time.Now()
	return over
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-Elapsed(d):
		return true
	case <-ctx.Done():
		return false
	}
}
