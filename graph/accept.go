package graph

import (
	"fmt"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/state"
)

// accept checks a task's update, and runs its routers.
func (f *frame) accept(t *task, update state.Update) (err error) {
	n := t.node
	t.hops = t.hops[:0]
	if t.writes, err = f.checkWrites(update, n.writable, nil); err != nil {
		return err
	}
	for _, w := range t.writes {
		switch r := w.(type) {
		case Route:
			err = f.follow(t, &n.gotos, &r)
		case *Route:
			err = f.follow(t, &n.gotos, r)
		}
		if err != nil {
			return fault{fmt.Errorf("its route: %w", err)}
		}
	}
	if t.caught {
		if n.onError != endIndex {
			t.hops = append(t.hops, hop{to: n.onError})
		}
	} else if len(n.routers) > 0 {
		err = f.route(t)
	}
	t.done = err == nil
	return err
}

// checkWrites refuses a write to a channel that is in neither layout. On a thread
// it returns the writes as a store would, so that a resumed run sees the same.
func (f *frame) checkWrites(update state.Update, own, other *channel.Layout) (state.Update, error) {
	copied := false
	for i, w := range update {
		if w == nil {
			return f.checkWrites(slices.DeleteFunc(slices.Clone(update), func(w state.Write) bool { return w == nil }), own, other)
		}
		switch d, _ := channel.Target(w); {
		case d == nil:
			if other != nil {
				return nil, fault{fmt.Errorf("%w: a Send takes writes, not routes", ErrInvalid)}
			}
		case own.Index(d) < 0 && (other == nil || other.Index(d) < 0):
			return nil, fault{own.Missing(d)}
		case f.run.thread != nil && (!d.Type.Exact || f.outside):
			if !copied {
				update, copied = slices.Clone(update), true
			}
			var err error
			if update[i], err = restored(d, w); err != nil {
				return nil, fault{err}
			}
		}
	}
	return update, nil
}

func restored(d *channel.Def, w state.Write) (_ state.Write, err error) {
	defer catch(&err)
	return d.Restored(w)
}

// route runs a task's routers on the state that it saw, plus its own writes.
func (f *frame) route(t *task) (err error) {
	var view channel.Snapshot
	alone := len(f.tasks) == 1 && t.args == nil
	if !alone {
		view = f.state.Overlay(t.args).Preview(t.writes)
	} else {
		if err := f.merge(); err != nil {
			return err
		}
		view, f.isMerged = f.merged, true
	}
	defer func() {
		if v := recover(); v != nil {
			err = panicked(v)
		}
		if err != nil {
			err = fault{fmt.Errorf("its router: %w", err)}
			if alone { // siblings share the flag, so only a lone task may write it
				f.isMerged = false
			}
		}
	}()
	for i := range t.node.routers {
		r := &t.node.routers[i]
		if r.one != nil {
			if err := f.follow(t, &r.targets, &Route{to: r.one(state.Snapshot(view))}); err != nil {
				return err
			}
			continue
		}
		routes := r.many(state.Snapshot(view))
		t.hops = slices.Grow(t.hops, len(routes))
		for j := range routes {
			if err := f.follow(t, &r.targets, &routes[j]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *frame) undeclared(name string, byNode bool, declared []string) error {
	shown, cure := fmt.Sprintf("%q", name), "list it after the router"
	if byNode {
		cure = "name it in the node's graph.Targets"
	}
	if _, exists := f.prog.index[name]; name == End {
		shown = "graph.End"
	} else if !exists {
		cure = f.prog.cure(name)
	}
	return fmt.Errorf("%w: %s is not among the declared targets [%s]; %s", ErrUnknownNode, shown, quoted(declared), cure)
}

func (f *frame) follow(t *task, declared *targets, r *Route) (err error) {
	to, ok := declared.find(r.to)
	switch {
	case !ok:
		return f.undeclared(r.to, declared == &t.node.gotos, declared.names)
	case to == endIndex && r.send:
		return fmt.Errorf("%w: a Send cannot go to End", ErrInvalid)
	case to == endIndex:
		return nil
	}
	h := hop{to: to, send: r.send}
	if len(r.args) > 0 {
		inner := f.prog.layout
		if sub := f.prog.nodes[to].sub; sub != nil {
			inner = sub.prog.layout
		}
		if h.args, err = f.checkWrites(r.args, f.prog.layout, inner); err != nil {
			return fmt.Errorf("a Send to %q: %w", r.to, err)
		}
	}
	t.hops = append(t.hops, h)
	return nil
}
