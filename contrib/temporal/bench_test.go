package temporal_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/toy"
	"github.com/superstep/superstep/state"
)

// idle has steps that do no work.
func idle(steps int) *graph.Graph {
	return toy.Chain(fmt.Sprint("idle-", steps), slices.Repeat([]graph.NodeFunc{toy.Mark}, steps)...)
}

// waiting has four steps that each wait as long as a quick remote call.
func waiting() *graph.Graph {
	call := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		time.Sleep(250 * time.Millisecond)
		return toy.Mark(ctx, s)
	}
	return toy.Chain("waiting", call, call, call, call)
}

// runsOn runs a new thread to its end, on workers or, with none, in this process.
func runsOn(r *rig, g *graph.Graph, workers, slots int) func(id string) error {
	if workers == 0 {
		local := g.With(graph.WithCheckpointer(r.store))
		return func(id string) error {
			_, err := local.Thread(id).Invoke(r.ctx, nil)
			return err
		}
	}
	f := r.fleet()
	f.config.Slots = slots
	for range workers {
		f.add()
	}
	return func(id string) error {
		t := r.Thread(g, id)
		if err := t.Start(r.ctx, nil); err != nil {
			return err
		}
		return r.failure(t)
	}
}

func where(workers int) string {
	if workers == 0 {
		return "local"
	}
	return fmt.Sprint("workers=", workers)
}

// throughput keeps that many runs under way.
func throughput(b *testing.B, atOnce int, run func(string) error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	b.ResetTimer()
	for range b.N {
		group.Go(func() error { return run(rand.Text()) })
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
}

// BenchmarkWorkers gives each process room for 8 runs of a second each, as if its
// memory were the limit. Use -benchtime 160x.
func BenchmarkWorkers(b *testing.B) {
	const slots = 8
	for _, workers := range []int{0, 1, 2, 4} {
		b.Run(where(workers), func(b *testing.B) {
			throughput(b, max(slots, 2*slots*workers), runsOn(newRig(b), waiting(), workers, slots))
		})
	}
}

// BenchmarkCeiling finds the rate at which the servers are the limit. Use
// -benchtime 500x.
func BenchmarkCeiling(b *testing.B) {
	for _, workers := range []int{0, 1, 2, 4} {
		b.Run(where(workers), func(b *testing.B) { throughput(b, 32, runsOn(newRig(b), idle(1), workers, 0)) })
	}
}

// BenchmarkCostPerRun is the time from Start until Wait returns, one run at a
// time, and what the run leaves in Temporal's history.
func BenchmarkCostPerRun(b *testing.B) {
	for _, steps := range []int{1, 20} {
		for _, workers := range []int{0, 1} {
			b.Run(fmt.Sprintf("steps=%d/%s", steps, where(workers)), func(b *testing.B) {
				r, g, id := newRig(b), idle(steps), ""
				run := runsOn(r, g, workers, 0)
				for b.Loop() {
					id = rand.Text()
					r.ok(run(id))
				}
				if workers > 0 {
					r.reaches(r.Thread(g, id), unscheduled)
					history := r.histories(r.Thread(g, id))[0]
					b.ReportMetric(float64(len(history.Events)), "events/run")
					b.ReportMetric(float64(history.Size()), "history-B/run")
				}
			})
		}
	}
}
