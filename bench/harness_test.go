package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"
)

var ctx = context.Background()

// A setup prepares a workload. The func that it returns does the work once, and
// checks its result.
type setup func(tb testing.TB) (work func())

// A row is one workload, done by superstep and by those it is compared with.
type row struct {
	name  string
	units int // the time of one call is divided by this
	ours  setup
	eino  []setup // its idioms, of which the fastest counts
	dbos  setup
	floor setup
	// overEino and overDBOS are the least speed-up wanted, and overFloor the most cost allowed.
	overEino, overDBOS, overFloor float64
	floorIs                       string
}

// A result has times per unit in nanoseconds; 0 where there is no contender.
type result struct {
	row
	oursTime, einoTime, dbosTime, floorTime float64
	format                                  func(float64) string
}

const (
	rounds   = 9
	turnTime = 60 * time.Millisecond
)

// race has the contenders take turns, so that all meet the same noise, and
// returns each one's median time per call.
func race(tb testing.TB, setups ...setup) []float64 {
	works, times := make([]func(), len(setups)), make([][]float64, len(setups))
	for i, s := range setups {
		works[i] = s(tb)
		works[i]() // warms pools and caches
	}
	for range rounds {
		for i, work := range works {
			runtime.GC()
			calls, start := 0, time.Now()
			for batch := 1; time.Since(start) < turnTime; batch = calls/4 + 1 {
				for range batch {
					work()
				}
				calls += batch
			}
			times[i] = append(times[i], float64(time.Since(start))/float64(calls))
		}
	}
	medians := make([]float64, len(setups))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2]
	}
	return medians
}

func (r row) setups() []setup {
	all := append([]setup{r.ours}, r.eino...)
	if r.dbos != nil {
		all = append(all, r.dbos)
	}
	if r.floor != nil {
		all = append(all, r.floor)
	}
	return all
}

func (r row) measure(tb testing.TB) result {
	times := race(tb, r.setups()...)
	for i := range times {
		times[i] /= float64(max(r.units, 1))
	}
	res := result{row: r, oursTime: times[0], format: duration}
	if len(r.eino) > 0 {
		res.einoTime = slices.Min(times[1 : 1+len(r.eino)])
	}
	if r.dbos != nil {
		res.dbosTime = times[1+len(r.eino)]
	}
	if r.floor != nil {
		res.floorTime = times[len(times)-1]
	}
	return res
}

func duration(ns float64) string {
	for _, unit := range []string{"ns", "µs", "ms"} {
		if ns < 999.5 {
			return fmt.Sprintf("%.3g %s", ns, unit)
		}
		ns /= 1000
	}
	return fmt.Sprintf("%.3g s", ns)
}

func megabytes(bytes float64) string { return fmt.Sprintf("%.3g MB", bytes/1e6) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func expect(got, want int) {
	if got != want {
		panic(fmt.Sprintf("the result is %d, want %d", got, want))
	}
}

func name(i int) string { return fmt.Sprint("n", i) }

func names(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = name(i)
	}
	return all
}
