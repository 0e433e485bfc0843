package graph

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

var (
	errSiblingFailed = errors.New("another task of the superstep failed")
	errGoexit        = errors.New("it called runtime.Goexit")
)

// performAll runs the superstep's unfinished tasks, and returns nil if all of them
// finish. A failure outranks a stop, and a stop outranks a pause.
func performAll(at *site, ahead *scout, steps int) error {
	f := at.frame
	var err error
	switch {
	case ahead != nil:
		err = ahead.performStep(steps)
	case len(f.tasks) == 1:
		err = f.tasks[0].perform(at, &f.newAttempts()[0])
	default:
		err = performTogether(at, f.newAttempts())
	}
	if err != nil {
		return err
	}
	for i := range f.tasks {
		switch f.tasks[i].status {
		case ready:
			return cmp.Or(f.halted(at.Context), ErrStopped)
		case waiting:
			err = errPaused
		}
	}
	return err
}

// newAttempts returns memory for an attempt at each task. It is taken from a slab,
// as one allocation for each would be much of the cost of a superstep.
func (p *progress) newAttempts() []attempt {
	count := len(p.tasks)
	if len(p.attempts) < count {
		nodes := len(p.tasks[0].frame.g.prog.nodes) - 1
		p.attempts = make([]attempt, max(count, min(nodes+p.step, 31)))
	}
	taken := p.attempts[:count]
	p.attempts = p.attempts[count:]
	return taken
}

// failures gathers the errors of tasks that run together. The first cancels the rest,
// whose errors then say nothing new, unless they are panics.
type failures struct {
	cancel context.CancelCauseFunc

	mu  sync.Mutex
	err error
}

func (f *failures) add(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.err == nil:
		f.err = err
		f.cancel(errSiblingFailed)
	case isPanic(err):
		f.err = errors.Join(f.err, err)
	}
}

// A crew runs tasks in parallel. A goroutine costs more than a small task, so
// each worker starts another only if tasks are left unclaimed, and then takes
// tasks until none are. Tasks that block still end up all running at once.
type crew struct {
	at       site
	tasks    []task
	attempts []attempt
	claimed  atomic.Int64
	workers  sync.WaitGroup
	failures failures
}

func performTogether(at *site, attempts []attempt) (err error) {
	c := &crew{at: *at, tasks: at.frame.tasks, attempts: attempts}
	c.at.Context, c.failures.cancel = context.WithCancelCause(at.Context)
	// The second worker starts from a timer that is already due. Unlike a go
	// statement, that can be taken back if the first finishes all the tasks sooner.
	// But in a synctest bubble, such timers crash the race detector if two start at once
	// (go.dev/issue/78156).
	var second *time.Timer
	spare := crewSize(at.frame) - 1
	if spare > 0 && !raceDetector {
		left := spare - 1
		c.workers.Add(1)
		second = time.AfterFunc(0, func() {
			defer c.workers.Done()
			c.work(left)
		})
		spare = 0
	}
	defer func() {
		if second == nil || !second.Stop() {
			c.workers.Wait()
		}
		c.failures.cancel(nil)
		err = c.failures.err
	}()
	c.work(spare)
	return nil
}

// work is one worker. It may start spare others, one after another.
func (c *crew) work(spare int) {
	var current *task
	defer func() {
		if v := recover(); v != nil { // It is the store's, since tasks catch their own.
			c.failures.add(panicked(v))
		} else if current != nil {
			c.failures.add(current.blame(errGoexit))
		}
	}()
	for {
		i := int(c.claimed.Add(1)) - 1
		if i >= len(c.tasks) || c.at.frame.halted(c.at.Context) != nil {
			return
		}
		if spare > 0 && i+1 < len(c.tasks) {
			left := spare - 1
			c.workers.Go(func() { c.work(left) })
			spare = 0
		}
		current = &c.tasks[i]
		if err := current.perform(&c.at, &c.attempts[i]); err != nil {
			c.failures.add(err)
		}
		current = nil
	}
}

// crewSize is the most workers that could be busy at once. There is no bound if
// a worker might wait while it holds no place, since it would hold up others: in
// a back-off, inside a subgraph, or in the queue of one node among several.
func crewSize(f *frame) int {
	size, first := len(f.tasks), f.tasks[0].node
	shared, own := size, cmp.Or(first.concurrency, size)
	for _, g := range f.gates {
		if !g.sendsOnly {
			shared = min(shared, cap(g.pool))
		}
	}
	if limit := f.run.sends.size; limit > 0 && size > limit {
		ordinary := size - int(f.tasks[size-1].Send)
		shared = min(shared, ordinary+limit)
	}
	for i := 0; i < size && min(shared, own) < size; i++ {
		n := f.tasks[i].node
		if n.retry.Attempts > 1 || n != first && n.concurrency+first.concurrency > 0 {
			return size
		}
		if n.sub != nil {
			shared = size
		}
	}
	return max(min(shared, own), 1)
}
