package inspect

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/runner"
)

// lentValues let the nodes that a handler's own runner runs see the context values of the
// request that set them going. Those may name a user or a tenant, and cannot be stored, so
// the runner takes no thread that lacks them.
type lentValues struct {
	store checkpoint.Store
	// standing, if set, has the values of every request, as under [Serve].
	standing context.Context

	// Requests share submitting while they store, and a run takes it alone before it looks.
	// So the run sees the values of a request that was accepted, and of no other.
	submitting sync.RWMutex
	byThread   sync.Map // of *loan
}

type loan struct{ values context.Context }

// loanTerm is how long values are kept before it is asked whether their thread still needs them.
const loanTerm = time.Hour

// during lends r's values to the thread's run, if submit succeeds. A nil l only submits.
func (l *lentValues) during(r *request, thread string, submit func() error) error {
	if l == nil || l.standing != nil {
		return submit()
	}
	l.submitting.RLock()
	defer l.submitting.RUnlock()
	if err := submit(); err != nil {
		return err
	}
	own := &loan{context.WithoutCancel(r.Context())}
	l.byThread.Store(thread, own)
	l.review(thread, own)
	return nil
}

// review ends a loan after its term, unless the thread is running or will go on by itself.
func (l *lentValues) review(thread string, own *loan) {
	time.AfterFunc(loanTerm, func() {
		if current, _ := l.byThread.Load(thread); current != own {
			return
		}
		t, _, err := l.store.Read(context.Background(), thread)
		if errors.Is(err, checkpoint.ErrNotFound) || err == nil && !t.Leased && t.Due.IsZero() {
			l.byThread.CompareAndDelete(thread, own)
			return
		}
		l.review(thread, own)
	})
}

// valuesFor returns nil if no request has lent the thread any.
func (l *lentValues) valuesFor(thread string) context.Context {
	l.submitting.Lock()
	defer l.submitting.Unlock()
	found, _ := l.byThread.Load(thread)
	if own, ok := found.(*loan); ok {
		return own.values
	}
	return l.standing
}

// covers is for [runner.WithFilter].
func (l *lentValues) covers(thread string) bool { return l.valuesFor(thread) != nil }

// contextFor is for [runner.WithContext].
func (l *lentValues) contextFor(ctx context.Context, run runner.Run) (context.Context, error) {
	values := l.valuesFor(run.Thread)
	if values == nil {
		return nil, errors.New("inspect: the values of the request that set the run going are gone; resume it")
	}
	return lentContext{ctx, values}, nil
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
