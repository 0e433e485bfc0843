package temporal_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/runnertest"
	"github.com/superstep/superstep/runner"
)

func TestRunnerSuite(t *testing.T) {
	runnertest.Run(t, func(t *testing.T) runnertest.Site {
		conn, dsn, queue := sharedTemporal.Dial(t), sharedPostgres.DSN(t), rand.Text()
		open := func() checkpoint.Store {
			store, err := postgres.Open(t.Context(), dsn)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { store.Close() })
			return store
		}
		start := func(store checkpoint.Store, graphs []*graph.Graph, options ...runner.Option) (*runner.Runner, error) {
			c, err := temporal.New(conn, queue, store, temporal.WithHeartbeatTimeout(3*time.Second))
			if err != nil {
				return nil, err
			}
			return c.Start(graphs, options...)
		}
		return runnertest.Site{Open: open, Start: start, TokensCross: true}
	})
}
