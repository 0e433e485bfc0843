package hitl_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// tools covers each mix of asking, repeating and deduplicating.
var tools = map[string]struct{ allow, repeat, dedupe bool }{
	"pay": {}, "book": {dedupe: true}, "fetch": {repeat: true}, "search": {repeat: true, dedupe: true},
	"log": {allow: true}, "tag": {allow: true, dedupe: true}, "ping": {allow: true, repeat: true}, "read": {true, true, true},
}

// A trial is a random workflow, with a random person and a store that crashes.
type trial struct {
	*world
	rand  *rand.Rand
	limit int64
	total int

	mu       sync.Mutex
	starts   map[string]int // by key
	timeouts int
}

func newTrial(t *testing.T, seed uint64) *trial {
	p := &trial{rand: rand.New(rand.NewPCG(seed, 4)), starts: map[string]int{}}
	p.limit, p.timeouts = p.rand.Int64N(16), p.rand.IntN(3)
	p.world = newWorld(t, capCalls(p.limit))
	g := hitl.Gate[string]{
		Do: p.do,
		Policy: func(c hitl.Call) hitl.Permission {
			return map[bool]hitl.Permission{true: hitl.Allow}[tools[c.Name].allow]
		},
		Repeatable: func(c hitl.Call) bool { return tools[c.Name].repeat },
		Dedupe:     func(c hitl.Call) string { return map[bool]string{true: hitl.SameArgs(c)}[tools[c.Name].dedupe] },
		Validate:   func(c hitl.Call) error { return map[string]error{"3": errors.New("too high")}[string(c.Args)] },
	}
	names := of("pay", "book", "fetch", "search", "log", "tag", "ping", "read")
	p.rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for branch := range 1 + p.rand.IntN(3) {
		batches := make([][]hitl.Call, 1+p.rand.IntN(2))
		for i := range batches {
			for range 1 + p.rand.IntN(4) {
				c := call(names[p.rand.IntN(3)], strconv.Itoa(p.rand.IntN(2)))
				c.ID, p.total = strconv.Itoa(p.total), p.total+1
				batches[i] = append(batches[i], c)
			}
		}
		p.branch(fmt.Sprint("n", branch), func(ctx context.Context, _ state.Snapshot) (update state.Update, _ error) {
			for i, calls := range batches {
				got, err := g.Run(ctx, strconv.Itoa(i), calls...)
				if err != nil {
					return nil, err
				}
				update = append(update, results.Write(got))
			}
			return update, nil
		})
	}
	return p
}

// do checks, as each call starts, that the store already holds what permits it.
func (p *trial) do(ctx context.Context, c hitl.Call) (string, error) {
	audit, err := hitl.Audit(context.WithoutCancel(ctx), p.stored())
	if err != nil {
		p.Error(err)
	}
	approved, again := tools[c.Name].allow, 0
	for _, e := range audit {
		switch {
		case e.Call.Key != c.Key:
		case e.Action == hitl.Accept && e.Attempts > 0:
			again++
		case e.Action == hitl.Accept && show(e.Call) == show(c), e.Action == hitl.Edit && string(e.Args) == string(c.Args):
			approved = true
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !approved || string(c.Args) == "3" {
		p.Errorf("%s ran without acceptance", show(c))
	}
	if p.starts[c.Key]++; p.starts[c.Key] > 1+again && !tools[c.Name].repeat {
		p.Errorf("%s ran %d times, and was approved again %d times", show(c), p.starts[c.Key], again)
	}
	value, _ := p.world.do(ctx, c)
	if p.timeouts > 0 && len(p.ran)%2 == 0 {
		p.timeouts--
		return "", context.DeadlineExceeded
	}
	return value, nil
}

func (p *trial) decide(requests []hitl.Request) (answers []graph.Answer) {
	for _, r := range requests {
		switch p.rand.IntN(6) {
		case 0:
			answers = append(answers, r.Reject("", ""))
		case 1:
			answers = append(answers, r.Edit([]byte(strconv.Itoa(p.rand.IntN(4))), "", ""))
		case 2, 3:
			answers = append(answers, r.Accept("", ""))
		}
	}
	return answers
}

func (p *trial) play() {
	for range 500 {
		s, err := p.stored().Summary(p.Context())
		if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
			p.Fatal(err)
		}
		if err == nil && p.used()[budget.Calls] > p.limit || int64(len(p.ran)) > p.limit {
			p.Fatalf("%d calls ran and %v is used, under a cap of %d", len(p.ran), p.used(), p.limit)
		}
		if s.Status == checkpoint.Done {
			return
		}
		answers := p.decide(hitl.Requests(s.Interrupts))
		if len(answers) > 0 && p.rand.IntN(3) == 0 {
			p.is(p.stored().Answer(p.Context(), answers...), nil)
			continue
		}
		p.crash(1+p.rand.IntN(40), p.rand.IntN(2) == 0, answers...)
	}
	p.Fatal("the run does not end")
}

func (p *trial) checkResults() {
	final, err := p.thread().State(p.Context())
	p.is(err, nil)
	got, attempts := results.Get(final.Values), 0
	p.same("results", p.total, len(got))
	for i, r := range got {
		if r.ID != strconv.Itoa(i) || !r.Status.Ended() || r.Status == hitl.Done && r.Value != show(r.Call) || p.starts[r.Key] > r.Attempts {
			p.Errorf("result %d is %+v", i, r)
		}
		attempts += r.Attempts
	}
	p.same("calls counted", int64(attempts), p.used()[budget.Calls])
	status, last := map[string]hitl.Status{}, map[string]string{}
	for _, r := range got {
		status[r.Key] = r.Status
	}
	for _, c := range p.ran {
		if key, ok := last[show(c)]; ok && key != c.Key && tools[c.Name].dedupe && status[key] != hitl.Failed {
			p.Errorf("%s ran although its duplicate had", show(c))
		}
		last[show(c)] = c.Key
	}
}

func TestRandomDecisionsDuplicatesAndCrashes(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := newTrial(t, seed)
			p.play()
			p.checkResults()
		})
	}
}
