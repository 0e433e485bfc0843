package persist

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/topo"
)

// ErrGraphChanged means that what is stored does not fit the program.
var ErrGraphChanged = errors.New("graph no longer fits the thread")

// A Migration renames a node, or converts or drops a channel.
type Migration struct {
	Node         bool
	Old, Current string
	From         *codec.Type
	To           *channel.Def
	Convert      func(record.Value) (channel.Write, error) // nil drops the channel
}

// A Decoder reads stored names and values as those of today's program, and gathers
// everything that does not fit: see [Decoder.Err]. Only the program ever chooses a
// Go type.
type Decoder struct {
	program    *Program
	migrations []Migration
	outer      *Decoder // of the graph around a subgraph
	path       []string
	schema     func(hash uint64) []byte
	stale      bool // it has met a value that was stored under another name or type
	*problems
}

// problems are shared by a decoder and those of its subgraphs.
type problems struct {
	refusals []string
	damage   error
}

// NewDecoder returns the decoder of a graph that is not a subgraph. schema finds
// the text of a stored schema.
func NewDecoder(p *Program, migrations []Migration, path []string, schema func(uint64) []byte) *Decoder {
	return &Decoder{program: p, migrations: migrations, path: path, schema: schema, problems: &problems{}}
}

// Inside returns the decoder of a node's subgraph, or nil if it is a plain node.
func (d *Decoder) Inside(node int32) *Decoder {
	sub, ok := d.program.Subgraphs[node]
	if !ok {
		return nil
	}
	path := append(slices.Clip(d.path), d.program.Topo.Name(node))
	return &Decoder{program: sub.Program, migrations: sub.Migrations, outer: d, path: path, schema: d.schema, problems: d.problems}
}

// Refuse notes something that does not fit.
func (d *Decoder) Refuse(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(d.path) > 0 {
		text = fmt.Sprintf("in %q, %s", strings.Join(d.path, "/"), text)
	}
	if !slices.Contains(d.refusals, text) {
		d.refusals = append(d.refusals, text)
	}
}

// Err returns all that did not fit, or else any damage that was found.
func (p *problems) Err() error {
	if len(p.refusals) > 0 {
		return fmt.Errorf("%w: %s", ErrGraphChanged, strings.Join(p.refusals, "; and "))
	}
	return p.damage
}

// Renamed returns what a stored node is called today.
func (d *Decoder) Renamed(name string) string {
	for _, m := range d.migrations {
		if m.Node && m.Old == name {
			return m.Current
		}
	}
	return name
}

// node returns the node that a stored task is for. It reports false if the node has
// been removed, or is missing.
func (d *Decoder) node(name string) (int32, bool) {
	index, ok := d.program.Topo.Target(d.Renamed(name))
	if !ok {
		d.Refuse("pending node %q is gone; use graph.WithRenamedNode", name)
	}
	return index, ok && index != topo.End
}

// nodes returns those of the named nodes that still exist.
func (d *Decoder) nodes(names []string) (found []int32) {
	for _, name := range names {
		if index, ok := d.program.Topo.Index(d.Renamed(name)); ok {
			found = append(found, index)
		}
	}
	return found
}

// A Frontier is a stored one, but for what waits in it.
type Frontier struct {
	Ran     []int32
	Tasks   []Task
	Removed []record.Digest // the tasks of nodes that a migration has removed
	Leaving Result          // only its routes are set
}

// Frontier decodes stored, and puts its held nodes and joins in waiting.
func (d *Decoder) Frontier(stored *record.Frontier, waiting *plan.Frontier) Frontier {
	f := Frontier{Ran: d.nodes(stored.Ran), Tasks: make([]Task, 0, len(stored.Tasks))}
	sends := int32(0)
	for _, st := range stored.Tasks {
		t := Task{ID: st.ID, Fired: d.nodes(st.Fired)}
		if st.Send {
			sends++
			t.Send = sends
		}
		var ok bool
		t.Node, ok = d.node(st.Node)
		if !ok {
			f.Removed = append(f.Removed, st.ID)
			continue
		}
		t.Args = d.args(st.Args, t.Node)
		f.Tasks = append(f.Tasks, t)
	}
	for _, st := range stored.Held {
		if node, ok := d.node(st.Node); ok {
			waiting.Hold(plan.Ready{Node: node, Fired: d.nodes(st.Fired)})
		}
	}
	for _, j := range stored.Joins {
		d.join(j, waiting)
	}
	d.routes(&f.Leaving, stored.Leaving)
	return f
}

// join finds the join that has all of the arrivals among its sources.
func (d *Decoder) join(stored record.Join, waiting *plan.Frontier) {
	to, ok := d.node(stored.To)
	if !ok && stored.To != topo.EndName {
		return
	}
	joins := d.program.Topo.JoinsTo(to)
	if stored.Index < len(joins) {
		joins = append([]int32{joins[stored.Index]}, joins...)
	}
	gone := slices.ContainsFunc(stored.Arrived, func(name string) bool {
		_, ok := d.program.Topo.Index(d.Renamed(name))
		return !ok && d.Renamed(name) != topo.EndName
	})
	arrived := d.nodes(stored.Arrived)
	for i := 0; i < len(joins) && !gone; i++ {
		if waiting.Arrive(joins[i], arrived) {
			return
		}
	}
	d.Refuse("%q had arrived at a join to %q, which the graph no longer has; if a node was renamed, use graph.WithRenamedNode",
		strings.Join(stored.Arrived, ", "), stored.To)
}

// Result decodes a finished task.
func (d *Decoder) Result(stored *record.Result) Result {
	r := Result{Writes: d.Writes(stored.Writes), Caught: stored.Caught}
	d.routes(&r, stored.Routes)
	return r
}

func (d *Decoder) routes(into *Result, stored []record.Task) {
	for _, route := range stored {
		if to, ok := d.node(route.Node); ok || route.Node == topo.EndName {
			into.AddRoute(plan.Route{To: to, Send: route.Send}, d.args(route.Args, to))
		}
	}
}

// args decodes the arguments of a Send, which may also set the channels of its
// target's subgraph. Those of a Send to the parent are the parent's to decode.
func (d *Decoder) args(values []record.Value, target int32) (writes []channel.Write) {
	if len(values) == 0 {
		return nil
	}
	if target < topo.End && d.outer != nil {
		name := strings.TrimPrefix(d.program.Topo.Name(target), topo.ParentPrefix)
		outer, _ := d.outer.node(name)
		return d.outer.args(values, outer)
	}
	inside := d.Inside(target)
	for _, v := range values {
		by := d
		if inside != nil && d.program.Channels[v.Channel] == nil && !d.migratesHere(v.Channel) {
			by = inside
		}
		if w := by.write(v); w != nil {
			writes = append(writes, w)
		}
	}
	return writes
}
