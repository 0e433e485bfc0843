package runnertest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var errDead = errors.New("the process is dead")

// A mortalStore is the store of a process that can die. From then on nothing that
// the process does is stored, and its leases run out.
type mortalStore struct {
	checkpoint.Store
	dead atomic.Bool
}

func (s *mortalStore) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	if s.dead.Load() {
		return "", errDead
	}
	return s.Store.Acquire(ctx, lease, create)
}

func (s *mortalStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if s.dead.Load() {
		return errDead
	}
	return s.Store.Commit(ctx, lease, batch)
}

func (s *mortalStore) Post(ctx context.Context, thread string, post checkpoint.Post) (checkpoint.Thread, error) {
	if s.dead.Load() {
		return checkpoint.Thread{}, errDead
	}
	return s.Store.Post(ctx, thread, post)
}

// mortal starts a process, and returns what crashes it.
func (r *rig) mortal(g *graph.Graph, options ...runner.Option) (h host, crash func()) {
	r.Helper()
	store := &mortalStore{Store: r.Open()}
	h = r.hostOn(store, []*graph.Graph{g}, options...)
	return h, func() {
		store.dead.Store(true)
		h.abort()
	}
}

var recovering = map[string]func(*rig){
	"a crashed run goes on, with its settings": func(r *rig) {
		type user struct{}
		withUser := runner.WithContext(func(ctx context.Context, run runner.Run) (context.Context, error) {
			return context.WithValue(ctx, user{}, string(run.Settings)), nil
		})
		greet := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			name, _ := ctx.Value(user{}).(string)
			return says(name), nil
		}
		slow := newLatch()
		g := chain("g", greet, slow.node, greet)
		first, crash := r.mortal(g, withUser, runner.WithLease(time.Second))
		run := first.submit("t", runner.Request{Settings: []byte(`"ada"`)})
		r.receive(slow.entered)
		crash()
		close(slow.open)
		r.host(g, withUser).finishes(run, `"ada"`, "b", `"ada"`)
	},

	"a run whose context cannot be rebuilt fails": func(r *rig) {
		refuse := runner.WithContext(func(ctx context.Context, run runner.Run) (context.Context, error) {
			if run.By == "stranger" {
				return nil, errBroken
			}
			return ctx, nil
		})
		h := r.host(chain("g", mark), refuse)
		h.ends(h.submit("t", runner.Request{By: "stranger"}), runner.Failed)
		h.finishes(h.say("t", "hi"), "hi", "a")
	},

	"shutdown drains, and another process goes on": func(r *rig) {
		entered := make(chan struct{})
		signed := func(by string) *graph.Graph {
			lingering := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
				close(entered) // A second attempt would panic.
				for graph.Halted(ctx) == nil {
					time.Sleep(time.Millisecond)
				}
				return says(by), ctx.Err()
			}
			return chain("g", lingering, func(context.Context, state.Snapshot) (state.Update, error) { return says(by), nil })
		}
		old := r.host(signed("old"))
		run, queued := old.submit("t", runner.Request{}), old.say("t", "next")
		r.receive(entered)
		r.ok(old.Shutdown(r.ctx))
		client := r.client(signed(""))
		r.equal(client.trail("t"), []string{"old"})
		r.equal(client.state("t").Leased, false)
		r.ok(client.Cancel(r.ctx, "t", queued.ID))
		r.host(signed("new")).finishes(run, "old", "new")
	},

	"a node that outlasts a shutdown runs elsewhere": func(r *rig) {
		slow := newLatch()
		g := chain("g", mark, slow.node)
		old := r.host(g)
		run := old.say("t", "hi")
		r.receive(slow.entered)
		old.abort()
		r.receive(slow.cancelled)
		close(slow.open)
		r.host(g).finishes(run, "hi", "a", "b")
	},

	"cancelled and failed runs are not recovered": func(r *rig) {
		slow := newLatch()
		var failures atomic.Int32
		failing := func(context.Context, state.Snapshot) (state.Update, error) {
			failures.Add(1)
			return nil, errBroken
		}
		g := chain("g", on("slow", slow.node), on("a", failing))
		// A lease that a slow store let lapse before the crash would have the node run again.
		first, crash := r.mortal(g, runner.WithLease(3*time.Second))
		failed := first.ends(first.say("failed", "hi"), runner.Failed)
		cancelled := first.say("cancelled", "slow")
		r.receive(slow.entered)
		crash()
		r.ok(r.client(g).Cancel(r.ctx, "cancelled", cancelled.ID))

		heir := r.host(g)
		heir.ends(cancelled, runner.Cancelled)
		r.eventually("nothing is due", func() bool {
			return heir.state("cancelled").Due.IsZero() && heir.state("failed").Due.IsZero()
		})
		heir.ends(failed, runner.Failed)
		r.equal([]int{len(slow.entered), int(failures.Load())}, []int{0, 1})
	},

	"a run that keeps killing its process is set aside, and its neighbours are not": func(r *rig) {
		// Neighbours never finish by themselves before the killer is set aside,
		// unless it cannot run beside them.
		struck, neighbour := make(chan struct{}, 100), newLatch()
		killer := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			time.Sleep(moment)
			struck <- struct{}{}
			<-ctx.Done()
			return nil, ctx.Err()
		}
		patient := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			select {
			case <-time.After(3 * moment):
				return mark(ctx, s)
			case <-neighbour.open:
				return mark(ctx, s)
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		g := chain("g", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			if trail.View(s)[0] == "kill" {
				return killer(ctx, s)
			}
			return patient(ctx, s)
		})
		client := r.client(g)
		before, deadly, after := client.say("a", "hi"), client.say("b", "kill"), client.say("c", "hi")
		for !client.now(deadly).Status.Ended() {
			_, crash := r.mortal(g, runner.WithLease(time.Second))
			r.eventually("the killer strikes or is set aside", func() bool {
				return len(struck) > 0 || client.now(deadly).Status.Ended()
			})
			if len(struck) > 0 {
				crash()
				<-struck
			}
		}
		r.is(client.ends(deadly, runner.Failed).Err(), runner.ErrCrashing)
		close(neighbour.open)
		client.finishes(before, "hi", "a")
		client.finishes(after, "hi", "a")
	},
}
