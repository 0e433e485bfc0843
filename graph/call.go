package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/likeness"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// Detach returns a context that is not a node's. A graph that is invoked with it is a
// run of its own, outside the node's caps, approvals and history.
func Detach(ctx context.Context) context.Context { return detached{ctx} }

// callerOf returns the attempt of the node whose context ctx is, or nil.
func callerOf(ctx context.Context) *attempt {
	a := attemptOf(ctx)
	if a == nil || a.node.index == topo.Start {
		return nil
	}
	return a
}

// bodyKey finds the attempt whose middleware a context has passed through.
type bodyKey struct{}

// maxDepth turns endless recursion into an error.
const maxDepth = 1000

var errCallerReturned = errors.New("the node that called the graph has returned")

// callGraph runs g as a part of a's task.
func callGraph(ctx context.Context, a *attempt, g *Graph, req *request) (state.Snapshot, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	outer := a.frame
	f := &frame{run: outer.run, g: g, kind: calledFrame, parent: outer, owner: a, path: added(outer.path, a.node.name), recorder: unrecorded{}}
	f.progress = newProgress(g.prog, g.prog.Layout.Empty())
	f.hall = &hall{yield: req.yield, abort: cancel}
	f.scope = a.scopeIn(ctx)
	f.configure(&g.limits)
	if ctx.Value(bodyKey{}) != a { // A middleware calls it, which would otherwise call it again for each node.
		f.middleware = g.middleware
	}

	c := &call{frame: f, cancel: cancel}
	err := g.err
	if err == nil && len(f.path) > maxDepth {
		err = Permanent(fmt.Errorf("%w: graphs call one another more than %d deep", ErrInvalid, maxDepth))
	}
	if err == nil {
		err = c.claim(req.input)
	}
	if err == nil {
		defer func() { c.done(err) }()
		err = c.explain(ctx, c.run(ctx, req.input))
	}
	return f.end(ctx, err)
}

// A call is one invocation of a graph by a node.
type call struct {
	*frame
	cancel   context.CancelCauseFunc
	storable bool
	input    inputDigest
	record   *record.Call
	of       *calls
}

// calls are those of one attempt. Its usage's lock guards them.
type calls struct {
	running  map[*call]bool
	group    sync.WaitGroup
	series   map[record.Digest]*series
	recorded map[callKey][]*thread.Work
	claimed  map[*thread.Work]bool
	fresh    map[[2]string]bool // the scope and graph of each call that no earlier attempt made

	superseded map[*thread.Work]bool // they failed, and the node then made the same call again
}

// A callKey is the part of a call's identity that survives a change to its graph.
type callKey struct {
	scope, graph string
	input        record.Digest
	count        int
}

func keyOfCall(c *record.Call) callKey { return callKey{c.Scope, c.Graph, c.Input, c.Count} }

// claim finds which of the task's calls this is. A call is known by its scope, graph
// and input, and by its count among identical calls, so timing has no say.
func (c *call) claim(input state.Update) error {
	a, o := c.owner, c.g.prog.outline()
	c.record = &record.Call{Graph: c.g.name, Scope: c.scope.name}
	if c.repeatable() {
		c.input = digestOf(input)
		c.record.Input, c.record.Code, c.record.Nodes = c.input.sum, o.code(), o.names()
		c.record.Settings = settingsDigest(c.frame)
		c.storable = c.input.storable && c.parent.stored() && len(o.unstorable) == 0
	}
	return a.with(func(u *usage) error {
		if u.calls == nil {
			u.calls = newCalls(a.records())
		}
		c.of = u.calls
		if err := c.of.checkDistinct(c); err != nil {
			u.fault = fault{err}
			return err
		}
		c.work = c.of.claim(a.records(), c)
		c.label = fmt.Sprintf("%s#%.4x", cmp.Or(c.g.name, "call"), record.Sum(0, c.work.Key))
		c.of.running[c] = true
		c.of.group.Add(1)
		return nil
	})
}

// repeatable reports whether a later attempt may have to know the call again.
func (c *call) repeatable() bool { return c.frame.run.thread != nil || c.retried }

func (c *call) done(err error) {
	u := c.owner.usage()
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(c.of.running, c)
	c.of.seriesOf(c.record).running--
	if err != nil && c.repeatable() && !u.ended {
		c.noteFailure(err)
	}
	if !c.repeatable() {
		delete(c.of.claimed, c.work)
		c.owner.records().DropCall(c.work)
	}
	c.of.group.Done()
}

// An inputDigest sums up the input of a call.
type inputDigest struct {
	sum       record.Digest // the same in any process
	storable  bool
	addresses string // of what sum cannot see into, such as funcs
}

func digestOf(input state.Update) inputDigest {
	var parts []string
	digest := inputDigest{storable: true}
	for _, w := range input {
		if w == nil || isRoute(w) {
			continue
		}
		d, replace := channel.Target(w)
		data, err := encodeWrite(d, w)
		if err != nil {
			like := likeness.Of(d.View(w))
			data, digest.storable = []byte(like.Data), false
			digest.addresses += like.Addresses
		}
		parts = append(parts, d.Name, fmt.Sprint(replace), string(data))
	}
	digest.sum = record.Sum(0, parts...)
	return digest
}

func encodeWrite(d *channel.Def, w state.Write) (_ []byte, err error) {
	if d.Type.Err != nil {
		return nil, d.Type.Err
	}
	defer catch(&err)
	return d.Encode(w)
}

func newCalls(task thread.Task) *calls {
	c := &calls{running: map[*call]bool{}, series: map[record.Digest]*series{}, claimed: map[*thread.Work]bool{}}
	for _, w := range task.Calls() {
		put(&c.recorded, keyOfCall(w.Call), append(c.recorded[keyOfCall(w.Call)], w))
		c.seriesOf(w.Call).remember(w.Call)
	}
	for _, s := range c.series {
		s.sort()
	}
	return c
}

func (cs *calls) seriesOf(c *record.Call) *series {
	same := sameCall(c)
	if cs.series[same] == nil {
		cs.series[same] = &series{}
	}
	return cs.series[same]
}

func sameCall(c *record.Call) record.Digest {
	return record.Sum(0, c.Scope, c.Graph, string(c.Input[:]), string(c.Code[:]))
}

// checkDistinct refuses two calls that run at once and that nothing tells apart,
// since after a resume each might get the other's steps.
func (cs *calls) checkDistinct(c *call) error {
	if !c.repeatable() || cs.series[sameCall(c.record)] == nil {
		return nil
	}
	for other := range cs.running {
		switch {
		case sameCall(other.record) != sameCall(c.record):
		case other.input.addresses != c.input.addresses:
			return fmt.Errorf("%w: a graph is called twice at once, with inputs that differ only in what cannot be stored; call each under its own graph.Scope", ErrInvalid)
		case c.storable && other.g.prog != c.g.prog:
			return fmt.Errorf("%w: two graphs with the same nodes, name and input are called at once; name them with graph.WithName, or call each under its own graph.Scope", ErrInvalid)
		}
	}
	return nil
}

// claim returns the work of an earlier attempt's call that c repeats, or else new work.
func (cs *calls) claim(task thread.Task, c *call) *thread.Work {
	same := sameCall(c.record)
	s := cs.seriesOf(c.record)
	cs.supersede(task, s)
	c.record.Count, c.record.Overlaps = s.next(c.record.Settings), s.running > 0
	s.running++
	disguised := record.Sum(c.frame.run.identity.secret(), string(same[:]))
	c.record.ID = record.Sum(int64(c.record.Count), "call", string(disguised[:]))

	candidates := cs.recorded[keyOfCall(c.record)]
	at := slices.IndexFunc(candidates, func(w *thread.Work) bool { return !cs.claimed[w] && w.Call.ID == c.record.ID })
	if at < 0 { // The graph may have changed since.
		at = slices.IndexFunc(candidates, func(w *thread.Work) bool { return !cs.claimed[w] && c.continues(w.Call) })
	}
	var w *thread.Work
	if at >= 0 {
		w = candidates[at]
	} else {
		w = task.Call(c.record)
		put(&cs.fresh, [2]string{c.record.Scope, c.record.Graph}, true)
	}
	cs.claimed[w] = true
	return w
}

// continues reports whether c's graph may be a later version of the one that made
// the old call: it has that name, or has no name and still has all its nodes.
func (c *call) continues(old *record.Call) bool {
	if old.Graph != "" {
		return true
	}
	d := persist.NewDecoder(&c.g.prog.Program, c.g.migrations, nil, nil)
	return !slices.ContainsFunc(old.Nodes, func(name string) bool {
		return d.Renamed(name) != End && c.g.prog.node(d.Renamed(name)) == nil
	})
}

// checkClaimed fails an attempt that made a new call where a paused or forked one was
// left. It drops that one, so that the next attempt gets past it. complete says that the
// node has run to its end.
func (cs *calls) checkClaimed(a *attempt, complete bool) (err error) {
	for _, works := range cs.recorded {
		for _, w := range works {
			replaced := !cs.claimed[w] && cs.fresh[[2]string{w.Call.Scope, w.Call.Graph}]
			switch {
			case replaced && w.Call.Forked && complete:
				a.records().DropCall(w)
				err = fault{fmt.Errorf("%w: the thread was forked inside a graph that this node had called, but the node now calls it with other input, so the fork is not used; Resume to go on without it, or compute the input in an earlier node", ErrPromptChanged)}
			case replaced && w.Waits():
				a.records().DropCall(w)
				err = fault{fmt.Errorf("%w: the node had called a graph that paused, and now calls it with other input; compute the input inside graph.Once, so that it stays the same", ErrPromptChanged)}
			}
		}
	}
	return err
}

// run takes the graph from where it had got to where it stops.
func (c *call) run(ctx context.Context, input state.Update) error {
	if err := c.enter(ctx, input); err != nil {
		return err
	}
	if c.frame.run.thread == nil && c.retried && c.input.addresses == "" {
		c.work.Decoded = c.progress
	}
	if c.work.Note != nil {
		return verdictOf(c.work)
	}
	return markCancelled(ctx, c.drive(ctx, c.loop))
}

func (c *call) enter(ctx context.Context, input state.Update) error {
	if kept, ok := c.work.Decoded.(*progress); ok && c.sameChannels(kept) {
		c.adopt(kept)
		return nil
	}
	if !c.storable {
		return c.begin(nil, input)
	}
	c.frame.run.thread.AddSchemas(c.g.prog.types())
	if _, err := openInner(ctx, c.frame, c.work, persist.Entry{State: c.state}); err != nil {
		return err
	}
	if c.work.Last != nil {
		return restoreTasks(ctx, c.frame, false)
	}
	a := c.owner
	c.recorder.(*storing).header = &record.Header{Outer: c.parent.work.History(), OuterStep: int(a.step), Task: a.id(), Node: a.node.name, Call: c.work.Call}
	return c.begin(nil, input)
}

// sameChannels reports whether kept is progress that this call's graph can go on from.
// A graph that is compiled anew for each attempt can only take over a finished state.
func (c *call) sameChannels(kept *progress) bool {
	if len(kept.tasks) > 0 {
		return kept.tasks[0].frame.g.prog == c.g.prog
	}
	return len(kept.ran) > 0 && slices.Equal(kept.ran[0].frame.g.prog.Layout.Defs, c.g.prog.Layout.Defs)
}

// explain turns how the loop ended into what the caller's node is told. What the node
// must not be able to hide is also noted on its attempt.
func (c *call) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	a := c.owner
	a.spoil("a graph that it called did not finish")
	switch {
	case isFault(err) && (errors.Is(err, ErrNoThread) || errors.Is(err, ErrGraphChanged) || errors.Is(err, ErrPromptChanged)):
		_ = a.with(func(u *usage) error { u.fault = fault{err}; return nil }) // If it has ended, no one is left to tell.
		return err
	case errors.Is(err, ErrStopped) && !errors.Is(c.parent.halted(ctx), ErrStopped):
		return err // The stop was the called graph's own.
	}
	return a.stoppedBy(ctx, err)
}
