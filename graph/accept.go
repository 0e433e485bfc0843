package graph

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// inject finishes a task with an update from outside, without running its node. The
// first of its writes, up to vetted, have been accepted before.
func (t *task) inject(update state.Update, vetted int) error {
	return t.blame(t.accept(update, false, vetted))
}

// accept checks an update, runs the node's routers, and makes both the task's result.
// The result has its own slices, so the node may reuse its own.
func (t *task) accept(update state.Update, caught bool, vetted int) error {
	n, r := t.node, &t.result
	r.Writes, r.Routes, r.Sent, r.Caught = r.Writes[:0], r.Routes[:0], r.Sent[:0], caught
	for i, w := range update {
		w, err := t.take(w, i, i < vetted)
		if err != nil {
			return err
		}
		if w != nil {
			r.Writes = append(r.Writes, w)
		}
	}
	var err error
	if caught {
		err = t.routeTo(n.onError, false, nil)
	} else if len(n.routers)+len(n.outward) > 0 {
		err = t.route()
	}
	if err == nil {
		t.status = finished
	}
	return err
}

// take returns the ith entry of an update as the result holds it, and follows it if
// it is a route.
func (t *task) take(w state.Write, i int, vetted bool) (state.Write, error) {
	if w == nil {
		return nil, nil
	}
	if r, ok := w.(*Route); ok {
		w = *r
	}
	d, _ := channel.Target(w)
	switch {
	case d == nil:
		r := w.(Route)
		if err := t.follow(&t.node.gotos, &r); err != nil {
			return nil, fmt.Errorf("its route: %w", err)
		}
		return w, nil
	case t.node.writable.Index(d) < 0:
		return nil, fault{t.node.writable.Missing(d)}
	case vetted || !needsVetting(d, t.frame):
		return w, nil
	case t.taskExtra != nil && i < len(t.exported) && t.exported[i] == w:
		return w, nil
	}
	return vet(t.frame, w, t.origin(d, fmt.Sprint("write ", i)))
}

func needsVetting(d *channel.Def, f *frame) bool { return d.Prepares || !d.Type.Exact && f.stored() }

// origin says where one of the task's writes to d comes from, if d cares.
func (t *task) origin(d *channel.Def, place string) state.Origin {
	if !d.Prepares {
		return state.Origin{}
	}
	var a attempt
	a.prepare(&site{frame: t.frame}, t)
	return originOf(&a, place)
}

func originOf(a *attempt, place string) state.Origin {
	key := record.Sum(0, a.publicKey(), place)
	o := state.Origin{Key: hex.EncodeToString(key[:]), Time: time.Now()}
	if a.node.index != topo.Start {
		o.Node = a.node.name
	}
	return o
}

// vet passes a write through its channel's Prepared func. On a thread it returns the
// write as a store would, so that a resumed run sees the same. A refusal by either is
// an ordinary failure of the node, though not one that another attempt would mend.
func vet(f *frame, w state.Write, o state.Origin) (_ state.Write, err error) {
	defer catch(&err)
	d, _ := channel.Target(w)
	if d.Prepares {
		w, err = d.Prepare(w, o)
	}
	if err == nil && !d.Type.Exact && f.stored() {
		w, err = d.Restored(w)
	}
	return w, Permanent(err)
}

// route runs the task's routers on the state that it saw, plus its own writes.
func (t *task) route() (err error) {
	f, n := t.frame, t.node
	for _, to := range n.outward {
		if to == topo.End { // It triggers nothing, and history would show it as a choice.
			continue
		}
		if err := t.routeTo(to, false, nil); err != nil {
			return err
		}
	}
	if len(n.routers) == 0 {
		return nil
	}
	var after channel.Snapshot
	whole := t.lone() && t.Args == nil
	if whole {
		after, err = f.merger.merge(f.state, f.tasks)
		if err != nil {
			return fault{blameWriters(err, []string{n.name})}
		}
	} else {
		after = t.seen().Preview(t.result.Writes)
	}
	view := after
	if f.runAhead {
		view = after.As(f.g.prog.outline().footprints()[n.index].routable)
	}
	if err := t.runRouters(state.Snapshot(view)); err != nil {
		return fmt.Errorf("its router: %w", err)
	}
	if whole {
		f.merger.keep(after)
	}
	return nil
}

func (t *task) runRouters(view state.Snapshot) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fault{panicked(v)}
		}
	}()
	for i := range t.node.routers {
		r := &t.node.routers[i]
		if r.one != nil {
			if err := t.follow(&r.targets, &Route{to: r.one(view)}); err != nil {
				return err
			}
			continue
		}
		routes := r.many(view)
		for j := range routes {
			if err := t.follow(&r.targets, &routes[j]); err != nil {
				return err
			}
		}
	}
	return nil
}

// follow adds a route to the result, if its target is among those declared.
func (t *task) follow(declared *targets, r *Route) error {
	to, ok := declared.find(r.to)
	if !ok {
		return fault{undeclared(t.frame.g.prog, r.to, declared == &t.node.gotos, declared.names)}
	}
	if r.send && (to == topo.End || r.to == Exit) {
		return fault{fmt.Errorf("%w: a Send cannot go to End or Exit", ErrInvalid)}
	}
	args, err := t.vetArgs(to, r.args)
	if err != nil {
		return fmt.Errorf("a Send to %q: %w", r.to, err)
	}
	return t.routeTo(to, r.send, args)
}

func (t *task) routeTo(to int32, send bool, args state.Update) error {
	if to < topo.End && t.frame.kind != subgraphFrame {
		name := t.frame.g.prog.Topo.Name(to)
		if name != Exit {
			return fault{fmt.Errorf("%w: it routes to %q in its parent, but the graph is not running as a subgraph", ErrInvalid, strings.TrimPrefix(name, topo.ParentPrefix))}
		}
	}
	t.result.AddRoute(plan.Route{To: to, Send: send}, args)
	return nil
}

// vetArgs checks the arguments of a Send, which may set its target's own channels.
// Those of a Send to the parent are checked there.
func (t *task) vetArgs(to int32, args state.Update) (state.Update, error) {
	p, vetted, copied := t.frame.g.prog, args, false
	for i, w := range args {
		var d *channel.Def
		if w != nil {
			d, _ = channel.Target(w)
		}
		switch {
		case w != nil && d == nil:
			return nil, fault{fmt.Errorf("%w: a Send takes writes, not routes", ErrInvalid)}
		case w != nil && to > topo.End && !p.sendable(d, to):
			return nil, fault{p.Layout.Missing(d)}
		case w != nil && to > topo.End && needsVetting(d, t.frame):
			var err error
			w, err = vet(t.frame, w, t.origin(d, fmt.Sprint("send ", len(t.result.Routes), " ", i)))
			if err != nil {
				return nil, err
			}
		case w != nil && !copied:
			continue
		}
		if !copied {
			vetted, copied = append(make(state.Update, 0, len(args)), args[:i]...), true
		}
		if w != nil {
			vetted = append(vetted, w)
		}
	}
	return vetted, nil
}

// sendable reports whether a Send to a node may set d.
func (p *program) sendable(d *channel.Def, to int32) bool {
	sub := p.nodes[to].sub
	return p.Layout.Index(d) >= 0 || sub != nil && sub.prog.Layout.Index(d) >= 0
}

func undeclared(p *program, name string, byNode bool, declared []string) error {
	shown, cure := fmt.Sprintf("%q", name), "list it after the router"
	if byNode {
		cure = "name it in the node's graph.Targets"
	}
	if name == End {
		shown = "graph.End"
	} else if _, exists := p.Topo.Index(name); !exists && !isOutward(name) {
		cure = p.cure(name)
	}
	return fmt.Errorf("%w: %s is not among the declared targets [%s]; %s", ErrUnknownNode, shown, quoted(declared), cure)
}
