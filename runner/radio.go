package runner

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/backoff"
)

// How often the store is asked for what other processes have done: seldom if their
// notices are heard, and otherwise often.
const (
	slowPoll = time.Second
	fastPoll = 50 * time.Millisecond
)

const (
	// maxQueued bounds the notices that wait to be sent or acted on. More are dropped.
	maxQueued = 16384
	// maxMessage leaves room for a store that wraps another, as encryption does.
	maxMessage = checkpoint.MaxNotice - 100
	// spacing lets the notices of a busy process share a trip to the store.
	spacing = 5 * time.Millisecond
)

// A radio exchanges notices with the other runners on the store. They only make things
// sooner, and carry transient events: polling finds all else that they tell.
type radio struct {
	r       *Runner
	name    string
	hearing atomic.Bool
	ready   chan struct{}

	mu                 sync.Mutex
	outgoing, incoming []checkpoint.Notice
}

// A message is the data of a notice. One with no other field set says that the thread has
// stored news.
type message struct {
	From      string `json:"from"`
	Wake      bool   `json:"wake,omitzero"` // the thread has been posted to
	Graph     string `json:"graph,omitzero"`
	Urgent    bool   `json:"urgent,omitzero"`
	Listening bool   `json:"listening,omitzero"` // the sender wants the thread's transient events
	Event     *Event `json:"event,omitzero"`
	After     int64  `json:"after,omitzero"`
}

func newRadio(r *Runner) *radio {
	return &radio{r: r, name: rand.Text()[:10], ready: make(chan struct{}, 1)}
}

func (a *radio) interval() time.Duration {
	if a.hearing.Load() {
		return slowPoll
	}
	return fastPoll
}

func (a *radio) sendNews(thread string)      { a.send(thread, message{}) }
func (a *radio) sendListening(thread string) { a.send(thread, message{Listening: true}) }

func (a *radio) sendWake(thread, graph string, urgent bool) {
	a.send(thread, message{Wake: true, Graph: graph, Urgent: urgent})
}

func (a *radio) sendEvents(thread string, entries []entry) {
	for i := range entries {
		if e := &entries[i]; e.transient {
			a.send(thread, message{Event: e.Event, After: e.after})
		}
	}
}

func (a *radio) send(thread string, m message) {
	if !a.hearing.Load() {
		return
	}
	m.From = a.name
	data, err := json.Marshal(m)
	if err == nil && len(data) <= maxMessage {
		a.enqueue(&a.outgoing, checkpoint.Notice{Thread: thread, Data: data})
	}
}

func (a *radio) enqueue(queue *[]checkpoint.Notice, n checkpoint.Notice) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(*queue) < maxQueued {
		*queue = append(*queue, n)
	}
	nudge(a.ready)
}

// listen hears other runners for as long as the store can, until the runner ends.
func (a *radio) listen() {
	own := []byte(`{"from":"` + a.name + `"`)
	for tries := 1; ; tries++ {
		err := a.r.store.Watch(a.r.alive, func(n checkpoint.Notice) {
			switch {
			case n.Thread == "":
				a.hearing.Store(true)
			case len(n.Data) < len(own) || string(n.Data[:len(own)]) != string(own):
				a.enqueue(&a.incoming, n)
			}
		})
		a.hearing.Store(false)
		if errors.Is(err, errors.ErrUnsupported) || !backoff.Sleep(a.r.alive, troubleBackoff.After(tries)) {
			return
		}
	}
}

// transmit sends and acts on queued notices, until the runner ends.
func (a *radio) transmit() {
	for a.r.await(a.r.alive, a.ready, nil) == nil {
		a.exchange(a.r.alive)
		backoff.Sleep(a.r.alive, spacing)
	}
	// The last notices tell other runners of the runs that have been drained.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	a.exchange(ctx)
}

func (a *radio) exchange(ctx context.Context) {
	a.mu.Lock()
	incoming, outgoing := a.incoming, a.outgoing
	a.incoming, a.outgoing = nil, nil
	a.mu.Unlock()
	for _, n := range incoming {
		var m message
		if json.Unmarshal(n.Data, &m) == nil {
			a.hear(n.Thread, &m)
		}
	}
	if len(outgoing) > 0 {
		_ = a.r.store.Notify(ctx, outgoing...) // Polling makes up for a notice that is lost.
	}
}

func (a *radio) hear(thread string, m *message) {
	if m.Wake {
		a.r.workers.wakeForOther(thread, m.Graph, m.Urgent)
		return
	}
	a.r.feeds.with(thread, func(f *feed, hosted bool) {
		switch {
		case m.Listening && hosted:
			f.watch(func(entries []entry) { a.sendEvents(thread, entries) })
		case m.Listening || hosted:
		case m.Event != nil:
			f.add(entry{Event: m.Event, after: m.After, transient: true})
		default:
			f.stale()
			a.sendListening(thread)
		}
	})
}
