package inspect

import (
	"context"
	"sync"
	"time"

	"github.com/superstep/superstep/runner"
)

// lentValues let the nodes that a handler's own runner runs see the context values of the
// request that set them going.
type lentValues struct {
	// Requests share submitting while they store, and a run takes it alone before it looks.
	// So the run sees the values of a request that was accepted, and of no other.
	submitting sync.RWMutex
	byThread   sync.Map // of *loan
}

type loan struct{ values context.Context }

// loanTerm bounds how long values are kept for a run, which may start in another process.
const loanTerm = time.Hour

// during lends r's values to the thread's run, if submit succeeds. A nil l only submits.
func (l *lentValues) during(r *request, thread string, submit func() error) error {
	if l == nil {
		return submit()
	}
	l.submitting.RLock()
	defer l.submitting.RUnlock()
	if err := submit(); err != nil {
		return err
	}
	own := &loan{context.WithoutCancel(r.Context())}
	l.byThread.Store(thread, own)
	time.AfterFunc(loanTerm, func() { l.byThread.CompareAndDelete(thread, own) })
	return nil
}

// contextFor is for [runner.WithContext].
func (l *lentValues) contextFor(ctx context.Context, run runner.Run) (context.Context, error) {
	l.submitting.Lock()
	defer l.submitting.Unlock()
	found, _ := l.byThread.Load(run.Thread)
	if own, ok := found.(*loan); ok {
		return lentContext{ctx, own.values}, nil
	}
	return ctx, nil
}

type lentContext struct {
	context.Context
	lender context.Context
}

func (c lentContext) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.lender.Value(key)
}
