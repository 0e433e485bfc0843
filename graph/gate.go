package graph

import (
	"context"
	"reflect"
	"slices"
	"sync"
)

// A gate limits how many tasks work at once. A place in it is an item in a channel,
// so that a task can wait for one and for a stop together.
//
// A node that calls a graph lends that graph its place, and does not give it back to
// the pool. Other tasks could otherwise take every place and then wait for something
// that the caller holds, such as a lock.
type gate struct {
	pool      chan struct{}
	lent      chan struct{} // nil outside a called graph
	sendsOnly bool          // it is a called graph's own limit on Sends
}

func newGate(size int) gate { return gate{pool: make(chan struct{}, size)} }

// enter waits for a place, and returns the channel to give it back to. It returns
// nil if the frame halts first.
func (g gate) enter(ctx context.Context, r *rules) chan struct{} {
	places := [...]chan struct{}{g.lent, g.pool}
	for _, place := range places {
		select {
		case place <- struct{}{}:
			return place
		default:
		}
	}
	send := func(c chan struct{}) reflect.SelectCase {
		return reflect.SelectCase{Dir: reflect.SelectSend, Chan: reflect.ValueOf(c), Send: reflect.ValueOf(struct{}{})}
	}
	chosen := r.await(ctx, send(places[0]), send(places[1]))
	if chosen < 0 {
		return nil
	}
	return places[chosen]
}

// A sendGate is a run's limit on Sends. Its pool is made when the first one starts.
type sendGate struct {
	size int // 0 for no limit
	once sync.Once
	pool chan struct{}
}

func (s *sendGate) with(lent chan struct{}) gate {
	s.once.Do(func() { s.pool = make(chan struct{}, s.size) })
	return gate{pool: s.pool, lent: lent}
}

// nodeGates are the gates of nodes and subgraphs, which all their tasks share.
type nodeGates struct {
	mu    sync.Mutex
	gates map[any]gate // by *nodeConfig or *Graph
}

func (n *nodeGates) of(owner any, size int) gate {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, made := n.gates[owner]; !made {
		put(&n.gates, owner, newGate(size))
	}
	return n.gates[owner]
}

// A loan is a caller's places, which all the graphs that it calls share.
type loan struct {
	gates []gate
	send  chan struct{}
}

// lend returns the gates of a graph that a calls.
func lend(a *attempt) (gates []gate, send chan struct{}) {
	f := a.frame
	if a.node.sub != nil { // A subgraph's task holds no place.
		return f.gates, f.lentSend
	}
	u := a.usage()
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.loan == nil {
		u.loan = &loan{gates: slices.Clone(f.gates), send: f.lentSend}
		for i := range u.loan.gates {
			u.loan.gates[i].lent = make(chan struct{}, 1)
		}
	}
	// A node that is no Send has no place among them. It is given one while it holds a
	// lock, since the Sends that have all the others may be waiting for that lock.
	if u.loan.send == f.lentSend && (a.send != 0 || f.underSend || len(u.locks) > 0) {
		u.loan.send = make(chan struct{}, 1)
	}
	return u.loan.gates, u.loan.send
}

// admit waits for a place under every limit on t, and adds them to places. It reports
// false if the frame halts first. It cannot deadlock: all tasks take their places in
// the same order, and one that waits for inner work holds none that the work lacks.
func admit(ctx context.Context, t *task, places []chan struct{}) (_ []chan struct{}, ok bool) {
	f, n := t.frame, t.node
	var room [4]gate
	gates := room[:0]
	if n.concurrency > 0 {
		gates = append(gates, f.nodeGates.of(n.nodeConfig, n.concurrency))
	}
	sent := t.Send != 0 || f.underSend
	for _, g := range f.gates {
		if n.sub == nil && (sent || !g.sendsOnly) {
			gates = append(gates, g)
		}
	}
	if n.sub == nil && sent && f.run.sends.size > 0 {
		gates = append(gates, f.run.sends.with(f.lentSend))
	}
	for _, g := range gates {
		place := g.enter(ctx, &f.rules)
		if place == nil {
			return places, false
		}
		places = append(places, place)
	}
	return places, len(gates) == 0 || f.halted(ctx) == nil
}

func freePlaces(places []chan struct{}) {
	for _, place := range places {
		<-place
	}
}
