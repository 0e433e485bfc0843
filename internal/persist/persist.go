// Package persist turns a graph's frontiers and values into records, and back. It
// applies migrations on the way back, and brings format 1's subgraphs up to date.
// It runs no task.
//
// Encoding and decoding run the marshalers of users' types, which may panic.
package persist

import (
	"fmt"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/topo"
)

// A Program is what stored names and values have to fit. It never changes.
type Program struct {
	Topo      *topo.Graph
	Layout    *channel.Layout
	Channels  map[string]*channel.Def
	Subgraphs map[int32]Subgraph // by node
}

// A Subgraph is the program of a node, with the migrations that it was compiled with.
type Subgraph struct {
	*Program
	Migrations []Migration
}

// A Task is a node's turn as it is scheduled.
type Task struct {
	Node  int32
	Send  int32 // its place among the Sends, from 1; 0 for an ordinary task
	ID    record.Digest
	Args  []channel.Write
	Fired []int32 // if it has been held, the nodes whose edges to it fired
}

// A Result is what a finished task adds to its superstep.
type Result struct {
	Writes []channel.Write // those that are not for a channel are passed over
	Routes []plan.Route
	Sent   [][]channel.Write // by route; it is shorter if the last have no arguments
	Caught bool              // it failed, and takes its error route
}

// Args returns the arguments of one of the routes.
func (r *Result) Args(route int) []channel.Write {
	if route >= len(r.Sent) {
		return nil
	}
	return r.Sent[route]
}

// AddRoute adds a route, with its arguments if it is a Send.
func (r *Result) AddRoute(route plan.Route, args []channel.Write) {
	r.Routes = append(r.Routes, route)
	if len(args) == 0 {
		return
	}
	for len(r.Sent) < len(r.Routes) {
		r.Sent = append(r.Sent, nil)
	}
	r.Sent[len(r.Routes)-1] = args
}

// EncodeWrites returns the writes as they are stored.
func EncodeWrites(writes []channel.Write) (values []record.Value, _ error) {
	for _, w := range writes {
		d, replace := channel.Target(w)
		if d == nil {
			continue
		}
		data, err := d.Encode(w)
		if err != nil {
			return nil, err
		}
		values = append(values, record.Value{Channel: d.Name, Schema: d.Type.Hash, Replace: replace, Data: data})
	}
	return values, nil
}

// EncodeTask returns a task as it is stored.
func (p *Program) EncodeTask(t *Task) (record.Task, error) {
	stored := record.Task{Node: p.Topo.Name(t.Node), Send: t.Send > 0, ID: t.ID, Fired: p.Topo.Names(t.Fired)}
	var err error
	stored.Args, err = EncodeWrites(t.Args)
	if err != nil {
		return stored, fmt.Errorf("a Send to %q: %w", stored.Node, err)
	}
	return stored, nil
}

// EncodeResult returns a result as it is stored.
func (p *Program) EncodeResult(r *Result) (*record.Result, error) {
	writes, err := EncodeWrites(r.Writes)
	if err != nil {
		return nil, err
	}
	stored := &record.Result{Writes: writes, Caught: r.Caught, Routes: make([]record.Task, len(r.Routes))}
	for i, route := range r.Routes {
		stored.Routes[i], err = p.EncodeTask(&Task{Node: route.To, Args: r.Args(i)})
		if err != nil {
			return nil, err
		}
		stored.Routes[i].Send = route.Send
	}
	return stored, nil
}

// EncodeWaiting adds to stored the nodes and joins that wait in f.
func (p *Program) EncodeWaiting(stored *record.Frontier, f *plan.Frontier) {
	for _, held := range f.Held() {
		stored.Held = append(stored.Held, record.Task{Node: p.Topo.Name(held.Node), Fired: p.Topo.Names(held.Fired)})
	}
	for _, j := range f.Joins() {
		to := p.Topo.Joins[j.ID].To
		stored.Joins = append(stored.Joins, record.Join{
			To: p.Topo.Name(to), Index: slices.Index(p.Topo.JoinsTo(to), j.ID), Arrived: p.Topo.Names(j.Arrived),
		})
	}
}

// Log returns what history keeps of a result. It names every channel that was
// written, and holds the written values of those that withData picks.
func (p *Program) Log(t *Task, r *Result, withData func(*channel.Def) bool) (record.TaskLog, error) {
	log := record.TaskLog{ID: t.ID, Node: p.Topo.Name(t.Node), Send: int(t.Send)}
	for _, w := range r.Writes {
		d, replace := channel.Target(w)
		if d == nil {
			continue
		}
		v := record.Value{Channel: d.Name, Schema: d.Type.Hash, Replace: replace}
		if withData(d) {
			var err error
			v.Data, err = d.Encode(w)
			if err != nil {
				return log, &ChannelError{d, err}
			}
		} else if slices.ContainsFunc(log.Writes, func(earlier record.Value) bool { return earlier.Channel == d.Name }) {
			continue
		}
		log.Writes = append(log.Writes, v)
	}
	for _, route := range r.Routes {
		log.AddRoute(p.Topo.Name(route.To), route.Send)
	}
	return log, nil
}

// A ChannelError says that what was written to a channel cannot be stored.
type ChannelError struct {
	Channel *channel.Def
	Err     error
}

func (e *ChannelError) Error() string { return e.Err.Error() }
func (e *ChannelError) Unwrap() error { return e.Err }

// Exports are a subgraph's writes to the channels that its parent has too.
type Exports struct {
	Writes []channel.Write
	places map[*channel.Def]int // of the channels with no reducer, whose last write is all that counts
}

// Add keeps those of the writes that parent has a channel for.
func (e *Exports) Add(parent *channel.Layout, writes []channel.Write) {
	for _, w := range writes {
		d, _ := channel.Target(w)
		if d == nil || parent.Index(d) < 0 {
			continue
		}
		if at, ok := e.places[d]; ok {
			e.Writes[at] = w
			continue
		}
		if !d.Reduces {
			if e.places == nil {
				e.places = map[*channel.Def]int{}
			}
			e.places[d] = len(e.Writes)
		}
		e.Writes = append(e.Writes, w)
	}
}
