package graph

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Lock waits until no other task of the run holds key, and then holds it until
// unlock is called or the node returns. Locks are not stored.
//
// A graph that is called while the lock is held, in the same [Scope], works under it.
// Its tasks may take the same key, and then wait only for one another.
func Lock(ctx context.Context, key string) (unlock func(), err error) {
	a, err := attemptFor(ctx, "graph.Lock")
	if err != nil {
		return nil, err
	}
	locks, name := &a.frame.run.locks, lockName{key, heldAround(a.frame, key)}
	l := locks.join(name)
	if err := l.held.Acquire(ctx, 1); err != nil {
		locks.leave(name)
		return nil, withCause(ctx, err)
	}
	held := &heldLock{key: key, scope: a.scopeIn(ctx)}
	held.unlock = sync.OnceFunc(func() {
		_ = a.with(func(u *usage) error { // An attempt that has ended needs no list.
			u.locks = slices.DeleteFunc(u.locks, func(other *heldLock) bool { return other == held })
			return nil
		})
		l.held.Release(1)
		locks.leave(name)
	})
	err = a.with(func(u *usage) error {
		u.locks = append(u.locks, held)
		return nil
	})
	if err != nil {
		held.unlock()
		return nil, err
	}
	return held.unlock, nil
}

// A heldLock is one that an attempt holds.
type heldLock struct {
	key    string
	scope  *scope
	unlock func()
}

// heldAround returns the innermost lock on key that f works under, or nil.
func heldAround(f *frame, key string) (found *heldLock) {
	for ; f.owner != nil && found == nil; f = f.parent {
		_ = f.owner.with(func(u *usage) error { // An attempt that has ended lends nothing.
			for _, held := range u.locks {
				if held.key == key && (f.kind == subgraphFrame || f.scope.within(held.scope)) {
					found = held
				}
			}
			return nil
		})
	}
	return found
}

// keyLocks are a run's locks. Each lasts while someone holds it or waits for it.
type keyLocks struct {
	mu    sync.Mutex
	locks map[lockName]*keyLock
}

type lockName struct {
	key   string
	under *heldLock
}

type keyLock struct {
	held  *semaphore.Weighted
	users int
}

func (k *keyLocks) join(name lockName) *keyLock {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.locks[name] == nil {
		put(&k.locks, name, &keyLock{held: semaphore.NewWeighted(1)})
	}
	k.locks[name].users++
	return k.locks[name]
}

func (k *keyLocks) leave(name lockName) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.locks[name].users--
	if k.locks[name].users == 0 {
		delete(k.locks, name)
	}
}
