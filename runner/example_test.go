package runner_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var lines = state.Reduced("lines", reducer.Append[string]())

func line(text string) state.Update { return state.Update{lines.Write([]string{text})} }

// shout repeats the last line in capitals.
func shout(_ context.Context, s state.Snapshot) (state.Update, error) {
	all := lines.View(s)
	return line(strings.ToUpper(all[len(all)-1])), nil
}

// chatOf returns a graph called "chat", with one node.
func chatOf(node graph.NodeFunc) *graph.Graph {
	b := graph.New(lines).AddNode("reply", node).AddEdge(graph.Start, "reply").AddEdge("reply", graph.End)
	return must(b.Compile(graph.WithName("chat")))
}

// hosting starts a runner for chatOf(node), on a store in memory.
func hosting(node graph.NodeFunc, options ...runner.Option) *runner.Runner {
	return must(runner.Start(checkpoint.NewMemory(), []*graph.Graph{chatOf(node)}, options...))
}

// show waits for a run, and prints its status and the thread's lines.
func show(ctx context.Context, r *runner.Runner, run runner.Run) {
	run = must(r.Wait(ctx, run.Thread, run.ID))
	thread := must(r.Thread(ctx, run.Thread))
	fmt.Println(run.Status, lines.Get(must(thread.State(ctx)).Values))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func Example() {
	ctx, g := context.Background(), chatOf(shout)
	store := checkpoint.NewMemory() // or sqlite.Open(ctx, "runs.db"), to outlast the process

	r, err := runner.Start(store, []*graph.Graph{g})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { check(r.Shutdown(ctx)) }()

	run, err := r.Submit(ctx, "thread-1", runner.Request{Input: state.Update{lines.Write([]string{"hello"})}})
	if err != nil {
		log.Fatal(err)
	}
	run, err = r.Wait(ctx, run.Thread, run.ID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Status, run.Err())
	// Output: done <nil>
}

func ExampleRunner_Submit_key() {
	ctx, r := context.Background(), hosting(shout)
	defer func() { check(r.Shutdown(ctx)) }()

	request := runner.Request{Input: line("hello"), Key: "message-17"}
	first := must(r.Submit(ctx, "t", request))
	again := must(r.Submit(ctx, "t", request))
	fmt.Println(again.ID == first.ID)
	show(ctx, r, again)
	// Output:
	// true
	// done [hello HELLO]
}

func ExamplePolicy() {
	ctx, r := context.Background(), hosting(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if len(lines.View(s)) == 1 {
			return nil, runner.Sleep(ctx, "think", time.Hour)
		}
		return shout(ctx, s)
	})
	defer func() { check(r.Shutdown(ctx)) }()
	slow := must(r.Submit(ctx, "t", runner.Request{Input: line("think hard")}))
	for e := range r.Join(ctx, "t", slow.ID, 0) {
		if e.Kind == graph.RunEnd {
			break // It is asleep.
		}
	}

	_, err := r.Submit(ctx, "t", runner.Request{Input: line("well?"), IfBusy: runner.Reject})
	fmt.Println(errors.Is(err, runner.ErrBusy))
	show(ctx, r, must(r.Submit(ctx, "t", runner.Request{Input: line("never mind"), IfBusy: runner.Interrupt})))
	fmt.Println(must(r.Run(ctx, "t", slow.ID)).Status)
	// Output:
	// true
	// done [think hard never mind NEVER MIND]
	// cancelled
}

func ExampleRunner_Submit_editATurn() {
	ctx, r := context.Background(), hosting(shout)
	defer func() { check(r.Shutdown(ctx)) }()
	first := must(r.Submit(ctx, "t", runner.Request{Input: line("one")}))
	show(ctx, r, must(r.Submit(ctx, "t", runner.Request{Input: line("too")})))
	first = must(r.Run(ctx, "t", first.ID))

	// The new input follows the first turn, in place of the second.
	show(ctx, r, must(r.Submit(ctx, "t", runner.Request{From: first.Checkpoint, Input: line("two")})))
	// Output:
	// done [one ONE too TOO]
	// done [one ONE two TWO]
}

func ExampleRunner_Cancel() {
	ctx, r := context.Background(), hosting(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	defer func() { check(r.Shutdown(ctx)) }()

	run := must(r.Submit(ctx, "t", runner.Request{}))
	if err := r.Cancel(ctx, "t", run.ID); err != nil {
		log.Fatal(err)
	}
	run = must(r.Wait(ctx, "t", run.ID))
	fmt.Println(errors.Is(run.Err(), runner.ErrCancelled))
	// Output: true
}

func ExampleRunner_Answer() {
	name := hitl.NewQuestion[string, string]("name")
	ctx, r := context.Background(), hosting(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		answer, err := name.Ask(ctx, "Who is it?")
		return line("hello, " + answer), err
	})
	defer func() { check(r.Shutdown(ctx)) }()

	run := must(r.Submit(ctx, "t", runner.Request{}))
	run = must(r.Wait(ctx, "t", run.ID))
	fmt.Println(run.Status)
	if err := r.Answer(ctx, "t", name.Answer(run.Interrupts[0].ID, "world")); err != nil {
		log.Fatal(err)
	}
	show(ctx, r, run)
	// Output:
	// paused
	// done [hello, world]
}

func ExampleSignal() {
	paid := runner.NewSignal[int]("paid")
	node := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		cents, err := paid.Wait(ctx, 72*time.Hour)
		if errors.Is(err, graph.ErrExpired) {
			return line("never paid"), nil
		}
		return line(fmt.Sprint("paid ", cents)), err
	}
	ctx, r := context.Background(), hosting(node)
	defer func() { check(r.Shutdown(ctx)) }()
	run := must(r.Submit(ctx, "order-42", runner.Request{}))

	// In the webhook's handler, with the event's ID as the key:
	if err := paid.Send(ctx, r, "order-42", 1500, "event-9"); err != nil {
		log.Fatal(err)
	}
	show(ctx, r, run)
	// Output: done [paid 1500]
}

func ExampleSleep() {
	delay := time.Millisecond // It may as well be a month.
	node := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		if err := runner.Sleep(ctx, "cool off", delay); err != nil {
			return nil, err
		}
		return line("awake"), nil
	}
	ctx, r := context.Background(), hosting(node)
	defer func() { check(r.Shutdown(ctx)) }()
	show(ctx, r, must(r.Submit(ctx, "t", runner.Request{})))
	// Output: done [awake]
}

func ExampleRunner_SetSchedule() {
	ctx, r := context.Background(), hosting(shout)
	defer func() { check(r.Shutdown(ctx)) }()

	schedule, err := r.SetSchedule(ctx, runner.Schedule{
		ID: "digest", Graph: "chat", Cron: "0 9 * * MON", Zone: "Europe/Paris",
		Input: []byte(`{"lines": ["what is new?"]}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(schedule.Next.In(must(time.LoadLocation("Europe/Paris"))).Format("Monday 15:04"))
	// Output: Monday 09:00
}

func ExampleRunner_Join() {
	ctx, r := context.Background(), hosting(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		graph.Emit(ctx, "searching")
		graph.Emit(ctx, "writing")
		return nil, nil
	})
	defer func() { check(r.Shutdown(ctx)) }()
	run := must(r.Submit(ctx, "t", runner.Request{}))

	var position int64 // of the last event seen; a page that reloads sends it back
	for e, err := range r.Join(ctx, run.Thread, run.ID, position) {
		if err != nil {
			log.Fatal(err)
		}
		if progress, ok := runner.DataOf[string](e); ok {
			fmt.Println(progress)
		}
		position = e.Position
	}
	fmt.Println("moved on:", position > 0)
	// Output:
	// searching
	// writing
	// moved on: true
}

func ExampleWithContext() {
	type userKey struct{}
	signIn := runner.WithContext(func(ctx context.Context, run runner.Run) (context.Context, error) {
		return context.WithValue(ctx, userKey{}, string(run.Settings)), nil
	})
	ctx, r := context.Background(), hosting(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		return line(fmt.Sprint("acting for ", ctx.Value(userKey{}))), nil
	}, signIn)
	defer func() { check(r.Shutdown(ctx)) }()

	show(ctx, r, must(r.Submit(ctx, "t", runner.Request{Settings: []byte(`"user-7"`)})))
	// Output: done [acting for "user-7"]
}

func ExampleRunner_Create() {
	ctx, r := context.Background(), hosting(shout)
	defer func() { check(r.Shutdown(ctx)) }()
	mine := map[string]string{"user": "7"}
	must(r.Create(ctx, "a", "chat", mine))
	must(r.Create(ctx, "b", "chat", map[string]string{"user": "8"}))

	threads, err := r.Store().List(ctx, checkpoint.Query{Labels: mine, Order: checkpoint.ByUpdated, Limit: 20})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(threads), threads[0].ID)
	// Output: 1 a
}

func ExampleWithQueueLimit() {
	ctx, r := context.Background(), hosting(shout, runner.WithQueueLimit(2), runner.WithoutWorkers())
	defer func() { check(r.Shutdown(ctx)) }()

	for range 3 {
		_, err := r.Submit(ctx, "t", runner.Request{Input: line("hello")})
		fmt.Println(errors.Is(err, runner.ErrQueueFull))
	}
	// Output:
	// false
	// false
	// true
}
