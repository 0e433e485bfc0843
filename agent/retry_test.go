package agent_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
)

func TestRetryWaits(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		retry agent.RetryPolicy
		err   error
		waits [][2]time.Duration // the bounds of each, on the fake clock
	}{
		"defaults":            {agent.RetryPolicy{}, &agent.ModelError{Transient: true}, [][2]time.Duration{{s / 2, s}, {s, 2 * s}}},
		"capped":              {agent.RetryPolicy{Delay: 4 * s, MaxDelay: 4 * s}, &agent.ModelError{Transient: true}, [][2]time.Duration{{2 * s, 4 * s}, {2 * s, 4 * s}}},
		"Retry-After":         {agent.RetryPolicy{Attempts: 2}, &agent.ModelError{Transient: true, RetryAfter: 30 * s}, [][2]time.Duration{{30 * s, 30 * s}}},
		"Retry-After too far": {agent.RetryPolicy{}, &agent.ModelError{Transient: true, RetryAfter: time.Hour}, nil},
		"lasting":             {agent.RetryPolicy{}, &agent.ModelError{Status: 400}, nil},
		"not the provider's":  {agent.RetryPolicy{}, errors.New("paused"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var times []time.Time
				model := agenttest.New(func(agent.Request) (agent.Reply, error) {
					times = append(times, time.Now())
					return agent.Reply{}, c.err
				})
				_, err := threadOf(t, agent.Agent{Model: model, Retry: c.retry}).Invoke(t.Context(), says("go"))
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

func TestCancelEndsTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start := time.Now()
		model := agenttest.New(func(agent.Request) (agent.Reply, error) {
			return agent.Reply{}, &agent.ModelError{Transient: true, RetryAfter: time.Minute}
		})
		_, err := threadOf(t, agent.Agent{Model: model}).Invoke(ctx, says("go"))
		if !errors.Is(err, context.Canceled) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
