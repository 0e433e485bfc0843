package runnertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var anything = state.Value[any]("anything")

func withAnything(node graph.NodeFunc) *graph.Graph {
	return compile(graph.New(trail, anything).AddNode("a", node).AddEdge(graph.Start, "a").AddEdge("a", graph.End), "g")
}

func TestInputThatWouldComeBackChangedIsRefused(t *testing.T) {
	virtually(t, func(r *rig) {
		h := r.host(withAnything(mark))
		h.refuses("t", runner.Request{Input: state.Update{anything.Write(struct{ X int }{1})}}, graph.ErrUnstorable)
		_, err := h.SetSchedule(r.ctx, runner.Schedule{Cron: "@daily", Until: time.Now().AddDate(10000, 0, 0)})
		r.is(err, graph.ErrInvalid)
		_, err = h.SetSchedule(r.ctx, runner.Schedule{Cron: "@daily", Settings: []byte{}})
		r.is(err, graph.ErrInvalid)
	})
}

// JSON that is just shallow enough by itself is too deep inside a record.
func TestDeepJSONWedgesNoThread(t *testing.T) {
	for _, depth := range []int{9890, 9900, 9997, 9999, 10000} {
		virtually(t, func(r *rig) {
			text := json.RawMessage(strings.Repeat("[", depth) + strings.Repeat("]", depth))
			var value any
			r.ok(json.Unmarshal(text, &value))
			writes := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
				graph.Emit(ctx, text)
				return state.Update{anything.Write(value)}, nil
			}
			asks := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
				_, err := graph.Ask(ctx, graph.Question{Name: "q", Prompt: text})
				return nil, err
			}
			for i, c := range []struct {
				node    graph.NodeFunc
				request runner.Request
			}{
				{mark, runner.Request{Input: state.Update{trail.Write([]string{"deep"}), anything.Write(value)}}},
				{mark, runner.Request{Input: says("deep"), Settings: text}},
				{writes, runner.Request{Input: says("deep")}},
				{asks, runner.Request{Input: says("deep")}},
			} {
				h := r.hostOn(checkpoint.NewMemory(), []*graph.Graph{withAnything(on("deep", c.node))})
				run, err := h.Submit(r.ctx, "t", c.request)
				if err == nil {
					for _, err := range h.Join(r.ctx, "t", run.ID, 0) {
						r.ok(err)
					}
				} else if !errors.Is(err, graph.ErrInvalid) && !errors.Is(err, graph.ErrUnstorable) {
					r.Fatalf("case %d at depth %d: %.200v", i, depth, err)
				}
				h.ends(h.submit("t", runner.Request{Input: says("plain"), IfBusy: runner.Interrupt}), runner.Done)
			}
		})
	}
}

func TestARequestsLimitsOutlastASleep(t *testing.T) {
	virtually(t, func(r *rig) {
		h := r.host(chain("g", sleep(time.Hour), mark, mark).With(graph.WithStepLimit(100)))
		run := h.submit("t", runner.Request{Limits: []graph.Option{graph.WithStepLimit(2)}})
		r.is(h.ends(run, runner.Failed).Err(), graph.ErrStepLimit)
		r.equal(h.trail("t"), []string{"woke", "b"})
	})
}

func TestASecondResumePassesNoBreakpointUnseen(t *testing.T) {
	virtually(t, func(r *rig) {
		slow := newLatch()
		h := r.host(chain("g", slow.node, mark).With(graph.WithPauseBefore("a", "b")))
		h.ends(h.say("t", "hi"), runner.Paused)
		h.submit("t", runner.Request{Resume: true})
		second := h.submit("t", runner.Request{Resume: true})
		close(slow.open)
		h.ends(second, runner.Paused)
		r.equal(h.trail("t"), []string{"hi", "a"})
		h.finishes(h.submit("t", runner.Request{Resume: true}), "hi", "a", "b")
	})
}

func TestAResumesAnswersActUnderItsOwnLimits(t *testing.T) {
	virtually(t, func(r *rig) {
		slow := newLatch()
		b := graph.New(trail).AddNode("ask", ask).AddNode("slow", slow.node).AddNode("pay", mark)
		b.AddEdge(graph.Start, "ask").AddEdge("ask", "pay").AddEdge("pay", graph.End)
		b.AddEdge(graph.Start, "slow").AddEdge("slow", graph.End)
		h := r.host(compile(b, "g"))
		first := h.say("t", "hi")
		r.receive(slow.entered)
		r.eventually("the question", func() bool { return len(h.state("t").Interrupts) > 0 })
		yes := confirm.Answer(h.state("t").Interrupts[0].ID, "yes")
		second := h.submit("t", runner.Request{Resume: true, Answers: []graph.Answer{yes}, Limits: []graph.Option{graph.WithPauseBefore("pay")}})
		close(slow.open)
		h.ends(second, runner.Paused)
		h.ends(first, runner.Continued)
		r.equal(h.trail("t"), []string{"hi", "yes", "slow"})
	})
}

func TestARefusedScheduleHoldsUpNoOther(t *testing.T) {
	virtually(t, func(r *rig) {
		h, labels := r.host(chain("g", mark)), map[string]string{}
		for i := range checkpoint.MaxLabels {
			labels[fmt.Sprint(i)] = "x"
		}
		_, err := h.Create(r.ctx, "full", "g", labels)
		r.ok(err)
		for _, id := range []string{"full", "other"} {
			_, err := h.SetSchedule(r.ctx, runner.Schedule{ID: id, Cron: "@hourly", Thread: id, Labels: map[string]string{"by": "cron"}})
			r.ok(err)
		}
		r.sleepUntil("Jan 1 02:30")
		r.equal(h.firings("other"), []string{"Jan 1 01:00", "Jan 1 02:00"})
	})
}

func TestRetentionTakesEmptyThreadsAndNoOtherRunners(t *testing.T) {
	virtually(t, func(r *rig) {
		other := r.host(chain("other", mark))
		other.ends(other.say("theirs", "hi"), runner.Done)
		h := r.host(chain("g", mark), runner.WithRetention(time.Minute),
			runner.WithGraphFunc(func(context.Context, checkpoint.Thread) (*graph.Graph, error) { return nil, errBroken }))
		_, err := h.Create(r.ctx, "empty", "g", nil)
		r.ok(err)
		r.sleepUntil("Jan 1 00:05")
		r.equal(h.list(checkpoint.Query{}), []string{"theirs"})
	})
}

// A fussyStore refuses every commit that holds a large record.
type fussyStore struct{ checkpoint.Store }

func (s fussyStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if slices.ContainsFunc(batch.Ops, func(op checkpoint.Op) bool { return len(op.Value) > 2000 }) {
		return errors.New("the disk is full")
	}
	return s.Store.Commit(ctx, lease, batch)
}

func TestWorkThatCannotBeStoredFailsWithTheStoresError(t *testing.T) {
	virtually(t, func(r *rig) {
		wordy := func(context.Context, state.Snapshot) (state.Update, error) {
			return says(strings.Repeat("x", 3000)), nil
		}
		h := r.hostOn(fussyStore{r.Open()}, []*graph.Graph{chain("g", wordy)})
		err := h.ends(h.say("t", "hi"), runner.Failed).Err()
		if strings.Contains(err.Error(), "died") || !strings.Contains(err.Error(), "the disk is full") {
			r.Errorf("got %v", err)
		}
	})
}

// A deafStore hears no notices, as SQLite does not.
type deafStore struct{ checkpoint.Store }

func (deafStore) Watch(context.Context, func(checkpoint.Notice)) error { return errors.ErrUnsupported }

func TestAWaiterWithNoNoticesSeesAQueuedRunCancelled(t *testing.T) {
	virtually(t, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
		defer cancel()
		r.ctx = ctx
		graphs := []*graph.Graph{chain("g", mark)}
		client := r.hostOn(deafStore{r.Open()}, graphs, runner.WithoutWorkers())
		run := client.say("t", "hi")
		r.ok(client.Cancel(r.ctx, "t", run.ID))
		time.AfterFunc(1025*time.Millisecond, func() { r.hostOn(r.Open(), graphs) })
		client.ends(run, runner.Cancelled)
	})
}

func TestARegeneratedTurnHasItsOwnSettings(t *testing.T) {
	virtually(t, func(r *rig) {
		h := r.host(chain("g", mark))
		var runs []runner.Run
		for _, user := range []string{`"first"`, `"guest"`, `"admin"`} {
			runs = append(runs, h.ends(h.submit("t", runner.Request{Settings: []byte(user)}), runner.Done))
		}
		again := h.submit("t", runner.Request{Resume: true, From: runs[0].Checkpoint + 1})
		r.equal(string(again.Settings), `"guest"`)
	})
}

func TestANilPointerFromTheHostsContextFailsOnlyItsRun(t *testing.T) {
	virtually(t, func(r *rig) {
		h := r.host(chain("g", mark), runner.WithContext(func(context.Context, runner.Run) (context.Context, error) {
			return nil, (*graph.NodeError)(nil)
		}))
		h.ends(h.say("t", "hi"), runner.Failed)
	})
}

func TestRunAllWaitsForRoomInTheQueue(t *testing.T) {
	virtually(t, func(r *rig) {
		slow := newLatch()
		h := r.host(chain("g", slow.node), runner.WithQueueLimit(1))
		_, err := h.SetSchedule(r.ctx, runner.Schedule{Cron: "* * * * *", Thread: "t", Missed: runner.RunAll, Until: time.Now().Add(5 * time.Minute)})
		r.ok(err)
		r.sleepUntil("Jan 1 00:06")
		close(slow.open)
		r.sleepUntil("Jan 1 00:08")
		r.equal(len(h.firings("t")), 5)
	})
}

func TestAWaitThatOutlivesItsRunCutsNoDrainShort(t *testing.T) {
	virtually(t, func(r *rig) {
		slow := newLatch()
		leavesAWaiter := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			go runner.From(ctx).Wait(context.WithoutCancel(ctx), "slow", 1) //nolint:errcheck // It ends with the runner.
			time.Sleep(time.Second)
			return nil, nil
		}
		h := r.hostOn(r.Open(), []*graph.Graph{chain("slow", slow.node), chain("quick", leavesAWaiter)})
		run := h.submit("slow", runner.Request{Graph: "slow"})
		h.ends(h.submit("quick", runner.Request{Graph: "quick"}), runner.Done)
		time.AfterFunc(time.Minute, func() { close(slow.open) })
		r.ok(h.Shutdown(r.ctx))
		r.equal(h.now(run).Status, runner.Done)
	})
}
