package durability

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/valuetest"
	"github.com/superstep/superstep/state"
)

// Random types reach a channel inside an any, as the parts of a grabBag that happen to be
// filled, and as the generated structs of tripsOfRandomTypes.
type grabBag struct {
	Text    string
	Number  float64 `json:",omitempty"`
	Times   []time.Time
	Raw     json.RawMessage
	Bytes   []byte `json:",omitempty"`
	Any     any
	Big     *big.Int
	Record  valuetest.Record `json:",omitzero"`
	Stamps  map[netip.Addr]valuetest.Stamp
	Lists   map[string][]string `json:",omitempty"`
	Pointer **[]float32
	Inner   []grabBag
}

// An exactBag has only types whose writes the engine does not check.
type exactBag struct {
	Text    string
	Numbers map[string][]float64 `json:",omitempty"`
	Raw     *json.RawMessage
	*valuetest.Audit
}

// departureVariable names the store that a child process is to fill.
const departureVariable = "SUPERSTEP_TEST_DEPARTURE"

func TestRandomValuesComeBackFromEveryStore(t *testing.T) {
	place := os.Getenv(departureVariable)
	if place != "" {
		departAll(t, open(t, place))
		return
	}
	t.Run("memory", func(t *testing.T) {
		store := checkpoint.NewMemory()
		departAll(t, store)
		arriveAll(t, store, time.Local)
	})
	onDatabases(t, func(t *testing.T, place string) {
		const zone = "Pacific/Chatham"
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRandomValuesComeBackFromEveryStore$")
		child.Env = append(os.Environ(), departureVariable+"="+place, "TZ="+zone)
		out, err := child.CombinedOutput()
		if err != nil {
			t.Fatalf("the process in %s: %v\n%s", zone, err, out)
		}
		arriveAll(t, open(t, place), valuetest.Location(zone))
	})
}

// A traveller stores values in every place that holds one, and finds them there later.
type traveller interface {
	depart(checkpoint.Store)
	arrive(checkpoint.Store)
}

func travellers(t *testing.T, home *time.Location) (all []traveller) {
	for seed := range uint64(12) {
		all = append(all, newTrip[grabBag](t, seed, home), newTrip[exactBag](t, seed, home),
			newTrip[map[string]any](t, seed, home), newTrip[any](t, seed, home))
	}
	return append(all, tripsOfRandomTypes(t, home)...)
}

func departAll(t *testing.T, store checkpoint.Store) {
	for _, one := range travellers(t, time.Local) {
		one.depart(store)
	}
}

func arriveAll(t *testing.T, store checkpoint.Store, home *time.Location) {
	for _, one := range travellers(t, home) {
		one.arrive(store)
	}
}

// A trip writes a random value and a few changes to it, one in each step. The last
// version also goes into a Send, a Once, a call's result, a prompt and an answer.
type trip[T any] struct {
	t        *testing.T
	id       string
	versions []T
	last     T
	effects  int

	edited, sibling, sent state.Channel[T]
	question              hitl.Question[T, T]
}

func newTrip[T any](t *testing.T, seed uint64, home *time.Location) *trip[T] {
	source, versions := valuetest.New(seed), make([]T, 5)
	source.Home = home
	source.Fill(reflect.ValueOf(&versions[0]).Elem(), 3)
	for i := 1; i < len(versions); i++ {
		versions[i] = clone.Of(versions[i-1])
		for range 3 {
			source.Change(reflect.ValueOf(&versions[i]).Elem(), 3)
		}
	}
	return &trip[T]{
		t: t, id: fmt.Sprintf("%.40s/%d", reflect.TypeFor[T](), seed), versions: versions, last: versions[len(versions)-1],
		edited: state.Value[T]("edited"), sibling: state.Value[T]("sibling"), sent: state.Value[T]("sent"),
		question: hitl.NewQuestion[T, T]("echo"),
	}
}

func (p *trip[T]) expect(where string, want, got T) {
	if want, got := valuetest.Describe(want), valuetest.Describe(got); got != want {
		p.t.Errorf("%s, %s:\n got %s\nwant %s", p.id, where, got, want)
	}
}

func (p *trip[T]) effect(context.Context) (T, error) {
	p.effects++
	return p.last, nil
}

func (p *trip[T]) ask(ctx context.Context, s state.Snapshot) (state.Update, error) {
	p.expect("Send", p.last, p.sent.Get(s))
	once, err := graph.Once(ctx, "once", p.effect)
	if err != nil {
		return nil, err
	}
	p.expect("Once", p.last, once)
	gate := hitl.Gate[T]{
		Policy: func(hitl.Call) hitl.Permission { return hitl.Allow },
		Do:     func(ctx context.Context, _ hitl.Call) (T, error) { return p.effect(ctx) },
	}
	results, err := gate.Run(ctx, "calls", hitl.Call{Name: "fetch"})
	if err != nil {
		return nil, err
	}
	p.expect("result of a call", p.last, results[0].Value)
	answer, err := p.question.Ask(ctx, once)
	if err == nil {
		p.expect("answer", p.last, answer)
	}
	return nil, err
}

// thread opens the trip's thread in a graph that has cached nothing.
func (p *trip[T]) thread(store checkpoint.Store) *graph.Thread {
	b := graph.New(p.edited, p.sibling, p.sent).
		AddNode("beside", writes(p.sibling.Write(p.last))).
		AddNode("ask", p.ask).AddEdge("ask", graph.End)
	var steps []string
	for i, version := range p.versions {
		steps = append(steps, fmt.Sprint("write", i))
		b.AddNode(steps[i], writes(p.edited.Write(version)))
	}
	send := func(state.Snapshot) []graph.Route { return []graph.Route{graph.Send("ask", p.sent.Write(p.last))} }
	b.AddFanOut(steps[len(steps)-1], send, "ask")
	return compile(p.t, chain(b, append(steps, "beside")...), store).Thread(p.id)
}

func (p *trip[T]) depart(store checkpoint.Store) {
	_, err := p.thread(store).Invoke(p.t.Context(), nil)
	id := wantPause(p.t, err)[0].ID
	same(p.t, "effects", 2, p.effects)
	prompt, err := p.question.Prompt(p.interrupt(store))
	must(p.t, err)
	p.expect("prompt", p.last, prompt)
	must(p.t, p.thread(store).Answer(p.t.Context(), p.question.Answer(id, p.last)))
}

func (p *trip[T]) interrupt(store checkpoint.Store) graph.Interrupt {
	paused, err := p.thread(store).State(p.t.Context())
	must(p.t, err)
	return paused.Interrupts[0]
}

func (p *trip[T]) arrive(store checkpoint.Store) {
	out, err := p.thread(store).Resume(p.t.Context())
	must(p.t, err)
	p.expect("sibling's write", p.last, p.sibling.Get(out))
	same(p.t, "effects that were repeated", 0, p.effects)
	checked := 0
	for _, c := range history(p.t, graph.Stored(store, p.id)) {
		if c.Step >= 1 && c.Step <= len(p.versions) {
			s, err := p.thread(store).StateAt(p.t.Context(), c.ID)
			must(p.t, err)
			p.expect(fmt.Sprint("step ", c.Step), p.versions[c.Step-1], p.edited.Get(s))
			checked++
		}
	}
	same(p.t, "steps in the history", len(p.versions), checked)
}
