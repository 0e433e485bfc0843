package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

var newFixture = flag.String("write-fixture", "", "the name of a new folder in testdata for TestFixtures to write")

// A fixture is a paused run as a release stored it, and what that release made of it.
type fixture struct {
	Records       []storedRecord
	Before, After reading
}

type storedRecord struct{ Key, Value []byte }

// A reading is what can be learnt of the run with no graph.
type reading struct {
	Pending []hitl.Call
	Calls   []hitl.Result[json.RawMessage]
	Audit   []hitl.Decision
	Usage   budget.Usage
	Chat    []agent.Message
}

func read(t *testing.T, thread *graph.Thread) (r reading) {
	s, err := thread.State(t.Context())
	expect.NoError(t, err)
	for _, request := range hitl.Requests(s.Interrupts) {
		r.Pending = append(r.Pending, request.Call)
	}
	r.Chat = chat.Get(s.Values)
	r.Calls, err = hitl.Results(t.Context(), &thread.StoredThread, 0)
	expect.NoError(t, err)
	r.Usage, err = budget.Stored(t.Context(), &thread.StoredThread, 0)
	expect.NoError(t, err)
	audit, err := hitl.Audit(t.Context(), &thread.StoredThread)
	expect.NoError(t, err)
	for _, e := range audit {
		r.Audit = append(r.Audit, e.Decision)
	}
	return r
}

// An office is the program that the fixtures were written by. Its run leaves a call
// in each state that can outlast a pause, and every kind of record.
type office struct {
	desk
	model, helper *agenttest.Model
	thread        *graph.Thread
}

func newOffice(t *testing.T, store checkpoint.Store, wire error) *office {
	first := asks("search a", "search a", "send b", "send c", "ghost d")
	first.Message.Opaque = []agent.Opaque{{Provider: "p", Data: "signed"}}
	o := &office{
		model: agenttest.Script(agenttest.Text("Hello."), first, agenttest.Text(""),
			asks("search a", "send e", "send e", "wire f", "delegate g"), agenttest.Text("Done.")),
		helper: agenttest.Script(asks("send h"), agenttest.Text("Helped.")),
	}
	price := &agent.Price{Input: 3_000_000, Output: 15_000_000}
	send := o.tool("send").Deduped(hitl.SameArgs).Priced(func(hitl.Call) budget.Amounts { return budget.Amounts{budget.Cost: 100} })
	a := agent.Agent{Model: o.model, Price: price, MaxTokens: 500, Concurrency: 1,
		Check: func(answer string) error { return map[string]error{"": errors.New("it is empty")}[answer] },
		Tools: tools(send, o.tool("search").Unattended().Deduped(agent.SameField("query")),
			agent.NewTool("wire", "", func(context.Context, query) (string, error) { return "wired", wire }).Unattended(),
			agent.NewTool("delegate", "", func(ctx context.Context, q query) (string, error) {
				result, err := agent.Agent{Model: o.helper, Price: price, Tools: tools(send)}.Run(ctx, "help", state.Snapshot{}, prompt(q.Query))
				return result.Text, err
			}).Unattended())}
	node := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if _, err := budget.Reserve(ctx, "seat", budget.Amounts{"seats": 1}); err != nil {
			return nil, err
		}
		return a.Node(chat)(ctx, s)
	}
	o.thread = compile(t, lone(node, budget.Caps(budget.Amounts{budget.Calls: 10})), graph.WithCheckpointer(store),
		budget.WithCaps(budget.Amounts{budget.Tokens: 50_000, "seats": 1})).Thread("t")
	return o
}

func (f *fixture) open(t *testing.T) *office {
	return newOffice(t, storeOf(t, f.Records, checkpoint.Paused), nil)
}

// storeOf returns a store whose thread "t" has the records.
func storeOf(t *testing.T, records []storedRecord, status checkpoint.Status) checkpoint.Store {
	store, lease := checkpoint.NewMemory(), checkpoint.Lease{Thread: "t", Owner: "fixture", TTL: time.Minute}
	batch := checkpoint.Batch{Status: status, Release: true}
	for _, r := range records {
		batch.Ops = append(batch.Ops, checkpoint.Op{Key: string(r.Key), Value: r.Value})
	}
	_, err := store.Acquire(t.Context(), lease, true)
	expect.NoError(t, errors.Join(err, store.Commit(t.Context(), lease, batch)))
	return store
}

// finish accepts what is pending. Nothing that the fixture records may be done again.
func (o *office) finish(t *testing.T) {
	s, err := o.thread.Summary(t.Context())
	expect.NoError(t, err)
	var answers []graph.Answer
	for _, r := range hitl.Requests(s.Interrupts) {
		answers = append(answers, r.Accept("bo", ""))
	}
	out, err := o.thread.Resume(t.Context(), answers...)
	expect.NoError(t, err)
	o.ran(t, "send e", "send h")
	equal(t, "answers, and calls of each model", []int{3, 1, 1}, []int{len(answers), len(o.model.Requests()), len(o.helper.Requests())})
	holds(t, told(chat.Get(out)), "found a", "found a", "found B", "rejected by ann: no", "no tool", "found a", "found e", "found e", "wired", "Helped.")
}

func TestFixtures(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", *newFixture))
	}
	files, err := filepath.Glob(filepath.Join("testdata", "v*", "paused.json"))
	if expect.NoError(t, err); len(files) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, file := range files {
		var f fixture
		data, err := os.ReadFile(file)
		expect.NoError(t, errors.Join(err, json.Unmarshal(data, &f)))
		o := f.open(t)
		equal(t, file+", as stored", f.Before, read(t, o.thread))
		o.finish(t)
		// The first release stored an objection as the user's message, and gave no
		// message an author, a time or a stamp.
		for i, m := range f.After.Chat {
			if strings.HasPrefix(m.Text, "That reply cannot be used") {
				f.After.Chat[i].Role = agent.RoleSystem
			}
		}
		same(t, file+", once resumed", f.After, read(t, o.thread))
	}
}

func writeFixture(t *testing.T, dir string) {
	store := checkpoint.NewMemory()
	thread := newOffice(t, store, hitl.ErrUnknownOutcome).thread
	_, err := thread.Invoke(t.Context(), says("Hi."))
	expect.NoError(t, err)
	_, err = thread.Invoke(t.Context(), says("Get to work."))
	r := waiting(t, err, 2)
	_, err = thread.Resume(t.Context(), r[0].Edit([]byte(`{"query":"B"}`), "ann", "a typo"), r[1].Reject("ann", "no"))
	waiting(t, err, 3)

	f := fixture{Before: read(t, thread)}
	_, found, err := store.Read(t.Context(), "t", checkpoint.Range{From: "\x00", To: "\xff"})
	expect.NoError(t, err)
	for _, r := range found[0] {
		f.Records = append(f.Records, storedRecord{[]byte(r.Key), r.Value})
	}
	o := f.open(t)
	o.finish(t)
	f.After = read(t, o.thread)
	data, err := json.Marshal(f)
	expect.NoError(t, errors.Join(err, os.MkdirAll(filepath.Dir(dir), 0o777)))
	expect.NoError(t, os.Mkdir(dir, 0o777)) // fixtures are never written over
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "paused.json"), append(data, '\n'), 0o666))
}
