package durability

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

var newFixtures = flag.String("write-fixtures", "", "the name of a new folder in testdata for TestFixtures to write")

const (
	fixtureDatabase = "threads.sqlite"
	fixtureDump     = "threads.json"
)

// A fixture is a thread as a release stored it, and what that release made of it.
type fixture struct {
	ID, Graph string
	Status    checkpoint.Status
	Records   []struct{ Key, Value []byte }
	Reading   reading
	Final     json.RawMessage // the state after a resume
}

// A reading is what can be learnt of a thread with no graph.
type reading struct {
	History     []graph.Checkpoint
	Values      map[int64]map[string]json.RawMessage
	Interrupts  []graph.Interrupt
	Breakpoints []graph.Breakpoint
	Tasks       []string
	Error       string
	Replies     []graph.Reply
	Journal     []string
}

func read(t *testing.T, stored *graph.StoredThread) reading {
	s, err := stored.Summary(t.Context())
	must(t, err)
	r := reading{History: history(t, stored), Values: map[int64]map[string]json.RawMessage{},
		Interrupts: s.Interrupts, Breakpoints: s.Breakpoints, Error: s.Error, Journal: journal(t, stored, 0)}
	for _, task := range s.Tasks {
		r.Tasks = append(r.Tasks, fmt.Sprint(task.Path, " ", task.Node, " ", task.Status))
	}
	for _, c := range r.History {
		r.Values[c.ID], err = stored.Values(t.Context(), c.ID)
		must(t, err)
	}
	r.Replies, err = stored.Replies(t.Context())
	must(t, err)
	return r
}

// plain returns v as JSON sees it, so that spacing and the order of members do not count.
func plain(t *testing.T, v any) (out any) {
	data, err := json.Marshal(v)
	must(t, err)
	must(t, json.Unmarshal(data, &out))
	return out
}

func (f *fixture) image() image {
	im := image{ID: f.ID, Graph: f.Graph, Status: f.Status}
	for _, r := range f.Records {
		im.Records = append(im.Records, checkpoint.Record{Key: string(r.Key), Value: r.Value})
	}
	return im
}

// unlimited clears the step limit that the failed thread has stored.
var unlimited = graph.WithSafeguard(graph.StepLimitKey, nil)

func (f *fixture) check(t *testing.T, store checkpoint.Store) {
	same(t, f.ID+": records", f.image(), dump(t, store, f.ID))
	got := read(t, graph.Stored(store, f.ID))
	for i := 0; f.Records[0].Value[0] == 1 && i < len(got.History); i++ {
		got.History[i].Sends = nil // Format 1 stored them, but its release did not show them.
	}
	same(t, f.ID+": reading", plain(t, f.Reading), plain(t, got))
	w := newWitness(t)
	w.inspect(f.image())
	thread := job{say: w.say}.thread(t, store, f.ID)
	if f.ID == "forked" { // it does again what the old branch did
		thread = quiet().thread(t, store, f.ID)
	}
	thread = thread.With(unlimited)
	var answers []graph.Answer
	for _, in := range f.Reading.Interrupts {
		answers = append(answers, answerTo(in))
	}
	if _, err := thread.Resume(t.Context(), answers...); err != nil {
		for _, in := range wantPause(t, err) {
			if slices.ContainsFunc(f.Reading.Interrupts, func(old graph.Interrupt) bool { return string(old.Prompt) == string(in.Prompt) }) {
				t.Errorf("%s: the answer to %s did not reach it", f.ID, in.Prompt)
			}
		}
	}
	out, err := finish(t.Context(), always(thread), 2)
	must(t, err)
	same(t, f.ID+": final state", plain(t, f.Final), plain(t, out))
}

func TestFixtures(t *testing.T) {
	if *newFixtures != "" {
		writeFixtures(t, filepath.Join("testdata", *newFixtures))
	}
	dirs, err := filepath.Glob(filepath.Join("testdata", "v*"))
	if must(t, err); !slices.Contains(dirs, filepath.Join("testdata", fmt.Sprint("v", record.Version))) {
		t.Fatalf("there are no fixtures of format version %d; see docs/format.md", record.Version)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var fixtures []fixture
			data, err := os.ReadFile(filepath.Join(dir, fixtureDump))
			must(t, err)
			must(t, json.Unmarshal(data, &fixtures))
			same(t, "threads", len(fixtureThreads), len(fixtures))
			onStores(t, func(t *testing.T, store checkpoint.Store) {
				for _, f := range fixtures {
					f.check(t, f.image().load(t, store))
				}
			})
			t.Run("file", func(t *testing.T) {
				copied := t.TempDir()
				must(t, os.CopyFS(copied, os.DirFS(dir)))
				store := open(t, filepath.Join(copied, fixtureDatabase))
				for _, f := range fixtures {
					f.check(t, store)
				}
			})
		})
	}
}

// Between them, these leave every kind of record, checkpoint and edit.
var fixtureThreads = map[string]func(*testing.T, *graph.Thread){
	"pruned": func(t *testing.T, thread *graph.Thread) {
		answerSome(t, thread, 3)
		_, err := thread.Prune(t.Context(), graph.Retention{Count: 3})
		must(t, err)
	},
	"half answered": func(t *testing.T, thread *graph.Thread) {
		answer := answerTo(answerSome(t, thread, 1)[1])
		answer.By = "reviewer"
		must(t, thread.Answer(t.Context(), answer))
	},
	"failed": func(t *testing.T, thread *graph.Thread) {
		_, err := thread.With(graph.WithStepLimit(2)).Invoke(t.Context(), state.Update{rounds.Write(2)})
		wantError(t, err, graph.ErrStepLimit)
	},
	"done": func(t *testing.T, thread *graph.Thread) {
		_, err := finish(t.Context(), always(thread), 2)
		must(t, err)
	},
	"forked": func(t *testing.T, thread *graph.Thread) {
		answerSome(t, thread, 3)
		must(t, thread.Fork(t.Context(), 4))
		must(t, thread.Edit(t.Context(), state.Update{total.Replace(5)}))
		must(t, thread.Update(t.Context(), "audit", nil))
		must(t, thread.Update(t.Context(), "gather", state.Update{total.Write(1)}))
		_, err := thread.With(graph.WithPauseBefore("close")).Resume(t.Context())
		wantPause(t, err)
	},
}

func writeFixtures(t *testing.T, dir string) {
	must(t, os.MkdirAll(filepath.Dir(dir), 0o777))
	must(t, os.Mkdir(dir, 0o777)) // fixtures are never written over
	store, err := openPlace(t.Context(), filepath.Join(dir, fixtureDatabase))
	must(t, err)
	var fixtures []fixture
	seen := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(fixtureThreads)) {
		fixtureThreads[id](t, quiet().thread(t, store, id))
		im := dump(t, store, id)
		f := fixture{ID: id, Graph: im.Graph, Status: im.Status, Reading: read(t, graph.Stored(store, id))}
		for _, r := range im.Records {
			f.Records = append(f.Records, struct{ Key, Value []byte }{[]byte(r.Key), r.Value})
		}
		for _, c := range f.Reading.History {
			seen[c.Kind] = true
			for _, change := range c.Changes {
				seen[change.Op] = true
			}
		}
		out, err := finish(t.Context(), always(quiet().thread(t, im.load(t, checkpoint.NewMemory()), id).With(unlimited)), 2)
		if must(t, err); id != "forked" {
			same(t, id, cleanRun(t, 2), out)
		}
		f.Final, err = json.Marshal(out)
		must(t, err)
		fixtures = append(fixtures, f)
	}
	must(t, store.Close())
	must(t, os.Chmod(filepath.Join(dir, fixtureDatabase), 0o644))
	same(t, "checkpoints and edits", []string{"append", "delete", "edit", "fork", "input", "put", "set", "splice", "step", "update"}, slices.Sorted(maps.Keys(seen)))
	data, err := json.Marshal(fixtures)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, fixtureDump), append(data, '\n'), 0o666))
}
