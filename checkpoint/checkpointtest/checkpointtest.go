// Package checkpointtest checks that a store keeps the contract of
// [checkpoint.Store].
package checkpointtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// Check tries every rule of the contract on store. It returns nil if all hold,
// or else an error with a line for each broken rule: its name, what it demands,
// and what the store did. There is also a line for each method that it lacks.
//
// The store need not be empty. Check works on threads whose IDs begin with
// "checkpointtest-" and a random string, and deletes them afterwards. It cannot
// see whether a commit would survive a crash.
func Check(ctx context.Context, candidate Candidate) error {
	broken := lacking(candidate)
	store, complete := candidate.(checkpoint.Store)
	if !complete {
		store = unfinished{candidate}
	}
	run := "checkpointtest-" + rand.Text()
	for i, r := range rules {
		err := r.try(ctx, store, fmt.Sprintf("%s-%02d/", run, i))
		if ctx.Err() != nil {
			return errors.Join(append(broken, fmt.Errorf("stopped during %q: %w", r.name, ctx.Err()))...)
		}
		if err != nil {
			broken = append(broken, fmt.Errorf("rule %q (%s): %w", r.name, r.demand, err))
		}
	}
	return errors.Join(broken...)
}

type rule struct {
	name, demand string
	check        func(*trial)
}

var rules = []rule{
	{"missing", "an unknown thread is ErrNotFound, and Commit and Delete never make one", checkMissing},
	{"exclusive", "a live lease refuses other owners with ErrBusy", checkExclusive},
	{"previous owner", "Acquire returns the owner before it", checkPrevious},
	{"expiry", "a lease ends after its TTL, but its owner may commit until another takes over", checkExpiry},
	{"renew", "Renew, and no other commit, extends the lease", checkRenew},
	{"release", "Release ends the lease at once, and outranks Renew", checkRelease},
	{"fencing", "a former owner gets ErrLeaseLost and changes nothing", checkFencing},
	{"one winner", "of owners that race for a thread, exactly one gets it", checkOneWinner},
	{"takeover", "no commit of a former owner lands after Acquire returns", checkTakeover},
	{"bytes", "keys and values are any bytes, and keys are ordered bytewise", checkBytes},
	{"ranges", "a range includes From, excludes To, and honours Reverse and Limit", checkRanges},
	{"op order", "a batch's puts and deletes apply in order", checkOpOrder},
	{"idempotent", "committing a batch twice is committing it once", checkIdempotent},
	{"large", "big batches and big values are kept whole", checkLarge},
	{"ownership", "a store never changes a slice that it was given or has returned", checkOwnership},
	{"atomic", "a read sees all of a batch or none of it, across all its ranges", checkAtomic},
	{"isolation", "threads do not affect each other, even when they commit at once", checkIsolation},
	{"status", "a status is stored with its graph and time, and stays until the next", checkStatus},
	{"list", "List gives threads that have a status, in bytewise order, filtered and in pages", checkList},
	{"prefix", "a prefix is taken literally", checkPrefix},
	{"delete", "Delete removes the thread and all its records", checkDelete},
	{"post", "a post needs no lease, stores its records, fills in a graph and status, and is counted", checkPost},
	{"post creates", "only a post with Create makes a thread, which is not leased and is owned by Nobody", checkPostCreates},
	{"post new", "a post with a key that is not new is ErrExists, and changes nothing", checkPostNew},
	{"post repeat", "a post whose first record is there already succeeds, and changes nothing", checkPostRepeat},
	{"post guard", "a guarded post is ErrExists unless the thread has had that many posts", checkPostGuard},
	{"post race", "posts and commits on one thread take effect one at a time", checkPostRace},
	{"new op", "an op that is New fails its commit if the key held another value", checkNewOp},
	{"schedule", "Schedule, and no other commit, sets the due time, to the microsecond", checkSchedule},
	{"mark", "a post only brings the due time forward, and an owner who has not seen it cannot put it back", checkMark},
	{"created", "a thread keeps the time when it was made", checkCreated},
	{"labels", "labels are any text, are merged, and are deleted by an empty value", checkLabels},
	{"label guard", "a commit with IfLabels is ErrExists unless the thread has them, and then changes nothing", checkLabelGuard},
	{"label limits", "labels past their limits are ErrLabels, and change nothing", checkLabelLimits},
	{"filters", "List heeds Graphs, IDs, Contains, Labels and UpdatedBefore", checkFilters},
	{"holding", "List and Count heed Holding", checkHolding},
	{"orders", "List heeds Order, Reverse and Offset, and ties go by ID", checkOrders},
	{"due by", "DueBy gives the threads that are due and not leased, with a status or without, and All gives any", checkDueBy},
	{"count", "Count counts what List would give without paging, by status", checkCount},
	{"notices", "Watch is ErrUnsupported, or says that it is ready and then hears every notice in order", checkNotices},
	{"context", "a call with a cancelled context fails with its error and changes nothing", checkContext},
	{"model", "random calls give the same results as the memory store", checkModel},
}

// patience bounds one rule, so that a store that hangs is reported.
const patience = 2 * time.Minute

func (r rule) try(ctx context.Context, store checkpoint.Store, prefix string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	t := &trial{ctx: ctx, store: store, prefix: prefix}
	err := catch(func() { r.check(t) })
	_ = catch(t.cleanUp) // the rule for Delete reports its faults
	return err
}

// A fault is the panic with which a rule ends at its first failure.
type fault struct{ error }

func catch(f func()) (err error) {
	defer func() {
		switch v := recover().(type) {
		case nil:
		case fault:
			err = v.error
		default:
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	f()
	return nil
}

// together runs f(0) to f(n-1) at once, and fails if any of them does.
func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		wg.Go(func() { errs[i] = catch(func() { f(i) }) })
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil {
			panic(fault{err})
		}
	}
}
