package durability

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// With these set, the test program plays a runner instead of running tests.
const (
	roleVariable  = "SUPERSTEP_TEST_ROLE"
	placeVariable = "SUPERSTEP_TEST_PLACE"
)

const (
	shortLease = 300 * time.Millisecond
	longJob    = 6 // rounds
)

// persist finishes a job as a host would, trying again while the thread is taken.
func persist(ctx context.Context, thread *graph.Thread, n int) (state.Snapshot, error) {
	for {
		out, err := finish(ctx, always(thread), n)
		if !errors.Is(err, checkpoint.ErrBusy) && !errors.Is(err, checkpoint.ErrLeaseLost) {
			return out, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// oneNode is a graph in which body does all the work.
func oneNode(body graph.NodeFunc) *graph.Builder {
	return chain(graph.New(trail).AddNode("work", body), "work")
}

func awaitParent() { _, _ = io.Copy(io.Discard, os.Stdin) }

func outcome(err error) string {
	for _, kind := range []error{checkpoint.ErrBusy, checkpoint.ErrLeaseLost, graph.ErrAnswered} {
		if errors.Is(err, kind) {
			return kind.Error()
		}
	}
	return fmt.Sprint(err)
}

func playRole(role, place string, args []string) error {
	ctx := context.Background()
	store, err := openPlace(ctx, place)
	if err != nil {
		return err
	}
	j := job{say: func(verb, mark string) { fmt.Println(verb, mark) }}
	var g *graph.Graph
	switch role {
	case "job", "caller":
		var approver graph.Option
		if role == "caller" {
			j.calls = true
			approver = approve(graph.Stored(store, args[0]), func(id string, err error) {
				if err == nil {
					fmt.Println("answered", id)
				}
			})
		}
		if g, err = j.build(store, j.watch(), approver, graph.WithLease(shortLease)); err == nil {
			_, err = persist(ctx, g.Thread(args[0]), longJob)
			fmt.Println("end", outcome(err))
		}
	case "pause": // and exit at once, closing nothing
		if g, err = quiet().build(store); err == nil {
			_, err = g.Thread("t").Invoke(ctx, state.Update{rounds.Write(1)})
			if paused, ok := errors.AsType[*graph.Paused](err); ok {
				fmt.Println(paused.Interrupts[0].ID)
				return nil
			}
		}
	case "hang":
		err = hang(ctx, store, args)
	case "answer":
		if g, err = oneNode(act).Compile(graph.WithCheckpointer(store)); err == nil {
			n, _ := strconv.Atoi(args[1])
			fmt.Println("ready")
			awaitParent()
			_, err = g.Thread("t").Resume(ctx, rate.Answer(args[0], n))
			fmt.Println(outcome(err))
			return nil
		}
	}
	return err
}

// hang stays inside a node until it is cancelled, and then tries to commit.
func hang(ctx context.Context, store checkpoint.Store, args []string) error {
	var lease graph.Option
	if len(args) > 0 {
		lease = graph.WithLease(2 * time.Second)
	}
	g, err := oneNode(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		fmt.Println("inside")
		<-ctx.Done()
		fmt.Println("cancelled:", outcome(context.Cause(ctx)))
		return state.Update{trail.Write([]string{"stale"})}, nil
	}).Compile(graph.WithCheckpointer(store), graph.WithOptions(lease))
	if err == nil {
		_, err := g.Thread("t").Invoke(ctx, nil)
		fmt.Println("end", outcome(err))
	}
	return err
}

func act(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	n, err := rate.Ask(ctx, 0)
	if err != nil {
		return nil, err
	}
	fmt.Println("acted")
	return state.Update{trail.Write([]string{strconv.Itoa(n)})}, nil
}
