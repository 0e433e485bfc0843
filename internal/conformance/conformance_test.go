package conformance

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/state"
)

// On the memory store one graph plays a whole script, as one process would.
func TestMemory(t *testing.T) { playAll(t, checkpoint.NewMemory(), false) }

func TestRunningAhead(t *testing.T) { playAll(t, checkpoint.NewMemory(), true, graph.WithRunAhead()) }

// On the databases each operation gets a new graph, as a new process would.
func TestSQLite(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "cases.db"), sqlite.WithoutFsync())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	playAll(t, store, true)
}

func TestPostgres(t *testing.T) {
	store, err := postgres.Open(t.Context(), pgtest.New(t).DSN(t))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	playAll(t, store, true)
}

func TestCorpusIsWhole(t *testing.T) {
	if os.Getenv("CONFORMANCE_CASES") != "" {
		t.Setenv("CONFORMANCE_CASES", "")
	}
	if got := len(loadCases(t)); got != 513+59 {
		t.Errorf("the corpora have %d cases, want 513 and 59", got)
	}
}

func playAll(t *testing.T, store checkpoint.Store, rebuild bool, options ...graph.Option) {
	for i, c := range loadCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			w := &world{eachArrival: c.Family != "fan-in", calls: map[*nodeSpec]int{}}
			var g *graph.Graph
			for n, op := range c.Script {
				if g == nil || rebuild {
					var err error
					if g, err = w.build(&c.Graph, nil, graph.WithOptions(options...), graph.WithCheckpointer(store), graph.WithStepLimit(cmp.Or(c.StepLimit, 100))); err != nil {
						t.Fatal(err)
					}
				}
				got := play(t, g, g.Thread(fmt.Sprint("case ", i)), op)
				if diff := gocmp.Diff(op.Expect, got.only(op.Expect), cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("operation %d, %s (-want +got):\n%s", n, op.Op, diff)
				}
			}
		})
	}
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func play(t *testing.T, g *graph.Graph, thread *graph.Thread, op operation) (got observation) {
	ctx := t.Context()
	if op.Checkpoint != nil {
		var history []int64
		for c, err := range thread.History(ctx, 0) {
			history = append(history, must(c, err)(t).ID)
		}
		must(0, thread.Fork(ctx, history[len(history)-1-*op.Checkpoint]))(t)
	}
	switch op.Op {
	case "update":
		must(0, thread.Update(ctx, nodeName(op.As), must(g.ParseUpdate(op.Values))(t)))(t)
	case "invoke":
		got = watch(t, thread.Stream(ctx, must(g.ParseUpdate(op.Input))(t)))
	default:
		var answers []graph.Answer
		for _, in := range must(thread.Summary(ctx))(t).Interrupts {
			if answer, ok := op.Answers[must(question.Prompt(in))(t)]; ok || op.Op == "resume" {
				answers = append(answers, question.Answer(in.ID, cmp.Or(answer, op.Answer)))
			}
		}
		got = watch(t, thread.StreamResume(ctx, answers...))
	}
	now := must(thread.State(ctx))(t)
	if stored := plain(t, now.Values); got.Values != nil && !reflect.DeepEqual(got.Values, stored) {
		t.Errorf("the run returned %v, but its thread holds %v", got.Values, stored)
	}
	got.Values, got.Committed, got.Next = plain(t, now.Values), plain(t, now.Committed), new(slices.Sorted(slices.Values(now.Next)))
	var prompts []string
	for _, in := range now.Interrupts {
		prompts = append(prompts, must(question.Prompt(in))(t))
	}
	got.Interrupts = new(slices.Sorted(slices.Values(prompts)))
	return got
}

func watch(t *testing.T, events iter.Seq2[graph.Event, error]) (got observation) {
	var steps [][]string
	var inner []string
	for e, err := range events {
		switch {
		case e.Kind == graph.StepStart && len(e.Path) == 0:
			steps = append(steps, nil)
		case e.Finished && len(e.Path) == 0:
			steps[len(steps)-1] = append(steps[len(steps)-1], e.Node)
		case e.Finished:
			inner = append(inner, strings.Join(e.Path, "/")+"/"+e.Node)
		case e.Kind == graph.RunEnd:
			got.Outcome, got.Error = classify(t, err)
			got.Values = plain(t, e.Values)
		}
	}
	for _, step := range steps {
		slices.Sort(step)
	}
	slices.Sort(inner)
	got.Steps, got.Inner = new(slices.DeleteFunc(steps, func(step []string) bool { return step == nil })), &inner
	return got
}

func classify(t *testing.T, err error) (outcome, kind *string) {
	if err == nil {
		return new("done"), nil
	}
	if _, ok := errors.AsType[*graph.Paused](err); ok {
		return new("interrupted"), nil
	}
	for name, sentinel := range map[string]error{"concurrent_write": graph.ErrConflict, "step_limit": graph.ErrStepLimit, "node_failure": errScripted} {
		if errors.Is(err, sentinel) {
			return new("error"), &name
		}
	}
	t.Fatal(err)
	return nil, nil
}

// plain returns s as the corpus writes it, with no nil lists or maps.
func plain(t *testing.T, s state.Snapshot) (values map[string]any) {
	must(0, json.Unmarshal(must(json.Marshal(s))(t), &values))(t)
	delete(values, sendArg.Name())
	for name, v := range s.All() {
		if list, ok := v.([]string); ok && list == nil {
			values[name] = []any{}
		} else if m, ok := v.(map[string]string); ok && m == nil {
			values[name] = map[string]any{}
		}
	}
	return values
}

// only drops the fields that want leaves unspecified.
func (o observation) only(want observation) observation {
	got, specified := reflect.ValueOf(&o).Elem(), reflect.ValueOf(want)
	for i := range got.NumField() {
		if specified.Field(i).IsNil() {
			got.Field(i).SetZero()
		}
	}
	return o
}
