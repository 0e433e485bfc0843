package agent_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
)

func TestRetryWaits(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		retry agent.Retry
		err   error
		waits [][2]time.Duration // the bounds of each, on the fake clock
	}{
		"defaults":            {agent.Retry{}, &agent.ModelError{Transient: true}, [][2]time.Duration{{s / 2, s}, {s, 2 * s}}},
		"capped":              {agent.Retry{Backoff: 4 * s, MaxWait: 4 * s}, &agent.ModelError{Transient: true}, [][2]time.Duration{{2 * s, 4 * s}, {2 * s, 4 * s}}},
		"Retry-After":         {agent.Retry{Attempts: 2}, &agent.ModelError{Transient: true, RetryAfter: 30 * s}, [][2]time.Duration{{30 * s, 30 * s}}},
		"Retry-After too far": {agent.Retry{}, &agent.ModelError{Transient: true, RetryAfter: time.Hour}, nil},
		"lasting":             {agent.Retry{}, &agent.ModelError{Status: 400}, nil},
		"not the provider's":  {agent.Retry{}, errors.New("paused"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var times []time.Time
				_, err := c.retry.Do(t.Context(), func(int) (agent.Reply, error) {
					times = append(times, time.Now())
					return agent.Reply{}, c.err
				})
				if !errors.Is(err, c.err) || len(times) != len(c.waits)+1 {
					t.Fatalf("got %v after %d attempts", err, len(times))
				}
				for i, bounds := range c.waits {
					if wait := times[i+1].Sub(times[i]); wait < bounds[0] || wait > bounds[1] {
						t.Errorf("wait %d was %v, want within %v", i, wait, bounds)
					}
				}
			})
		})
	}
}

func TestPitfallCancelEndsTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start := time.Now()
		_, err := agent.Retry{}.Do(ctx, func(int) (agent.Reply, error) {
			return agent.Reply{}, &agent.ModelError{Transient: true, RetryAfter: time.Minute}
		})
		if !errors.Is(err, context.Canceled) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
