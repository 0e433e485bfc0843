package session

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// closeTimeout bounds the last commit, and any commit once the caller has gone.
const closeTimeout = time.Minute

// A keeper renews a session's lease.
//
// Go has no priorities, so a renewal waits its turn behind every goroutine that
// can run, and it needs several turns. The keeper therefore asks for a longer lease
// the more there are: before the run's own tasks start, and at each renewal for
// whatever else keeps the process busy.
type keeper struct {
	session *Session
	timer   *time.Timer
	tasks   atomic.Int64 // that are running
	covered atomic.Int64 // how many tasks the lease allows for, if more than a few

	// turn is held while a renewal is under way, and guards all below. It is a channel
	// because a mutex that is held across a call to the store would stall virtual time.
	turn    chan struct{}
	expires time.Time
	ending  time.Time // if set, the timer no longer renews, but bounds the last commit
	lapsed  bool      // the lease ran out while the store was out of reach

	watched Ticket    // what was durable when progress was last seen
	stalled time.Time // since when a cancelled caller has waited for one store call
}

const (
	// fewTasks is how many goroutines delay a renewal by too little to matter.
	fewTasks = 32
	// manyTasks is a run at its default bound on Sends, and a few tasks beside them.
	manyTasks = 288
	// A goroutine runs for 10 to 20 ms at a turn. Tasks mostly wait, so up to
	// manyTasks they get a small allowance, which keeps recovery from a crash quick.
	lightTurn = 20 * time.Millisecond
	heavyTurn = 100 * time.Millisecond
)

func (k *keeper) lock()   { k.turn <- struct{}{} }
func (k *keeper) unlock() { <-k.turn }

func (k *keeper) start(s *Session, asked time.Time) {
	k.turn = make(chan struct{}, 1)
	k.lock()
	defer k.unlock()
	k.session = s
	k.expires = asked.Add(s.Lease.TTL)
	k.timer = time.AfterFunc(s.Lease.TTL/3, k.tick)
}

func (k *keeper) addTask() {
	tasks := k.tasks.Add(1)
	if tasks <= fewTasks || tasks <= k.covered.Load() {
		return
	}
	k.lock()
	defer k.unlock()
	if tasks > k.covered.Load() && k.ending.IsZero() && !k.lapsed {
		_ = k.renew() // The next tick deals with a failure.
	}
}

// renew extends the lease by its TTL and the allowances.
func (k *keeper) renew() error {
	s := k.session
	covered, allowance := k.tasks.Load(), time.Duration(0)
	switch {
	case covered <= fewTasks:
		covered = 0
	case covered <= manyTasks:
		covered, allowance = manyTasks, manyTasks*lightTurn
	default:
		covered *= 2
		allowance = time.Duration(covered) * heavyTurn
	}
	if covered < k.covered.Load() {
		k.covered.Store(covered)
	}
	allowance = max(allowance, time.Duration(runnable()-fewTasks)*heavyTurn)
	lease := s.Lease
	lease.TTL += allowance / time.Duration(runtime.GOMAXPROCS(0))

	began := time.Now()
	patience := max(k.expires.Sub(began), lease.TTL/6) // The floor is for a process that woke late.
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	err := s.store.Commit(ctx, lease, checkpoint.Batch{Renew: true})
	k.covered.Store(covered)
	if err == nil {
		k.expires = began.Add(lease.TTL)
	}
	return err
}

// runnable returns how many of the process's goroutines wait for a processor.
func runnable() int64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func (k *keeper) tick() {
	k.lock()
	defer k.unlock()
	s := k.session
	if !k.ending.IsZero() {
		if !time.Now().Before(k.ending) { // Otherwise this tick was already due at windDown.
			s.cancel()
		}
		return
	}
	if k.storeHangs() {
		s.Fail(errors.New("the run was cancelled, and a call to the store did not return"))
		return
	}
	err := k.renew()
	switch {
	case err == nil:
		k.timer.Reset(s.Lease.TTL / 3)
	case errors.Is(err, checkpoint.ErrLeaseLost):
		s.Fail(err)
	case time.Now().Before(k.expires):
		k.timer.Reset(s.Lease.TTL / 12)
	default:
		k.lapse(fmt.Errorf("%w: it could not be renewed: %w", checkpoint.ErrLeaseLost, err))
	}
}

// lapse stops the run, since another runner may now take the thread. Commits are
// fenced, so for one more TTL the session still tries to store what has finished.
func (k *keeper) lapse(cause error) {
	s := k.session
	if k.lapsed {
		s.Fail(cause)
		return
	}
	k.lapsed = true
	k.expires = time.Now().Add(s.Lease.TTL)
	k.timer.Reset(s.Lease.TTL / 12)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopRun(cause)
}

// storeHangs reports whether the store has kept a cancelled caller waiting too long.
func (k *keeper) storeHangs() bool {
	s := k.session
	s.mu.Lock()
	defer s.mu.Unlock()
	inStore := s.flushing || s.reading > 0
	if !inStore || s.durable != k.watched || s.caller.Err() == nil || k.stalled.IsZero() {
		k.watched, k.stalled = s.durable, time.Now()
		return false
	}
	return time.Since(k.stalled) >= closeTimeout
}

// windDown ends the renewals, so that none can follow the release.
func (k *keeper) windDown() {
	k.lock()
	defer k.unlock()
	if !k.ending.IsZero() {
		return
	}
	patience := closeTimeout
	if k.lapsed {
		patience = min(patience, k.session.Lease.TTL)
	}
	k.ending = time.Now().Add(patience)
	k.timer.Reset(patience)
}
