package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/toy"
	"github.com/superstep/superstep/state"
)

const tokenCap = 4

// orders has three branches, of which two spend until the budget refuses, and then
// a payment that needs approval.
func (p probe) orders() *graph.Graph {
	work := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		p.trap(ctx)
		time.Sleep(40 * time.Millisecond)
		task, _ := graph.Current(ctx)
		return toy.Says(task.Node + " " + toy.Text.Get(s)), nil
	}
	greedy := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		for {
			if _, err := budget.Spend(ctx, budget.Amounts{budget.Tokens: 1}); errors.Is(err, budget.ErrExhausted) {
				return work(ctx, s)
			} else if err != nil {
				return nil, err
			}
			p.did(ctx, "spent")
			p.trap(ctx)
		}
	}
	gate := hitl.Gate[string]{Do: func(ctx context.Context, c hitl.Call) (string, error) {
		p.did(ctx, "paid")
		p.trap(ctx)
		return "paid " + string(c.Args), nil
	}}
	pay := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		call, err := hitl.NewCall("pay", map[string]string{"order": toy.Text.Get(s)})
		if err != nil {
			return nil, err
		}
		results, err := gate.Run(ctx, "pay", call)
		if err != nil {
			return nil, err
		}
		return toy.Says(results[0].Value), results[0].Err()
	}
	b := graph.New(toy.Trail, toy.Text).AddNode("plan", work).AddNode("left", greedy).AddNode("right", greedy).
		AddNode("middle", work).AddNode("pay", pay).AddNode("report", work).
		AddEdge(graph.Start, "plan").AddEdge("pay", "report").AddEdge("report", graph.End)
	for _, branch := range []string{"left", "right", "middle"} {
		b.AddEdge("plan", branch).AddEdge(branch, "pay")
	}
	return toy.Compile(b, graph.WithName("orders"), graph.WithObserver(p.observe), budget.WithCaps(budget.Amounts{budget.Tokens: tokenCap}))
}

// approving accepts every request until the run ends. A payment that a kill cut
// off is asked about again.
func approving(out state.Snapshot, err error, resume func(graph.Answer) (state.Snapshot, error)) (state.Snapshot, error) {
	for {
		paused, ok := errors.AsType[*graph.Paused](err)
		if !ok {
			return out, err
		}
		out, err = resume(hitl.Requests(paused.Interrupts)[0].Accept("test", ""))
	}
}

// runOrder runs a thread on the workers and in this process, and compares them.
func runOrder(ctx context.Context, c *temporal.Client, g *graph.Graph, id string, waits *waitLog) error {
	input := state.Update{toy.Text.Write(id)}
	local := g.With(graph.WithCheckpointer(checkpoint.NewMemory())).Thread(id)
	want, err := local.Invoke(ctx, input)
	if want, err = approving(want, err, func(a graph.Answer) (state.Snapshot, error) { return local.Resume(ctx, a) }); err != nil {
		return err
	}
	t := c.Thread(g, id)
	if err := t.Start(ctx, input); err != nil {
		return err
	}
	got, err := waits.wait(ctx, t, id)
	got, err = approving(got, err, func(a graph.Answer) (state.Snapshot, error) {
		if err := t.Resume(ctx, a); err != nil {
			return got, err
		}
		return waits.wait(ctx, t, id)
	})
	if diff := cmp.Diff(want, got); err == nil && diff != "" {
		return fmt.Errorf("thread %s (-local +workers):\n%s", id, diff)
	}
	return err
}

// It is not parallel, since it is the one test that holds the workers to a time.
func TestRunsSurviveKilledWorkers(t *testing.T) {
	f, g := newRig(t).fleet(), probe{}.orders()
	for range 3 {
		f.add()
	}
	const runs, perKill = 200, 50
	killed, waits := map[int]time.Time{}, &waitLog{}
	// Each kill has one run at a chosen point, and finds the others where they are.
	for wave, node := range []string{"left", "middle", "pay", "report"} {
		id := func(i int) string { return fmt.Sprintf("order-%03d", wave*perKill+i) }
		f.setTrap(id(perKill/3), node)
		var group errgroup.Group
		slots := make(chan struct{}, perKill/2)
		for i := range perKill {
			group.Go(func() error {
				slots <- struct{}{}
				defer func() { <-slots }()
				return runOrder(f.ctx, f.Client, g, id(i), waits)
			})
		}
		victim := f.trapped(id(perKill / 3))
		killed[victim] = time.Now()
		f.kill(victim)
		f.add()
		f.ok(group.Wait())
	}

	f.checkNothingRanAgain()
	notes, _ := f.seen()
	count := map[[2]string]int64{}
	for _, n := range notes {
		count[[2]string{n.Thread, n.What}]++
	}
	threads, err := f.store.List(f.ctx, checkpoint.Query{Status: checkpoint.Done})
	f.ok(err)
	f.equal(len(threads), runs)
	for _, thread := range threads {
		stored := graph.Stored(f.store, thread.ID)
		usage, err := budget.Stored(f.ctx, stored, 0)
		f.ok(err)
		if spent := count[[2]string{thread.ID, "spent"}]; spent > tokenCap || usage.Used[budget.Tokens] != tokenCap {
			t.Errorf("%s spent %d tokens and was charged %d, under a cap of %d", thread.ID, spent, usage.Used[budget.Tokens], tokenCap)
		}
		audit, err := hitl.Audit(f.ctx, stored)
		f.ok(err)
		if paid := count[[2]string{thread.ID, "paid"}]; paid < 1 || paid > int64(len(audit)) || paid > usage.Used[budget.Calls] {
			t.Errorf("%s paid %d times, with %d approvals and %d charges", thread.ID, paid, len(audit), usage.Used[budget.Calls])
		}
	}

	stranded, last := 0, map[string]note{}
	for _, n := range notes {
		before := last[n.Thread]
		if _, ok := killed[before.Worker]; ok && n.Thread != "" && n.Worker != before.Worker && before.What != "paused" {
			stranded++
		}
		last[n.Thread] = n
	}
	// This covers runs that lost a workflow task too, which no node can see.
	longest := waits.longestAfter(killed, notes)
	t.Logf("%d runs lost their worker; all that were under way went on within %v of the kill", stranded, longest.Round(time.Millisecond))
	if stranded < len(killed) || longest > 15*time.Second {
		t.Errorf("want at least %d, within 15s", len(killed))
	}
}

// A waitLog holds when each Wait began and ended.
type waitLog struct {
	mu    sync.Mutex
	spans []span
}

type span struct {
	thread       string
	began, ended time.Time
}

func (l *waitLog) wait(ctx context.Context, t *temporal.Thread, id string) (state.Snapshot, error) {
	began := time.Now()
	out, err := t.Wait(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spans = append(l.spans, span{id, began, time.Now()})
	return out, err
}

// longestAfter returns the longest that a run which was under way at a kill took
// to start a node on another worker, or else to come to rest.
func (l *waitLog) longestAfter(kills map[int]time.Time, notes []note) (longest time.Duration) {
	for victim, at := range kills {
		for _, s := range l.spans {
			if s.began.After(at) || s.ended.Before(at) {
				continue
			}
			took := s.ended.Sub(at)
			if i := slices.IndexFunc(notes, func(n note) bool {
				return n.Thread == s.thread && n.What == "started" && n.Worker != victim && n.at.After(at)
			}); i >= 0 {
				took = min(took, notes[i].at.Sub(at))
			}
			longest = max(longest, took)
		}
	}
	return longest
}

func TestNodeThatKillsItsWorkerIsNotTriedForEver(t *testing.T) {
	t.Parallel()
	f := newRig(t).fleet()
	f.config.Attempts = 2
	for range 3 {
		f.add()
	}
	err := f.failure(f.start(deadly(), "t"))
	if f.is(err, temporal.ErrGaveUp); !strings.Contains(err.Error(), `["a"]`) {
		t.Errorf("%q does not name the node", err)
	}
	f.finishes(f.start(idle(1), "next"), "a") // one worker is left
}
