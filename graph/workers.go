package graph

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

var (
	errSiblingFailed = errors.New("another task of the superstep failed")
	errGoexit        = errors.New("it called runtime.Goexit")
)

// performAll runs the superstep's unfinished tasks, and returns nil if all of
// them finish. A failure outranks a stop, and a stop outranks a pause.
func (f *frame) performAll(at *site) error {
	if len(f.attempts) < len(f.tasks) {
		f.attempts = make([]attempt, max(len(f.tasks), min(len(f.prog.nodes)-1+f.step, 31)))
	}
	attempts := f.attempts[:len(f.tasks)]
	f.attempts = f.attempts[len(f.tasks):]
	if len(f.tasks) == 1 {
		if err := f.perform(at, 0, &attempts[0]); err != nil || f.tasks[0].done {
			return err
		}
	} else if err := f.performTogether(at, attempts); err != nil {
		return err
	}
	var outcome error
	for i := range f.tasks {
		if t := &f.tasks[i]; t.waiting {
			outcome = errPaused
		} else if !t.done {
			return cmp.Or(f.run.halted(at.Context), ErrStopped)
		}
	}
	return outcome
}

// A crew runs tasks in parallel. A goroutine costs more than a small task, so
// each worker starts another only if tasks are left unclaimed, and then takes
// tasks until none are. Tasks that block still end up all running at once.
type crew struct {
	*frame
	at       site
	cancel   context.CancelCauseFunc
	attempts []attempt
	claimed  atomic.Int64
	group    sync.WaitGroup
	failed   sync.Once
	failure  error
}

func (f *frame) performTogether(at *site, attempts []attempt) (err error) {
	c := &crew{frame: f, at: *at, attempts: attempts}
	c.at.Context, c.cancel = context.WithCancelCause(at.Context)
	// The second worker starts from a timer that is already due. Unlike a go
	// statement, that can be taken back if the first finishes all the tasks sooner.
	var second *time.Timer
	if spare := f.crewSize() - 1; spare > 0 {
		c.group.Add(1)
		second = time.AfterFunc(0, func() {
			defer c.group.Done()
			c.work(spare - 1)
		})
	}
	defer func() {
		if second != nil && !second.Stop() {
			c.group.Wait()
		}
		c.cancel(nil)
		err = c.failure
	}()
	c.work(0)
	return nil
}

// work is one worker. It may start spare others, one after another.
func (c *crew) work(spare int) {
	i := -1
	defer func() {
		if v := recover(); v != nil { // from the store, since tasks catch their own
			c.fail(panicked(v))
		} else if i < len(c.attempts) {
			c.fail(c.blame(&c.tasks[i], errGoexit))
		}
	}()
	for {
		if i = int(c.claimed.Add(1)) - 1; i >= len(c.attempts) {
			return
		}
		if c.run.halted(c.at.Context) != nil {
			i = len(c.attempts)
			return
		}
		if spare > 0 && i+1 < len(c.attempts) {
			left := spare - 1
			c.group.Go(func() { c.work(left) })
			spare = 0
		}
		if err := c.perform(&c.at, i, &c.attempts[i]); err != nil {
			c.fail(err)
		}
	}
}

func (c *crew) fail(err error) {
	c.failed.Do(func() {
		c.failure = err
		c.cancel(errSiblingFailed)
	})
}

// crewSize is the most workers that could be busy at once. There is no bound if
// a worker might wait while it holds no place, since it would hold up others: in
// a back-off, inside a subgraph, or in the queue of one node among several.
func (f *frame) crewSize() int {
	size, first := len(f.tasks), f.tasks[0].node
	shared, own := cmp.Or(f.workers, size), cmp.Or(first.concurrency, size)
	for i := 0; i < size && min(shared, own) < size; i++ {
		n := f.tasks[i].node
		if n.retry.Attempts > 1 || n != first && n.concurrency+first.concurrency > 0 {
			return size
		}
		if n.sub != nil {
			shared = size
		}
	}
	return min(shared, own)
}

// gate returns the run's semaphore for a graph or a node.
func (r *run) gate(key any, size int) chan struct{} {
	s := r.lock()
	defer r.mu.Unlock()
	if s.gates[key] == nil {
		put(&s.gates, key, make(chan struct{}, size))
	}
	return s.gates[key]
}

// admit waits for a place under every limit on n, unless the run halts. It cannot
// deadlock: places are taken from the inside out, and a subgraph's task holds none
// that its nodes need.
func (f *frame) admit(ctx context.Context, n *node) (leave func(), ok bool) {
	var gates []chan struct{}
	if n.concurrency > 0 {
		gates = append(gates, f.run.gate(n.nodeConfig, n.concurrency))
	}
	if n.sub == nil {
		gates = append(gates, f.gates...)
	}
	taken := 0
	leave = func() {
		for _, gate := range gates[:taken] {
			<-gate
		}
	}
	for _, gate := range gates {
		select {
		case gate <- struct{}{}:
			taken++
		default:
			if f.run.await(ctx, reflect.SelectCase{Dir: reflect.SelectSend, Chan: reflect.ValueOf(gate), Send: reflect.ValueOf(struct{}{})}) {
				taken++
			}
		}
		if f.run.halted(ctx) != nil {
			leave()
			return nil, false
		}
	}
	return leave, true
}
