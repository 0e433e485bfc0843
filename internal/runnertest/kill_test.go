package runnertest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

var kills = flag.Int("kills", 5, "how many processes TestKills kills on each store")

func onEachDatabase(t *testing.T, limit time.Duration, check func(r *rig, database string)) {
	for name, create := range map[string]func(*testing.T) string{"sqlite": newFile, "postgres": newDatabase} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := create(t)
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			check(&rig{T: t, Site: siteOn(t, database), ctx: ctx}, database)
		})
	}
}

// A fleet is three workers, each of which is replaced when it is killed.
type fleet [3]atomic.Pointer[process]

// deliver repeats an order until some worker acknowledges it.
func (f *fleet) deliver(ctx context.Context, o order) error {
	for ctx.Err() == nil {
		refusal, acknowledged := f[rand.N(len(f))].Load().send(o)
		if refusal != "" {
			return fmt.Errorf("%+v was refused: %s", o, refusal)
		}
		if acknowledged {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}

// A customer drives one thread through the workers, and knows what its trail must be.
type customer struct {
	workers *fleet
	reader  *runner.Runner
	thread  string
	runs    int
	want    []string
}

// round queues two runs with their signals, and then answers each in turn.
func (c *customer) round(ctx context.Context) error {
	var answers []string
	for range 2 {
		c.runs++
		input, signal, answer := fmt.Sprint("input ", c.runs), fmt.Sprint("signal ", c.runs), fmt.Sprint("answer ", c.runs)
		for _, o := range []order{{Verb: "submit", Thread: c.thread, Word: input}, {Verb: "signal", Thread: c.thread, Word: signal}} {
			err := c.workers.deliver(ctx, o)
			if err != nil {
				return err
			}
		}
		answers = append(answers, answer)
		c.want = append(c.want, input, "a", "b", "woke", signal, answer, "f")
	}
	runs, err := c.reader.Runs(ctx, c.thread, 0, 2)
	if err != nil {
		return err
	}
	slices.Reverse(runs)
	for i, run := range runs {
		paused, err := c.await(ctx, run, runner.Paused)
		if err != nil {
			return err
		}
		err = c.workers.deliver(ctx, order{Verb: "answer", Thread: c.thread, Word: answers[i], Interrupt: paused.Interrupts[0].ID})
		if err != nil {
			return err
		}
		_, err = c.await(ctx, run, runner.Done)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *customer) await(ctx context.Context, run runner.Run, want runner.Status) (runner.Run, error) {
	got, err := c.reader.Wait(ctx, c.thread, run.ID)
	if err != nil {
		return got, fmt.Errorf("%s, run %d is still %s, want %s: %w", c.thread, run.ID, got.Status, want, err)
	}
	if got.Status != want {
		return got, fmt.Errorf("%s, run %d is %s, want %s: %w", c.thread, run.ID, got.Status, want, got.Err())
	}
	return got, nil
}

// The workers take the orders too, so a kill can also fall between a write and its
// acknowledgement. The test's own process only reads.
func TestKills(t *testing.T) {
	onEachDatabase(t, patience+time.Duration(*kills)*10*time.Second, func(r *rig, database string) {
		reader := r.client(errands())
		workers := &fleet{}
		for i := range workers {
			workers[i].Store(r.spawn(database))
		}
		var calm atomic.Bool
		group, ctx := errgroup.WithContext(r.ctx)
		customers := make([]customer, 12)
		for i := range customers {
			customers[i] = customer{workers: workers, reader: reader.Runner, thread: fmt.Sprint("t", i)}
			group.Go(func() (err error) {
				for err == nil && !calm.Load() {
					err = customers[i].round(ctx)
				}
				return err
			})
		}
		random := rand.New(rand.NewPCG(1, 2))
		for killed := 0; killed < *kills && ctx.Err() == nil; killed++ {
			time.Sleep(time.Duration(200+random.IntN(800)) * time.Millisecond)
			victim := &workers[random.IntN(len(workers))]
			if !victim.Load().kill() {
				r.Error("a worker died by itself")
			}
			victim.Store(r.spawn(database))
		}
		calm.Store(true)
		r.ok(group.Wait())

		total := 0
		for _, c := range customers {
			r.equal(reader.trail(c.thread), c.want)
			runs, err := reader.Runs(r.ctx, c.thread, 0, c.runs+1)
			r.ok(err)
			r.equal(len(runs), c.runs)
			total += c.runs
		}
		r.Logf("%d runs came through %d kills", total, *kills)
	})
}

func TestRunThatExitsItsProcessIsSetAside(t *testing.T) {
	onEachDatabase(t, patience, func(r *rig, database string) {
		client := r.hostOn(r.Open(), []*graph.Graph{errands()}, runner.WithoutWorkers())
		before, deadly, after := client.say("a", "hi"), client.say("b", "exit"), client.say("c", "hi")
		worker := r.spawn(database)
		r.eventually("the run is set aside", func() bool {
			_, alive := worker.send(order{})
			if !alive {
				worker = r.spawn(database)
			}
			return client.now(deadly).Status.Ended()
		})
		r.is(client.ends(deadly, runner.Failed).Err(), runner.ErrCrashing)
		for _, run := range []runner.Run{before, after} {
			r.ok(webhook.Send(r.ctx, client.Runner, run.Thread, "paid", ""))
			client.ends(run, runner.Paused)
		}
	})
}
