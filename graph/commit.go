package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/salt"
	"github.com/superstep/superstep/internal/session"
	"github.com/superstep/superstep/state"
)

// commit plans the next superstep, and stores it with what this one changed.
func (f *frame) commit(kind record.Kind) error {
	store := f.storeCheckpoint
	if f.owner != nil {
		store = f.storeInnerStep
	}
	ticket, err := store(kind)
	if err != nil {
		return fault{err}
	}
	// If nothing acts on this step before the next write, they share a commit.
	unwatched := !f.listening && len(f.g.runMiddleware) == 0
	if len(f.tasks) == 0 && unwatched || f.owner != nil && kind == record.Input || kind > record.Step {
		return nil
	}
	if err := f.run.wait(ticket); err != nil {
		return fault{err}
	}
	return nil
}

func (f *frame) storeCheckpoint(kind record.Kind) (_ session.Ticket, err error) {
	t := f.run.thread
	c := &record.Checkpoint{ID: 1, Kind: kind, Step: f.step + 1}
	if last := t.last; last != nil {
		c.ID, c.Parent, c.Base, c.Run, c.Branch, c.Salt = last.ID+1, last.ID, last.Base, last.Run, last.Branch, last.Salt
	} else {
		c.Salt = salt.New(f.g.settings)
		t.salt = c.Salt
	}
	if err := f.describeChanges(c); err != nil {
		return 0, err
	}
	if kind == record.Edit {
		c.Step, c.Visit, c.Frontier = f.step, f.visit, t.last.Frontier
	} else {
		f.plan()
		if c.Frontier, err = f.encodeFrontier(); err != nil {
			return 0, err
		}
		c.Visit = c.ID
	}
	if kind == record.Input {
		c.Run, c.Step, t.run = c.ID, 0, c.ID
	}
	f.visit, t.state, t.decoded, t.stale = c.Visit, f.merged, true, false

	f.run.mu.Lock()
	defer f.run.mu.Unlock()
	status, ops := checkpoint.Running, f.newSchemas()
	switch kind {
	case record.Edit:
		if status = t.status; status == checkpoint.Running {
			status = checkpoint.Stopped
		}
	case record.Update:
		status, ops = checkpoint.Stopped, t.leaveBoundary(ops)
	default:
		ops = t.work.Clear(ops)
	}
	return t.append(c, status, ops), nil
}

// describeChanges puts in c the change from f.state to f.merged, and the whole of
// f.merged if that is due.
func (f *frame) describeChanges(c *record.Checkpoint) (err error) {
	defer catch(&err)
	t, defs := f.run.thread, f.prog.layout.Defs
	for i := range f.merger.Written() {
		edits, err := defs[i].Diff(f.state.Cell(i), f.merged.Cell(i))
		if err != nil {
			return f.unstorable(defs[i], err)
		}
		c.Changes = append(c.Changes, record.Change{Channel: defs[i].Name, Schema: defs[i].Type.Hash, Edits: edits})
	}
	required := t.last == nil || t.stale
	if !required && !t.gauge.Due() {
		return nil
	}
	var values []record.Value
	for d, cell := range f.merged.All() {
		if cell != nil {
			data, err := d.Encode(cell)
			if err != nil {
				return f.unstorable(d, err)
			}
			values = append(values, record.Value{Channel: d.Name, Schema: d.Type.Hash, Data: data})
		}
	}
	if required || t.gauge.Measured(record.Size(values)) {
		c.Whole, c.Values = true, values
	}
	return nil
}

func (f *frame) unstorable(d *channel.Def, err error) error {
	if nodes := f.reject(d); len(nodes) > 0 && nodes[0] != Start {
		return fmt.Errorf("the write by %s: %w", quoted(nodes), err)
	}
	return err
}

// newSchemas describes the graph's types that the thread has not yet stored.
func (f *frame) newSchemas() (ops []checkpoint.Op) {
	t := f.run.thread
	for _, typ := range f.g.prog.types() {
		if t.schemas[typ.Hash] == nil {
			put(&t.schemas, typ.Hash, typ.Text)
			ops = append(ops, record.PutBlob(record.Numbered(record.Schemas, int64(typ.Hash)), typ.Text))
		}
	}
	return ops
}

func (f *frame) storeInnerStep(record.Kind) (_ session.Ticket, err error) {
	step := &record.InnerStep{}
	for i := range f.tasks {
		if step.Writes, err = encodeWrites(step.Writes, f.tasks[i].writes); err != nil {
			f.tasks[i].done = false
			return 0, f.blame(&f.tasks[i], err)
		}
	}
	f.plan()
	if step.Frontier, err = f.encodeFrontier(); err != nil {
		return 0, err
	}
	f.visit++
	return f.run.record(f, func(w *record.Work) []checkpoint.Op { return append(w.Clear(nil), w.AddStep(step)) }), nil
}

func encodeWrites(values []record.Value, writes state.Update) (_ []record.Value, err error) {
	defer catch(&err)
	for _, w := range writes {
		if d, replace := channel.Target(w); d != nil {
			data, err := d.Encode(w)
			if err != nil {
				return nil, err
			}
			values = append(values, record.Value{Channel: d.Name, Schema: d.Type.Hash, Replace: replace, Data: data})
		}
	}
	return values, nil
}

func encodeTask(n *node, send bool, args state.Update) (record.Task, error) {
	values, err := encodeWrites(nil, args)
	if err != nil {
		err = fmt.Errorf("a Send to %q: %w", n.name, err)
	}
	return record.Task{Node: n.name, Send: send, Args: values}, err
}

func (f *frontier) encodeFrontier() (stored record.Frontier, err error) {
	stored.Ran = nodeNames(f.ran)
	slices.Sort(stored.Ran)
	stored.Ran = slices.Compact(stored.Ran)
	stored.Tasks = make([]record.Task, len(f.tasks))
	for i := range f.tasks {
		t := &f.tasks[i]
		if stored.Tasks[i], err = encodeTask(t.node, t.send > 0, t.args); err != nil {
			return stored, fmt.Errorf("the routes of %s: %w", quoted(stored.Ran), err)
		}
		if t.extra != nil {
			stored.Tasks[i].Fired = f.prog.names(t.extra.fired)
		}
	}
	for i := range f.held {
		stored.Held = append(stored.Held, record.Task{Node: f.held[i].node.name, Fired: f.prog.names(f.held[i].firedFrom())})
	}
	for _, fill := range f.filling {
		if j := &f.prog.joins[fill.join]; j.to != endIndex || fill.count < len(j.from) {
			stored.Joins = append(stored.Joins, record.Join{
				To: f.prog.name(j.to), Index: slices.Index(f.prog.joinsTo(j.to), fill.join), Arrived: f.sourcesOf(fill, true),
			})
		}
	}
	return stored, nil
}

// storeResult makes one task's result durable, ahead of its siblings'.
func (f *frame) storeResult(t *task, a *attempt) (err error) {
	result := &record.Result{Caught: t.caught, Routes: make([]record.Task, len(t.hops))}
	if result.Writes, err = encodeWrites(nil, t.writes); err != nil {
		return err
	}
	for i, h := range t.hops {
		if result.Routes[i], err = encodeTask(&f.prog.nodes[h.to], h.send, h.args); err != nil {
			return err
		}
	}
	return f.run.wait(f.run.record(a, func(w *record.Work) []checkpoint.Op { return []checkpoint.Op{w.SetResult(result)} }))
}

// noteFailure records and reports a failed attempt. The task keeps its answers.
func (f *frame) noteFailure(ctx context.Context, a *attempt, err error) {
	if f.run.thread != nil {
		f.run.record(a, func(w *record.Work) []checkpoint.Op {
			note := record.Note{Attempts: int(a.number)}
			if w.Note != nil {
				note.Interrupts = w.Note.Interrupts
			}
			if ctx.Err() == nil {
				note.Error = err.Error()
			}
			return []checkpoint.Op{w.SetNote(&note)}
		})
	}
	if f.listening {
		a.emit(Event{Kind: TaskEnd, Err: err})
	}
}

func clearWork(w *record.Work) []checkpoint.Op  { return w.Clear(nil) }
func dropResult(w *record.Work) []checkpoint.Op { return []checkpoint.Op{w.SetResult(nil)} }
