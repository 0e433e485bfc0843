package durability

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

func listAll(t *testing.T, store checkpoint.Store, query checkpoint.Query) (ids []string) {
	t.Helper()
	for query.Limit = 2; ; query.After = ids[len(ids)-1] {
		page, err := store.List(t.Context(), query)
		if must(t, err); len(page) == 0 {
			return ids
		}
		for _, thread := range page {
			ids = append(ids, thread.ID)
		}
	}
}

func TestPitfallSecurityListingAndDeleting(t *testing.T) {
	waiting := []string{"a%1", "a%2", "a%3", "a'; DROP TABLE superstep_threads; --", `a\"`, "a_1", "订单"}
	onStores(t, func(t *testing.T, store checkpoint.Store) {
		for _, id := range waiting {
			answerSome(t, quiet().thread(t, store, id), 0)
		}
		_, err := finish(t.Context(), always(quiet().thread(t, store, "a%done")), 1)
		must(t, err)
		_, err = quiet().thread(t, store, "a%failed", graph.WithStepLimit(1)).Invoke(t.Context(), nil)
		wantError(t, err, graph.ErrStepLimit)
		_, err = quiet().thread(t, store, "a%refused").Invoke(t.Context(), state.Update{draft.Write("not the job's")})
		wantError(t, err, state.ErrUnknownChannel)

		for query, want := range map[*checkpoint.Query][]string{
			{Status: checkpoint.Paused}:               waiting,
			{Status: checkpoint.Failed}:               {"a%failed"},
			{Status: checkpoint.Running}:              nil,
			{Prefix: "a%"}:                            {"a%1", "a%2", "a%3", "a%done", "a%failed"},
			{Prefix: "a%", Status: checkpoint.Done}:   {"a%done"},
			{Prefix: "a_"}:                            {"a_1"},
			{Prefix: "a'", Status: checkpoint.Paused}: {waiting[3]},
			{Status: "' OR ''='"}:                     nil,
		} {
			same(t, fmt.Sprint(*query), want, listAll(t, store, *query))
		}

		thread, neighbour := quiet().thread(t, store, "a%1"), dump(t, store, "a%2")
		must(t, thread.Delete(t.Context()))
		same(t, "the deleted thread", image{ID: "a%1"}, dump(t, store, "a%1"))
		same(t, "its neighbour", neighbour, dump(t, store, "a%2"))
		wantError(t, thread.Delete(t.Context()), checkpoint.ErrNotFound)
		_, err = thread.Resume(t.Context())
		wantError(t, err, checkpoint.ErrNotFound)
		got, err := finish(t.Context(), always(thread), 1)
		must(t, err)
		same(t, "a new thread of that ID", cleanRun(t, 1), got)
	})
}

func TestReadingAndAnsweringWithNoGraph(t *testing.T) {
	onStores(t, func(t *testing.T, store checkpoint.Store) {
		asked, stored := answerSome(t, quiet().thread(t, store, "t"), 3), graph.Stored(store, "t")
		summary, err := stored.Summary(t.Context())
		must(t, err)
		same(t, "interrupts", asked, summary.Interrupts)
		in := []string{"review"}
		same(t, "tasks", []graph.TaskSummary{
			{Node: "review", Status: graph.TaskWaiting, Ran: []string{"write"}},
			{Path: in, Node: "check", Status: graph.TaskWaiting, Attempts: 1},
			{Path: in, Node: "lint", Status: graph.TaskFinished},
			{Node: "square", Status: graph.TaskFinished},
			{Node: "square", Status: graph.TaskFinished},
			{Node: "gather", Status: graph.TaskHeld},
		}, summary.Tasks)
		values, err := stored.Values(t.Context(), 0)
		must(t, err)
		same(t, "values", []string{"1", "-98987", "[1,2,3,4,-1,6,7,8,9]"}, []string{string(values["round"]), string(values["total"]), string(values["queue"])})
		var ran []string
		for _, c := range slices.Backward(history(t, stored)) {
			ran = append(ran, fmt.Sprint(c.Ran))
		}
		same(t, "history", []string{"[]", "[plan]", "[fast split]", "[review square]", "[audit gather]", "[close]", "[plan]", "[fast split]"}, ran)
		same(t, "the journal", []string{"job/spent=2"}, journal(t, stored, 0))

		must(t, stored.Answer(t.Context(), answerTo(summary.Interrupts[0])))
		same(t, "ready to resume", []string{"t"}, listAll(t, store, checkpoint.Query{Status: checkpoint.Stopped}))
		got, err := finish(t.Context(), always(quiet().thread(t, store, "t")), 2)
		must(t, err)
		same(t, "the final state", cleanRun(t, 2), got)
	})
}

func journal(t *testing.T, stored *graph.StoredThread, run int64) (entries []string) {
	t.Helper()
	for e, err := range stored.Journal(t.Context(), run, "") {
		must(t, err)
		entries = append(entries, e.Key+"="+string(e.Value))
	}
	return entries
}

func TestPruneAtEveryCountKeepsAPausedThread(t *testing.T) {
	s := newSpecimen(t, false)
	onStores(t, func(t *testing.T, store checkpoint.Store) {
		for keep := 1; keep <= len(s.history)+1; keep++ {
			stored, w := graph.Stored(s.load(t, store), "t"), newWitness(t)
			w.inspect(s.image)
			before, err := stored.Summary(t.Context())
			must(t, err)
			removed, err := stored.Prune(t.Context(), graph.Retention{Count: keep})
			must(t, err)
			kept := s.history[:min(keep, len(s.history))]
			same(t, "removed", len(s.history)-len(kept), removed)
			same(t, "history", kept, history(t, stored))
			for _, c := range s.history {
				if values, err := stored.Values(t.Context(), c.ID); c.ID > int64(removed) {
					same(t, fmt.Sprint("values at ", c.ID, err), s.values[c.ID], values)
				} else {
					wantError(t, err, checkpoint.ErrNotFound)
				}
			}
			after, err := stored.Summary(t.Context())
			must(t, err)
			same(t, "the summary", before, after)
			got, err := finish(t.Context(), always(job{say: w.say}.thread(t, store, "t")), 2)
			must(t, err)
			same(t, "the final state", s.final, got)
			must(t, stored.Delete(t.Context()))
		}
	})
}

func TestPitfallGrowthPruningBoundsRecords(t *testing.T) {
	t.Parallel()
	for name, keep := range map[string]graph.Retention{
		"count": {Count: 30},
		"age":   {Age: 150 * time.Minute},
		"both":  {Count: 30, Age: 24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := checkpoint.NewMemory()
				idle, busy := quiet().thread(t, store, "idle"), quiet().thread(t, store, "busy")
				answerSome(t, idle, 4)
				for turn := range 1000 {
					_, err := busy.Invoke(t.Context(), state.Update{trail.Replace(nil)})
					wantPause(t, err)
					if time.Sleep(time.Hour); turn%10 == 0 {
						for _, thread := range []*graph.Thread{idle, busy} {
							_, err = thread.Prune(t.Context(), keep)
							must(t, err)
						}
						all := dump(t, store, "busy").Records
						total := len(all)
						own := slices.DeleteFunc(all, func(r checkpoint.Record) bool {
							return strings.HasPrefix(r.Key, record.Histories) || strings.HasPrefix(r.Key, record.Claims)
						})
						if len(own) > 70 || total > 140 { // Subgraphs' steps and answers' claims are kept too.
							t.Fatalf("turn %d: %d records are left, and %d in all", turn, len(own), total)
						}
					}
					out, err := finish(t.Context(), always(busy), 0)
					must(t, err)
					same(t, "the run's own spending", 1, spent.Get(out))
				}
				got, err := finish(t.Context(), always(idle), 2)
				must(t, err)
				same(t, "the thread that waited", cleanRun(t, 2), got)
			})
		})
	}
}

func TestPruneByAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thread := compile(t, oneNode(writes()), checkpoint.NewMemory()).Thread("t")
		for range 10 { // two checkpoints each
			_, err := thread.Invoke(t.Context(), nil)
			must(t, err)
			time.Sleep(time.Hour)
		}
		for _, c := range []struct {
			age     time.Duration
			removed int
		}{{11 * time.Hour, 0}, {210 * time.Minute, 14}, {time.Minute, 5}, {time.Minute, 0}} {
			removed, err := thread.Prune(t.Context(), graph.Retention{Age: c.age})
			must(t, err)
			same(t, c.age.String(), c.removed, removed)
		}
		_, err := thread.Prune(t.Context(), graph.Retention{})
		wantError(t, err, graph.ErrInvalid)
	})
}

func TestPruneKeepsTheJournalOfARunThatAForkWentBackTo(t *testing.T) {
	thread := quiet().thread(t, checkpoint.NewMemory(), "t")
	_, err := finish(t.Context(), always(thread), 1)
	must(t, err)
	_, err = thread.Invoke(t.Context(), nil)
	wantPause(t, err)
	must(t, thread.Fork(t.Context(), 2))
	_, err = thread.Prune(t.Context(), graph.Retention{Count: 2})
	must(t, err)
	out, err := finish(t.Context(), always(thread), 1)
	must(t, err)
	same(t, "spent on both branches", 2, spent.Get(out))
}

func TestReadingTheLatestStateWhileItIsPruned(t *testing.T) {
	for name, read := range map[string]func(context.Context, *graph.Thread) error{
		"State":  func(ctx context.Context, thread *graph.Thread) error { _, err := thread.State(ctx); return err },
		"Values": func(ctx context.Context, thread *graph.Thread) error { _, err := thread.Values(ctx, 0); return err },
	} {
		t.Run(name, func(t *testing.T) {
			store, reads := checkpoint.NewMemory(), 0
			writer := quiet().thread(t, store, "t")
			answerSome(t, writer, 0)
			must(t, read(t.Context(), quiet().thread(t, &tap{Store: store, around: func(ctx context.Context, c call) error {
				if reads++; reads == 2 { // between the head and its values
					_, err := finish(ctx, always(writer), 2)
					must(t, err)
					_, err = writer.Prune(ctx, graph.Retention{Count: 1})
					must(t, err)
				}
				return c.do()
			}}, "t")))
		})
	}
}
