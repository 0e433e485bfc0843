package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

// A diary is what the nodes of a random graph say that they did, by a line for each mark.
type diary struct {
	mu     sync.Mutex
	random *rand.Rand
	counts map[string]int
	loops  int // how many more times a node may route backwards
}

func (d *diary) note(n int, path []string, words ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.counts[fmt.Sprint(path, " ", fmt.Sprintln(words...))] += n
}

func (d *diary) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.IntN(n)
}

func (d *diary) mayLoop() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.loops--
	return d.loops >= 0
}

// A randomNode has one plain edge, and may choose another target.
type randomNode struct {
	name, plain, other string
	back               bool // other comes before it
	catches            bool // it may fail, and go to other
}

func (d *diary) body(n randomNode) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		task, _ := graph.Current(ctx)
		if strings.HasSuffix(n.name, "?") {
			if _, err := confirm.Ask(ctx, "go on?"); err != nil {
				return nil, err
			}
		}
		if n.catches && d.roll(2) == 0 {
			d.note(1, task.Path, n.name, "caught")
			d.note(1, task.Path, n.name, n.other, graph.ErrorEdge)
			return nil, errors.New("boom")
		}
		d.note(1, task.Path, n.name, "finished")
		d.note(1, task.Path, n.name, n.plain, graph.PlainEdge)
		if n.catches || d.roll(3) == 0 || n.back && !d.mayLoop() {
			return nil, nil
		}
		d.note(1, task.Path, n.name, n.other, graph.ConditionalEdge)
		sends := d.roll(3)
		if sends == 0 || n.other == graph.End || n.back {
			return state.Update{graph.Goto(n.other)}, nil
		}
		d.note(sends, task.Path, n.name, n.other, "sends")
		var update state.Update
		for i := range sends {
			update = append(update, graph.Send(n.other, score.Write(int64(i))))
		}
		return update, nil
	}
}

// build makes a chain with branches, loops, Sends, error routes, questions and subgraphs.
// Each graph's first node speaks for the subgraph around it, which has no code of its own.
func (d *diary) build(t *testing.T, depth int, begun func(path []string)) *graph.Builder {
	names := make([]string, 2+d.roll(3))
	for i := range names {
		names[i] = fmt.Sprint("n", i, []string{"", "", "", "?"}[d.roll(4)])
	}
	names = append(names, graph.End)
	b := graph.New(score).AddEdge(graph.Start, "first").AddEdge("first", names[0]).
		AddNode("first", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			task, _ := graph.Current(ctx)
			d.note(1, task.Path, graph.Start, "finished")
			d.note(1, task.Path, graph.Start, "first", graph.PlainEdge)
			d.note(1, task.Path, "first", "finished")
			d.note(1, task.Path, "first", names[0], graph.PlainEdge)
			begun(task.Path)
			return nil, nil
		})
	for i, name := range names[:len(names)-1] {
		other := d.roll(len(names))
		n := randomNode{name: name, plain: names[i+1], other: names[other], back: other <= i}
		n.catches = !n.back && n.other != graph.End && d.roll(3) == 0
		b.AddEdge(name, n.plain)
		switch {
		case depth < 2 && d.roll(4) == 0:
			b.AddSubgraph(name, compile(t, d.build(t, depth+1, func(path []string) {
				d.note(1, path[:len(path)-1], name, "finished")
				d.note(1, path[:len(path)-1], name, n.plain, graph.PlainEdge)
			}), nil))
		case n.catches:
			b.AddNode(name, d.body(n), graph.OnError(n.other, nil))
		default:
			b.AddNode(name, d.body(n), graph.Targets(n.other))
		}
	}
	return b
}

type apiMarks struct {
	Nodes []struct {
		Path  []string
		Node  string
		Tasks map[string]int
	}
	Edges []struct {
		Path         []string
		From, To     string
		Kind         graph.EdgeKind
		Taken, Sends int
	}
}

func (d *diary) copy(m apiMarks) {
	for _, n := range m.Nodes {
		for status, count := range n.Tasks {
			d.note(count, n.Path, n.Node, status)
		}
	}
	for _, e := range m.Edges {
		d.note(e.Taken, e.Path, e.From, e.To, e.Kind)
		if e.Sends > 0 {
			d.note(e.Sends, e.Path, e.From, e.To, "sends")
		}
	}
}

func TestMarksAreWhatTheNodesDid(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			store := checkpoint.NewMemory()
			d := &diary{random: rand.New(rand.NewPCG(seed, 1)), counts: map[string]int{}, loops: 4}
			g := compile(t, d.build(t, 0, func([]string) {}), store, graph.WithConcurrency(1), graph.WithStepLimit(1000))
			c := newClient(t, store, inspect.WithGraphs(g))
			type trail struct {
				Checkpoint, Since int64
				Settled, Open     apiMarks
			}

			// At each pause, a page that follows the run reads only what is new.
			followed, since := &diary{counts: map[string]int{}}, int64(0)
			_, err := g.Thread("t").Invoke(t.Context(), nil)
			for {
				more := get[trail](c, fmt.Sprint("trail?thread=t&since=", since))
				equal(t, "since", more.Since, since)
				followed.copy(more.Settled)
				since = more.Checkpoint
				paused, ok := errors.AsType[*graph.Paused](err)
				if !ok {
					break
				}
				now := &diary{counts: maps.Clone(followed.counts)}
				now.copy(more.Open)
				samePlainNodes(t, now, d)
				_, err = g.Thread("t").Resume(t.Context(), confirm.Answer(paused.Interrupts[0].ID, true))
			}
			expect.NoError(t, err)
			whole := &diary{counts: map[string]int{}}
			whole.copy(get[trail](c, "trail?thread=t").Settled)
			equal(t, "marks", whole.counts, d.counts)
			equal(t, "marks read bit by bit", followed.counts, d.counts)
		})
	}
}

// samePlainNodes compares the marks of a run that is under way. Those of subgraphs are
// left out, since the diary has them from when a subgraph begins.
func samePlainNodes(t *testing.T, got, want *diary) {
	t.Helper()
	subgraphs := map[string]bool{}
	for line := range want.counts {
		path, _, _ := strings.Cut(line, "]")
		if at := strings.LastIndexAny(path, "[ "); at+1 < len(path) {
			subgraphs[strings.TrimSpace(path[:at+1])+"] "+path[at+1:]] = true
		}
	}
	ended := func(d *diary) map[string]int {
		counts := maps.Clone(d.counts)
		maps.DeleteFunc(counts, func(line string, _ int) bool {
			path, rest, _ := strings.Cut(line, "] ")
			words := strings.Fields(rest)
			unended := len(words) == 2 && words[1] != "finished" && words[1] != "caught"
			return unended || subgraphs[path+"] "+words[0]]
		})
		return counts
	}
	equal(t, "marks at a pause", ended(got), ended(want))
}
