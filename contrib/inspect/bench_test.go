package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/internal/expect"
)

// crowded fills a SQLite store with threads that are done, waiting and failed in
// the ratio 8:1:1, and with one thread, "long", that appends 1 KiB at each step.
func crowded(b *testing.B, threads int, steps int64) (checkpoint.Store, inspect.Option) {
	store := openSQLite(b, "")
	waits, fails, ends := asking(b, store), failing(b, store), counting(b, store, 1, "line")
	for i := range threads {
		switch id := fmt.Sprintf("t%05d", i); i % 10 {
		case 0:
			pause(b, waits, id)
		case 1:
			_, _ = fails.Thread(id).Invoke(b.Context(), nil) // it is meant to fail
		default:
			_, err := ends.Thread(id).Invoke(b.Context(), nil)
			expect.NoError(b, err)
		}
	}
	long := counting(b, store, steps, strings.Repeat("x", 1024))
	_, err := long.Thread("long").Invoke(b.Context(), nil)
	expect.NoError(b, err)
	return store, inspect.WithGraphs(long)
}

// BenchmarkScale times the API and the page in a small store and a large one.
// A page's time runs from navigation until its content is drawn.
func BenchmarkScale(b *testing.B) {
	for _, size := range []struct {
		threads int
		steps   int64
	}{{200, 100}, {10_000, 5000}} {
		b.Run(fmt.Sprintf("threads=%d,steps=%d", size.threads, size.steps), func(b *testing.B) {
			store, graphs := crowded(b, size.threads, size.steps)
			for _, route := range [][2]string{
				{"threads", "threads?order=updated"},
				{"decisions", "decisions"},
				{"threads-last", fmt.Sprintf("threads?after=t%05d", size.threads-51)},
				{"inbox", "inbox?limit=20"},
				{"thread", "thread?thread=long"},
				{"history", "history?thread=long"},
				{"history-oldest", "history?thread=long&before=51"},
				{"trail", "trail?thread=long"},
				{"checkpoint", "checkpoint?thread=long"},
				{"checkpoint-brief", "checkpoint?thread=long&brief"},
			} {
				b.Run("api/"+route[0], func(b *testing.B) {
					c := newClient(b, store, graphs)
					for b.Loop() {
						c.expect(route[1], "", 200)
					}
				})
			}
			for _, view := range [][3]string{{"threads", "#threads", "tbody tr"}, {"inbox", "#inbox", ".card"}, {"long", "#thread?id=long", ".channel"}} {
				b.Run("page/"+view[0], func(b *testing.B) {
					page := newBrowser(b, store, graphs)
					for b.Loop() {
						page.open(view[1])
						page.see(view[2], "")
					}
				})
			}
		})
	}
}
