package graph

import (
	"fmt"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// An outlook is one look ahead: a walk through the supersteps to come, over the tasks that
// are certain to run in them.
type outlook struct {
	*scout
	frame      *frame
	footprints []footprint
	forecast   *plan.Forecast
	step       int // of the tasks in hand

	writes state.Update // of the finished tasks before that step, in merge order
	// writers has an unfinished node before that step for each channel that one may write.
	writers  map[*channel.Def]*node
	anything *node // one that has not declared its writes
	someone  *node // one that may write at all
	counted  int   // how many of the forecast's unknown nodes those cover
}

// lookAhead starts every task that may start early.
func (s *scout) lookAhead(steps int) {
	f := s.at.frame
	tasks := make([]*task, len(f.tasks))
	for i := range f.tasks {
		tasks[i] = &f.tasks[i]
		if started := f.started[f.tasks[i].ID]; started != nil {
			tasks[i] = started
		}
	}
	if !slices.ContainsFunc(tasks, s.hasFinished) {
		return
	}
	o := &outlook{scout: s, frame: f, footprints: f.g.prog.outline().footprints(), forecast: f.waiting.Forecast(), step: f.step + 1}
	for steps++; len(tasks) > 0 && (steps < f.stepLimit || !f.limited()); steps++ {
		tasks = o.advance(tasks)
	}
}

func (s *scout) hasFinished(t *task) bool { return !s.flying[t] && t.status == finished }

// advance moves past a superstep's tasks, and returns those that are certain in the next,
// having started the ones that it can. It returns none if the run may not get that far.
func (o *outlook) advance(tasks []*task) (next []*task) {
	var senders []*task
	var done []plan.Finished
	var unfinished []int32
	for _, t := range tasks {
		if o.hasFinished(t) {
			senders = append(senders, t)
			done = append(done, t.finished())
		} else {
			unfinished = append(unfinished, t.node.index)
		}
	}
	ready := o.forecast.Advance(done, unfinished)
	if !o.takeWrites(senders) || !o.takeUnknown() {
		return nil
	}
	o.step++
	for _, node := range ready {
		id := record.TaskID(o.frame.epoch, o.step, o.frame.g.prog.nodes[node].name)
		next = append(next, o.task(persist.Task{Node: node, ID: id}))
	}
	for _, sender := range senders {
		sends := 0
		for j, route := range sender.result.Routes {
			if route.Send {
				sends++
				next = append(next, o.task(persist.Task{Node: route.To, ID: record.SendID(sender.ID, sends), Send: unplaced, Args: sender.result.Args(j)}))
			}
		}
	}
	if slices.ContainsFunc(o.forecast.Maybe(), o.pausesBefore) || slices.ContainsFunc(next, func(t *task) bool { return o.pausesBefore(t.node.index) }) {
		return nil
	}
	o.start(next)
	return next
}

// unplaced stands for an early Send's place, which depends on its unfinished siblings.
const unplaced = -1

func (o *outlook) pausesBefore(node int32) bool {
	return slices.Contains(o.frame.limits.pauseBefore, o.frame.g.prog.nodes[node].name)
}

// takeWrites adds those of a superstep's finished tasks. It reports false if the run
// stops after that step: by a route, at a breakpoint, or on a conflict.
func (o *outlook) takeWrites(done []*task) bool {
	writers := map[*channel.Def]*task{}
	for _, t := range done {
		leaves := slices.ContainsFunc(t.result.Routes, func(r plan.Route) bool { return r.To < topo.End })
		if leaves || slices.Contains(o.frame.limits.pauseAfter, t.node.name) {
			return false
		}
		for _, w := range t.result.Writes {
			d, _ := channel.Target(w)
			if d == nil || d.Reduces {
				continue
			}
			if writers[d] != nil && writers[d] != t {
				return false
			}
			writers[d] = t
		}
		o.writes = append(o.writes, t.result.Writes...)
	}
	return true
}

// takeUnknown notes what the unfinished nodes may write. It reports false if one of them
// may stop the run.
func (o *outlook) takeUnknown() bool {
	unknown := o.forecast.Unknown()
	for _, index := range unknown[o.counted:] {
		n, fp := &o.frame.g.prog.nodes[index], &o.footprints[index]
		if fp.halts || slices.Contains(o.frame.limits.pauseAfter, n.name) {
			return false
		}
		if fp.writes.all {
			o.anything, o.someone = n, n
		}
		for _, d := range fp.writes.defs {
			put(&o.writers, d, n)
			o.someone = n
		}
	}
	o.counted = len(unknown)
	return true
}

// task returns the task that has started as scheduled, or else one that has not.
func (o *outlook) task(scheduled persist.Task) *task {
	f := o.frame
	if t := f.started[scheduled.ID]; t != nil {
		return t
	}
	t := &task{Task: scheduled, frame: f, node: &f.g.prog.nodes[scheduled.Node], taskExtra: &taskExtra{early: &early{step: o.step}}}
	if f.stored() {
		restoreIfEarly(t)
	}
	if t.status == finished {
		put(&f.started, t.ID, t)
	}
	return t
}

// start starts those of a superstep's tasks that nothing stands in the way of.
func (o *outlook) start(tasks []*task) {
	f := o.frame
	var seen *channel.Snapshot
	for _, t := range tasks {
		if f.started[t.ID] != nil || t.status != ready {
			continue
		}
		fp := &o.footprints[t.Node]
		if why := o.obstacle(t.node, fp); why != nil {
			if f.listening {
				put(&o.notes, t.ID, why())
			}
			continue
		}
		if seen == nil {
			seen = new(f.state.Later(o.writes))
		}
		t.early.state = *seen
		if f.listening {
			t.serial = f.run.serials.Add(1)
		}
		if f.stored() {
			mark := fp.stored(t.node.name)
			mark.Step = t.early.step
			f.run.thread.Task(f.work, t.ID).MarkEarly(mark)
		}
		put(&f.started, t.ID, t)
		o.launch(t)
	}
}

// obstacle returns nil if no unfinished node can write what n reads, and otherwise words for why not.
func (o *outlook) obstacle(n *node, fp *footprint) func() string {
	switch {
	case fp.reads.all && o.someone != nil:
		return func() string {
			return fmt.Sprintf("it waited for %q, since %q may read any channel; declare its graph.Reads", o.someone.name, n.name)
		}
	case len(fp.reads.defs) > 0 && o.anything != nil:
		return func() string {
			return fmt.Sprintf("it waited for %q, which may write any channel; declare that node's graph.Writes", o.anything.name)
		}
	}
	for _, d := range fp.reads.defs {
		if writer := o.writers[d]; writer != nil {
			return func() string { return fmt.Sprintf("it waited for %q, which may write channel %q", writer.name, d.Name) }
		}
	}
	return nil
}
