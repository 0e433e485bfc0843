//go:build unix

package bench

import (
	"context"
	"crypto/rand"
	"flag"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var sleepers = flag.Int("sleepers", 10_000, "how many threads BenchmarkSleepers puts to sleep")

const (
	longNap  = 24 * time.Hour
	shortNap = 200 * time.Millisecond
)

// A dormitory is a host whose runs sleep.
type dormitory struct {
	park func()               // starts a long nap
	nap  func() time.Duration // takes a short one, and returns how late its node woke
}

func ourDormitory(tb testing.TB, open opener) dormitory {
	r := startRunner(tb, open(tb), oneNode(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		began, err := graph.Once(ctx, "began", func(context.Context) (time.Time, error) { return time.Now(), nil })
		if err != nil {
			return nil, err
		}
		nap := time.Duration(count.Get(s))
		err = runner.Sleep(ctx, "nap", nap)
		return state.Update{count.Write(int(time.Since(began) - nap))}, err
	}))
	submit := func(nap time.Duration) runner.Run {
		return must(r.Submit(ctx, rand.Text(), runner.Request{Input: state.Update{count.Write(int(nap))}}))
	}
	return dormitory{
		park: func() {
			run := submit(longNap)
			for e, err := range r.Join(ctx, run.Thread, run.ID, 0) {
				check(err)
				if e.Kind == graph.RunEnd {
					return
				}
			}
		},
		nap: func() time.Duration { return time.Duration(finish(r, submit(shortNap))) },
	}
}

// dbosDormitory holds a goroutine for each sleeper, as DBOS's open edition does.
func dbosDormitory(tb testing.TB, database dbosDatabase) dormitory {
	app := launchDBOS(tb, database)
	return dormitory{
		park: func() { must(dbos.RunWorkflow(app, dbosNap, longNap)) },
		nap:  func() time.Duration { return must(must(dbos.RunWorkflow(app, dbosNap, shortNap)).GetResult()) },
	}
}

// BenchmarkSleepers puts threads to sleep, and reports what that adds to the
// process's memory, its use of the processor while idle with none and with all of
// them, and how late a timer fires among them. It ignores b.N.
func BenchmarkSleepers(b *testing.B) {
	noFsync := onSQLite(sqlite.WithoutFsync())
	for _, host := range []struct {
		name string
		open func(testing.TB) dormitory
	}{
		{"sqlite/superstep", func(tb testing.TB) dormitory { return ourDormitory(tb, noFsync) }},
		{"sqlite/dbos", func(tb testing.TB) dormitory { return dbosDormitory(tb, dbosOnSQLite) }},
		{"postgres/superstep", func(tb testing.TB) dormitory { return ourDormitory(tb, onPostgres) }},
		{"postgres/dbos", func(tb testing.TB) dormitory { return dbosDormitory(tb, dbosOnPostgres) }},
	} {
		b.Run(host.name, func(b *testing.B) {
			d := host.open(b)
			b.ReportMetric(idleLoad(), "idle-empty-cpu-ms/s")
			before := liveMegabytes()
			var group errgroup.Group
			group.SetLimit(32)
			for range *sleepers {
				group.Go(func() error {
					d.park()
					return nil
				})
			}
			check(group.Wait())
			var late []time.Duration
			for range 9 {
				late = append(late, d.nap())
			}
			b.ReportMetric(slices.Max(late).Seconds()*1000, "latest-timer-ms")
			b.ReportMetric(liveMegabytes()-before, "MB")
			b.ReportMetric(idleLoad(), "idle-full-cpu-ms/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkOpenStreams follows 10,000 threads, and reports the memory that this
// takes, and the use of the processor while nothing happens. It ignores b.N.
func BenchmarkOpenStreams(b *testing.B) {
	store := onSQLite(sqlite.WithoutFsync())(b)
	r, before := startRunner(b, store, fiveSteps(store)), liveMegabytes()
	open, hangUp := context.WithCancel(ctx)
	var listeners, caughtUp sync.WaitGroup
	defer listeners.Wait()
	defer hangUp()
	for _, id := range names(10_000) {
		caughtUp.Add(1)
		listeners.Go(func() {
			for e, err := range r.Follow(open, id, 0) {
				if err == nil && e.Kind == graph.RunEnd {
					caughtUp.Done()
				}
			}
		})
		must(r.Submit(ctx, id, runner.Request{}))
	}
	caughtUp.Wait()
	b.ReportMetric(liveMegabytes()-before, "MB")
	b.ReportMetric(idleLoad(), "idle-cpu-ms/s")
	b.ReportMetric(0, "ns/op")
}

func liveMegabytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse+stats.StackInuse) / 1e6
}

// idleLoad returns the milliseconds of processor time that the process uses in a
// second in which it is given no work. A database server's share is not counted.
func idleLoad() float64 {
	used := func() float64 {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	const seconds = 3
	before := used()
	time.Sleep(seconds * time.Second)
	return (used() - before) / seconds
}
