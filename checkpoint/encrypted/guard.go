package encrypted

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/superstep/superstep/checkpoint"
)

// A Guard keeps a program that has no key from storing threads in the clear in a database
// that is encrypted. The SQLite and PostgreSQL stores each have one; only the author of
// another store needs it. The zero Guard is ready, and is safe for concurrent use.
//
// It reads the store at the first value that is not encrypted, and never again once
// that was allowed.
type Guard struct{ allowsPlaintext atomic.Bool }

// Commit fails with [ErrKey] if store must refuse the batch.
func (g *Guard) Commit(ctx context.Context, store checkpoint.Store, thread string, batch checkpoint.Batch) error {
	isPlain := func(op checkpoint.Op) bool { return op.End == "" && !IsSealed(op.Value) }
	if g.allowsPlaintext.Load() || !slices.ContainsFunc(batch.Ops, isPlain) && !hasPlain(batch.Labels) {
		return nil
	}
	return g.check(ctx, store, thread)
}

// Post fails with [ErrKey] if store must refuse the post.
func (g *Guard) Post(ctx context.Context, store checkpoint.Store, thread string, post checkpoint.Post) error {
	isPlain := func(r checkpoint.Record) bool { return !IsSealed(r.Value) }
	if g.allowsPlaintext.Load() || !slices.ContainsFunc(post.Records, isPlain) && !hasPlain(post.Labels) {
		return nil
	}
	return g.check(ctx, store, thread)
}

func hasPlain(labels map[string]string) bool {
	for _, value := range labels {
		if value != "" && !IsSealed([]byte(value)) {
			return true
		}
	}
	return false
}

func (g *Guard) check(ctx context.Context, store checkpoint.Store, thread string) error {
	if thread == registerThread {
		return nil
	}
	uses, err := readRegister(ctx, store)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(uses, func(u use) bool { return u.part == threadsPart })
	if i >= 0 && !slices.Contains(uses, use{threadsPart, plaintextID}) {
		return describe(fmt.Errorf("%w: the store is encrypted with %v, and no key was given; wrap it with encrypted.Open", ErrKey, uses[i].key))
	}
	g.allowsPlaintext.Store(true)
	return nil
}
