package runner

import (
	"context"

	"github.com/superstep/superstep/internal/clone"
)

type currentKey struct{}

// Current returns the run that a node's context belongs to, as it stood when it last
// started working, and whether there is one. It lets a node read the run's Settings with
// no [WithContext].
func Current(ctx context.Context) (Run, bool) {
	run, ok := ctx.Value(currentKey{}).(Run)
	return clone.Of(run), ok
}
