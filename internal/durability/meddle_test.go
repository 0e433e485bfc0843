package durability

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/salt"
	"github.com/superstep/superstep/state"
)

// A meddler makes the same random changes, at every depth, to two threads of one graph.
// The first stays cached, and the second is loaded for each call.
type meddler struct {
	t       *testing.T
	random  *rand.Rand
	threads [2]func() *graph.Thread
	done    []string
	inners  []string          // every history that has been seen, starting with the thread's own
	states  map[string]string // by history and checkpoint: the values when they were first read
}

func TestRandomChangesInsideRandomGraphs(t *testing.T) {
	t.Parallel()
	for seed, tried := uint64(0), 0; tried < *graphs; seed++ {
		build := func(store checkpoint.Store) *graph.Graph {
			g, err := randomGraph(rand.New(rand.NewPCG(seed, 1)), 0, seed%2 == 0)
			must(t, err)
			return g.With(graph.WithCheckpointer(store), graph.WithSetting(salt.Fixed{}), graph.WithConcurrency(1))
		}
		cached, store := build(checkpoint.NewMemory()).Thread("t"), checkpoint.NewMemory()
		if !slices.ContainsFunc(build(nil).Topology().Nodes, func(n graph.TopologyNode) bool { return n.Subgraph != nil }) {
			continue
		}
		tried++
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &meddler{t: t, random: rand.New(rand.NewPCG(seed, 2)), inners: []string{""}, states: map[string]string{}}
			m.threads = [2]func() *graph.Thread{always(cached), func() *graph.Thread { return build(store).Thread("t") }}
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(m.done, "\n"))
				}
			}()
			for range 25 {
				if !m.apply(m.choose()) {
					return
				}
				m.checkHistories()
			}
		})
	}
}

func inside(thread *graph.Thread, history string) *graph.Thread {
	if history == "" {
		return thread
	}
	return thread.In(history)
}

func (m *meddler) choose() (name string, change func(*graph.Thread) error) {
	ctx := m.t.Context()
	s, err := m.threads[0]().Summary(ctx)
	if err != nil || s.Status == checkpoint.Done && m.random.IntN(2) == 0 {
		return "invoke", func(th *graph.Thread) error {
			_, err := th.Invoke(ctx, state.Update{trail.Replace([]string{"in"})})
			return err
		}
	}
	var task graph.TaskSummary
	if len(s.Tasks) > 0 {
		task = s.Tasks[m.random.IntN(len(s.Tasks))]
	}
	update := state.Update{trail.Write([]string{fmt.Sprint("change ", len(m.done), strings.Repeat(".", 40<<10*m.random.IntN(2)))})}
	switch m.random.IntN(10) {
	case 0, 1:
		return fmt.Sprint("edit in ", task.Path), func(th *graph.Thread) error { return inside(th, task.In).Edit(ctx, update) }
	case 2:
		return fmt.Sprint("update ", task.Path, task.Node), func(th *graph.Thread) error {
			return inside(th, task.In).Update(ctx, task.ID, update, graph.By("ann"))
		}
	case 3:
		history, id := m.inners[m.random.IntN(len(m.inners))], 1+m.random.Int64N(4)
		return fmt.Sprint("fork ", history, " ", id), func(th *graph.Thread) error { return inside(th, history).Fork(ctx, id) }
	case 4:
		keep := graph.Retention{Count: 1 + m.random.IntN(4)}
		return fmt.Sprint("prune to ", keep.Count), func(th *graph.Thread) error {
			_, err := th.Prune(ctx, keep)
			return err
		}
	}
	var answers []graph.Answer
	if len(s.Interrupts) > 0 {
		answers = append(answers, answerTo(s.Interrupts[m.random.IntN(len(s.Interrupts))]))
	}
	return "resume", func(th *graph.Thread) error {
		_, err := th.Resume(ctx, answers...)
		return err
	}
}

// apply makes a change to both threads. It reports false once a run has failed, since
// timing then decides which of the other tasks have finished.
func (m *meddler) apply(name string, change func(*graph.Thread) error) bool {
	errs := [2]error{change(m.threads[0]()), change(m.threads[1]())}
	m.done = append(m.done, fmt.Sprintf("%s: %.200v", name, errs[0]))
	for _, err := range errs {
		if code := graph.OutcomeOf(err).Code; !slices.Contains([]string{"", "invalid", "unknown_node", "not_found", "conflict", "incomplete_join", "step_limit"}, code) {
			m.t.Fatal(err)
		}
	}
	same(m.t, "outcome", graph.OutcomeOf(errs[0]), graph.OutcomeOf(errs[1]))
	var states [2]graph.State
	for i, thread := range m.threads {
		var err error
		states[i], err = thread().State(m.t.Context())
		must(m.t, err)
	}
	if states[0].Status == checkpoint.Failed {
		return false
	}
	same(m.t, "values", states[0].Values, states[1].Values)
	same(m.t, "tasks", states[0].Tasks, states[1].Tasks)
	for _, task := range states[0].Tasks {
		m.note(task.Inner)
	}
	return true
}

func (m *meddler) note(inners []graph.Inner) {
	for _, inner := range inners {
		if !slices.Contains(m.inners, inner.ID) {
			m.inners = append(m.inners, inner.ID)
		}
	}
}

// checkHistories checks that a checkpoint's values never change, and that a graph's state
// is that of its latest checkpoint.
func (m *meddler) checkHistories() {
	ctx := m.t.Context()
	for _, name := range m.inners[max(0, len(m.inners)-8):] {
		thread := inside(m.threads[1](), name)
		for c, err := range thread.History(ctx, 0) {
			values, readable := m.valuesAt(ctx, thread, c.ID, err)
			if !readable {
				break
			}
			key := fmt.Sprint(name, " ", c.ID)
			if first, seen := m.states[key]; seen {
				same(m.t, "values at "+key, first, values)
			}
			m.states[key] = values
		}
		s, err := thread.State(ctx)
		if errors.Is(err, graph.ErrInvalid) { // It is in a called graph.
			continue
		}
		if latest, readable := m.valuesAt(ctx, thread, 0, err); readable {
			text, err := json.Marshal(trail.Get(s.Committed))
			must(m.t, err)
			same(m.t, "the state of "+name, latest, strings.ReplaceAll(string(text), "....", ""))
		}
	}
}

// valuesAt returns the JSON of the trail, unless that has been pruned.
func (m *meddler) valuesAt(ctx context.Context, thread *graph.Thread, id int64, err error) (_ string, readable bool) {
	var values map[string]json.RawMessage
	if err == nil {
		values, err = thread.Values(ctx, id)
	}
	if errors.Is(err, checkpoint.ErrNotFound) {
		return "", false
	}
	must(m.t, err)
	return strings.ReplaceAll(string(values["trail"]), "....", ""), true
}
