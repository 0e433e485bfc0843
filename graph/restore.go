package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/session"
	"github.com/superstep/superstep/state"
)

// restore sets the root frame's state to the head's. It leaves the tasks to
// restoreTasks, since a run that is being abandoned need not fit the graph.
func (f *frame) restore(ctx context.Context, store checkpoint.Store, h *head) error {
	f.recorded.Store(h.work)
	if h.last == nil {
		return nil
	}
	if !h.decoded {
		chain, gauge, err := session.LoadChain(ctx, store, h.id, h.last)
		if err != nil {
			return err
		}
		logs, err := record.Logs(chain)
		if err != nil {
			return err
		}
		d := f.decoder(h)
		h.state = d.snapshot(logs, &gauge)
		if err := d.err(); err != nil {
			return err
		}
		h.decoded, h.gauge, h.stale = true, gauge, d.stale
	}
	f.state, f.visit, f.step, f.stepped = h.state, h.last.Visit, h.last.Step, h.last.Kind == record.Step
	return nil
}

// restoreTasks sets the root frame's tasks to the head's, and checks that every
// subgraph under way can be restored too, so that a refusal comes before any node runs.
// It returns ops that end the tasks which a migration has dropped.
func (f *frame) restoreTasks(h *head) (ops []checkpoint.Op, _ error) {
	d := f.decoder(h)
	f.decodeFrontier(d, &h.last.Frontier, h.work)
	for _, w := range d.dropped {
		ops = append(ops, w.SetResult(&record.Result{Caught: true})) // so no edge of it ever fires
	}
	return ops, d.err()
}

// enter starts a subgraph's frame, or takes it to where it had got.
func (f *frame) enter() error {
	if f.run.thread == nil {
		return f.begin(nil)
	}
	f.run.mu.Lock()
	w := f.work()
	f.run.mu.Unlock()
	if len(w.Steps) == 0 {
		return f.begin(nil)
	}
	d := f.decoder(f.run.thread.head)
	for _, step := range w.Steps {
		writes := d.writes(step.Writes, nil)
		f.schedule(&f.prog.nodes[startIndex]).writes = writes
		if err := f.merge(); err != nil {
			return err
		}
		f.state, f.tasks = f.merged, f.tasks[:0]
		f.export(writes)
	}
	f.visit, f.step, f.stepped = int64(len(w.Steps)), len(w.Steps)-1, len(w.Steps) > 1
	d.checked = true
	f.decodeFrontier(d, &w.Steps[len(w.Steps)-1].Frontier, w)
	return d.err()
}

func (f *frame) decodeFrontier(d *decoder, stored *record.Frontier, w *record.Work) {
	for _, name := range stored.Ran {
		if i, ok := f.prog.index[d.renamed(name)]; ok {
			f.ran = append(f.ran, task{node: &f.prog.nodes[i]})
		}
	}
	f.tasks = slices.Grow(f.tasks, len(stored.Tasks))
	sends := int32(0)
	for i, st := range stored.Tasks {
		if st.Send {
			sends++
		}
		n, own := d.node(st.Node), w.At(stored, f.visit, i)
		if n == nil {
			if own != nil {
				d.dropped = append(d.dropped, own)
			}
			continue
		}
		if n.name != st.Node { // its work is still filed under the old name
			renamed := *n
			renamed.origin, n = st.Node, &renamed
		}
		t := f.schedule(n)
		if st.Send {
			t.send, t.args = sends, d.writes(st.Args, n)
		}
		if st.Fired != nil {
			t.more().fired = d.indexes(st.Fired)
		}
		if own != nil {
			f.decodeWork(d, t, own)
		}
	}
	if len(f.tasks) == 0 && len(stored.Tasks) > 0 { // all were removed, but what is held must go on
		f.schedule(&node{name: End, nodeConfig: &nodeConfig{}}).done = true
	}
	for _, st := range stored.Held {
		if n := d.node(st.Node); n != nil {
			h := f.hold(n)
			for _, from := range d.indexes(st.Fired) {
				h.fire(from)
			}
		}
	}
	for _, j := range stored.Joins {
		f.decodeJoin(d, j)
	}
}

func (f *frame) decodeWork(d *decoder, t *task, w *record.Work) {
	if w.Note != nil {
		t.tries, t.waiting = int32(w.Note.Attempts), w.Note.Waiting && len(w.Answered) == 0
	}
	if w.Result != nil {
		t.writes, t.done, t.caught, t.waiting = d.writes(w.Result.Writes, nil), true, w.Result.Caught, false
		for _, route := range w.Result.Routes {
			if n := d.node(route.Node); n != nil {
				t.hops = append(t.hops, hop{n.index, route.Send, d.writes(route.Args, n)})
			}
		}
		return
	}
	if len(w.Steps) == 0 || d.checked {
		return
	}
	if t.node.sub == nil {
		d.refuse("node %q was a subgraph when it stopped, and no longer is", t.node.name)
		return
	}
	child := &frame{}
	child.init(f.run, t.node.sub, f.attemptOf(t))
	defer child.release()
	inner := child.decoder(d.head)
	for _, step := range w.Steps {
		inner.writes(step.Writes, nil)
	}
	child.visit = int64(len(w.Steps))
	child.decodeFrontier(inner, &w.Steps[len(w.Steps)-1].Frontier, w)
	d.adopt(inner)
	// A subgraph whose unfinished tasks all wait has nothing to do either.
	if len(w.Answered) == 0 && slices.ContainsFunc(child.tasks, func(t task) bool { return t.waiting }) &&
		!slices.ContainsFunc(child.tasks, func(t task) bool { return !t.waiting && !t.done }) {
		t.waiting = true
	}
}

// decodeJoin finds the join that has all of the arrivals among its sources.
func (f *frame) decodeJoin(d *decoder, stored record.Join) {
	to := endIndex
	if stored.To != End {
		n := d.node(stored.To)
		if n == nil {
			return
		}
		to = n.index
	}
	arrived, joins := d.indexes(stored.Arrived), f.prog.joinsTo(to)
	if stored.Index < len(joins) {
		joins = append([]int32{joins[stored.Index]}, joins...)
	}
	gone := slices.ContainsFunc(stored.Arrived, func(name string) bool {
		_, ok := f.prog.index[d.renamed(name)]
		return !ok && d.renamed(name) != End
	})
	for _, id := range joins {
		var arrivals []arrival
		for _, from := range arrived {
			if slot, ok := slices.BinarySearch(f.prog.joins[id].from, from); ok {
				arrivals = append(arrivals, arrival{id, int32(slot)})
			}
		}
		if len(arrivals) == len(arrived) && !gone {
			for _, a := range arrivals {
				f.arrive(a)
			}
			return
		}
	}
	d.refuse("%s had arrived at a join to %q, which the graph no longer has; if a node was renamed, use graph.WithRenamedNode", quoted(stored.Arrived), stored.To)
}

// snapshot decodes a whole state, and tells the gauge its size.
func (d *decoder) snapshot(logs []record.Log, gauge *record.Gauge) channel.Snapshot {
	layout := d.prog.layout
	cells := make([]state.Write, len(layout.Defs))
	gauge.State = 0
	for _, log := range logs {
		var w state.Write
		if def := d.prog.channels[log.Channel]; def != nil && def.Type.Hash == log.Schema {
			w = def.DecodeAppends(log.Edits)
		}
		if w != nil {
			for _, e := range log.Edits {
				gauge.State += len(e.Data)
			}
		} else if v, err := log.Value(); err != nil {
			d.damage = err
		} else {
			w, gauge.State = d.write(v, nil), gauge.State+record.Size([]record.Value{v})
		}
		if w != nil {
			def, _ := channel.Target(w)
			cells[layout.Index(def)] = w
		}
	}
	return layout.Snapshot(cells)
}

// start applies new input to the thread.
func (r *run) start(input state.Update) error {
	f, t := &r.root, r.thread
	if t.last != nil && !t.last.Finished() {
		if !f.g.abandon {
			return fmt.Errorf("%w (it is %s); Resume it first, or give graph.WithAbandon to start afresh", ErrUnfinished, t.status)
		}
		kept, err := f.finishedWrites(t.head)
		if err != nil {
			return err
		}
		input = append(kept, input...)
	}
	f.step = 0
	r.lock().journal.complete = true
	r.mu.Unlock()
	return f.begin(input)
}

// resume records answers, and makes the thread's unfinished tasks ready to run.
func (r *run) resume(answers []Answer) error {
	t := r.thread
	replies, err := t.judge(answers)
	if err != nil {
		return err
	}
	// On a refusal the ops are never queued, and the head that they changed is dropped.
	ops := t.reply(replies)
	drops, err := r.root.restoreTasks(t.head)
	if err != nil || t.last.Finished() {
		return err
	}
	t.Queue("", slices.Concat(ops, drops, r.root.newSchemas())...)
	t.passBreakpoints()
	t.setStatus(checkpoint.Running)
	return t.Wait(t.Queue(""))
}
