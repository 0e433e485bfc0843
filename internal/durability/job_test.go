package durability

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	trail  = state.Reduced("trail", reducer.Append[string]())
	total  = state.Reduced("total", reducer.Sum[int]())
	round  = state.Value[int]("round")
	rounds = state.Value[int]("rounds")
	item   = state.Value[int]("item")
	spent  = state.Value[int]("spent")
	draft  = state.Value[string]("draft")
	board  = state.Value[map[string]int]("board")
	queue  = state.Value[[]int]("queue")

	rate = hitl.NewQuestion[int, int]("rate")
)

// A job is a graph with every kind of work. The fixtures were stored by it, so it
// may change only in ways that a stored thread can resume.
//
// Each task and each Once puts a mark of its own in its result. So a search of the
// store's bytes tells what is recorded, without asking the engine.
type job struct {
	// say hears "run" when a piece of work begins, and "ack" once the engine has
	// said that its result is stored.
	say func(verb, mark string)

	// calls has nodes call the graphs that are otherwise subgraphs, to the same end.
	calls bool
}

func (j job) nest(b *graph.Builder, name string, inner *graph.Graph) *graph.Builder {
	if !j.calls {
		return b.AddSubgraph(name, inner)
	}
	return b.AddNode(name, func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		out, err := inner.Invoke(ctx, state.Update{round.Write(round.Get(s))})
		return state.Update{trail.Write(trail.Get(out)), total.Write(total.Get(out))}, err
	})
}

var markPattern = regexp.MustCompile(`#[a-z]+\.\d+\.\d+#`)

func markOf(name string, s state.Snapshot) string {
	return fmt.Sprintf("#%s.%d.%d#", name, round.Get(s), item.Get(s))
}

func (j job) add(b *graph.Builder, name string, body graph.NodeFunc) {
	b.AddNode(name, func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		j.say("run", markOf(name, s))
		update, err := body(ctx, s)
		return append(state.Update{trail.Write([]string{markOf(name, s)})}, update...), err
	})
}

func (j job) check(ctx context.Context, s state.Snapshot) (state.Update, error) {
	ticket, err := graph.Once(ctx, "ticket", func(context.Context) (string, error) {
		j.say("run", markOf("ticket", s))
		return markOf("ticket", s), nil
	})
	if err != nil {
		return nil, err
	}
	j.say("ack", ticket)
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		charged, ledger := graph.TaskEntry[bool]("job/charged"), graph.RunEntry[int]("job/spent")
		if done, _ := charged.Get(tx); !done {
			n, _ := ledger.Get(tx)
			ledger.Put(tx, n+1)
			charged.Put(tx, true)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	n, err := rate.Ask(ctx, round.Get(s))
	return state.Update{total.Write(n), trail.Write([]string{ticket, draft.Get(s)})}, err
}

func stamp(ctx context.Context, s state.Snapshot) (state.Update, error) {
	first, err1 := rate.Ask(ctx, 100+round.Get(s))
	second, err2 := rate.Ask(ctx, 200+round.Get(s))
	return state.Update{total.Write(first - second)}, errors.Join(err1, err2)
}

func finishRound(ctx context.Context, s state.Snapshot) (state.Update, error) {
	r, n := round.Get(s)+1, 0
	err := graph.Journal(ctx, func(tx *graph.Tx) error { n, _ = graph.RunEntry[int]("job/spent").Get(tx); return nil })
	names := map[string]int{fmt.Sprint("round ", r): r}
	for i := range 8 {
		names[strings.Repeat("k", i+1)] = i
	}
	return state.Update{round.Write(r), spent.Write(n), board.Write(names), queue.Write([]int{1, 2, 3, 4, -r, 6, 7, 8, 9})}, err
}

// build returns a graph as a new process would have it. While "check" waits, a
// fan-in is held, a join is half full, and Sends have finished beside it.
func (j job) build(store checkpoint.Store, options ...graph.Option) (*graph.Graph, error) {
	b := graph.New(trail, total, round, item)
	j.add(b, "ink", writes())
	j.add(b, "stamp", stamp)
	sign, err := chain(b, "ink", "stamp").Compile()
	if err != nil {
		return nil, err
	}
	b = graph.New(trail, total, round, item, draft)
	j.add(b, "write", writes(draft.Write("première 草稿")))
	j.add(b, "check", j.check)
	j.add(b, "lint", writes())
	review, err := chain(j.nest(b, "sign", sign), "write", "check", "sign").AddEdge("write", "lint").AddEdge("lint", "sign").Compile()
	if err != nil {
		return nil, err
	}
	b = graph.New(trail, total, round, rounds, item, spent, board, queue)
	for _, name := range []string{"plan", "fast", "split", "gather", "audit"} {
		j.add(b, name, writes())
	}
	j.add(b, "square", func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{total.Write(item.Get(s) * item.Get(s))}, nil
	})
	j.add(b, "close", finishRound)
	return j.nest(b, "review", review).
		AddEdge(graph.Start, "plan").AddEdge("plan", "fast").AddEdge("plan", "split").
		AddFanOut("split", func(state.Snapshot) []graph.Route {
			return []graph.Route{graph.Goto("review"), graph.Send("square", item.Write(2)), graph.Send("square", item.Write(3))}
		}, "review", "square").
		AddEdge("fast", "gather").AddEdge("square", "gather").AddJoin([]string{"fast", "review"}, "audit").
		AddEdge("gather", "close").AddEdge("audit", "close").
		AddConditionalEdges("close", func(s state.Snapshot) string {
			if round.Get(s) < rounds.Get(s) {
				return "plan"
			}
			return graph.End
		}, "plan", graph.End).
		Compile(graph.WithCheckpointer(store), graph.WithName("job"), graph.WithOptions(options...))
}

func (j job) thread(t testing.TB, store checkpoint.Store, id string, options ...graph.Option) *graph.Thread {
	t.Helper()
	g, err := j.build(store, options...)
	must(t, err)
	return g.Thread(id)
}

// watch reports the results that events call stored.
func (j job) watch() graph.Option {
	return graph.WithObserver(func(_ context.Context, e graph.Event) {
		if marks, _ := trail.Written(e.Update); e.Finished && len(marks) > 0 {
			j.say("ack", marks[0])
		}
	})
}

// approve answers each question as it is asked, which is while the thread is busy. It
// tells heard how that went.
func approve(thread *graph.StoredThread, heard func(id string, err error)) graph.Option {
	return graph.WithObserver(func(ctx context.Context, e graph.Event) {
		for i := 0; e.Kind == graph.TaskPause && i < len(e.Interrupts); i++ {
			answer := answerTo(e.Interrupts[i])
			answer.By = "inbox"
			heard(answer.ID, thread.Answer(ctx, answer))
		}
	})
}

// wantFromInbox checks that each of those interrupts was settled by approve's answer.
func wantFromInbox(t testing.TB, thread *graph.StoredThread, ids []string) {
	t.Helper()
	replies, err := thread.Replies(context.Background())
	must(t, err)
	by := map[string]string{}
	for _, r := range replies {
		by[r.ID] += r.By
	}
	for _, id := range ids {
		same(t, "who answered "+id, "inbox", by[id])
	}
}

func quiet() job { return job{say: func(string, string) {}} }

func answerTo(in graph.Interrupt) graph.Answer {
	n, _ := rate.Prompt(in) // another question's answer would be refused
	return rate.Answer(in.ID, 1000*(n+1))
}

// finish takes a job from wherever it stands to its end, one answer at a time.
func finish(ctx context.Context, thread func() *graph.Thread, n int) (state.Snapshot, error) {
	out, err := thread().Resume(ctx)
	if errors.Is(err, checkpoint.ErrNotFound) {
		out, err = thread().Invoke(ctx, state.Update{rounds.Write(n)})
	}
	for range 1000 {
		paused, ok := errors.AsType[*graph.Paused](err)
		if !ok {
			break
		}
		var answers []graph.Answer
		if len(paused.Interrupts) > 0 {
			answers = append(answers, answerTo(paused.Interrupts[0]))
		}
		out, err = thread().Resume(ctx, answers...)
	}
	return out, err
}

func always(t *graph.Thread) func() *graph.Thread { return func() *graph.Thread { return t } }

// cleanRun returns the state that n rounds end in.
func cleanRun(t testing.TB, n int) state.Snapshot {
	t.Helper()
	out, err := finish(context.Background(), always(quiet().thread(t, checkpoint.NewMemory(), "clean")), n)
	must(t, err)
	// Each round adds two squares and three answers, and leaves 15 entries.
	same(t, "a clean run", []int{n*(13-100_000) + 1000*n*(n+1)/2, n, 15 * n}, []int{total.Get(out), spent.Get(out), len(trail.Get(out))})
	return out
}

// A witness follows one thread's work across crashes.
type witness struct {
	t      testing.TB
	mu     sync.Mutex
	stored map[string]bool
}

func newWitness(t testing.TB) *witness { return &witness{t: t, stored: map[string]bool{}} }

func (w *witness) say(verb, mark string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if verb == "ack" {
		w.stored[mark] = true
	} else if w.stored[mark] {
		w.t.Errorf("%s ran again, although it was recorded", mark)
	}
}

// inspect checks that nothing acknowledged is lost, and learns what else is stored.
func (w *witness) inspect(im image) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	found := map[string]bool{}
	for _, r := range im.Records {
		for _, mark := range markPattern.FindAll(r.Value, -1) {
			found[string(mark)] = true
		}
	}
	for mark := range w.stored {
		if !found[mark] {
			w.t.Errorf("%s was acknowledged, but is not in the store", mark)
		}
	}
	w.stored = found
}
