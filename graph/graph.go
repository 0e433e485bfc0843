package graph

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// A Graph is a compiled graph. It never changes, and is safe for any number of
// concurrent runs.
type Graph struct {
	prog  *program
	cache *thread.Cache
	err   error // from options given to With
	config
}

// With returns a cheap copy of g with more options. If one of them is faulty,
// every run of the copy returns a [*CompileError], until a further With replaces it.
func (g *Graph) With(options ...Option) *Graph {
	c := *g
	WithOptions(options...)(&c.config)
	faults := checkOptions(&c)
	if len(c.checks) > len(g.checks) || g.err != nil {
		faults = append(faults, runChecks(&c, c.checks)...)
	}
	c.err = nil
	if len(faults) > 0 {
		c.err = &CompileError{faults}
	}
	return &c
}

// Name returns the name that was given by [WithName].
func (g *Graph) Name() string { return g.name }

// Err returns the [*CompileError] of a graph that With has given a faulty option, or nil.
func (g *Graph) Err() error { return g.err }

// Invoke runs the graph from Start, and returns its final state. The input is
// merged as if Start had written it. With an error it returns the state so far.
//
// There is no thread, so nothing is stored and the run cannot pause. For that,
// see [Graph.Thread].
//
// If ctx is a node's, the graph runs as part of that node's run instead. It has the
// run's caps, middleware, events and keys. On a thread its steps are stored, and it
// may pause, which is [ErrWaiting] to the node. When the node runs again and makes
// the same call, the graph goes on from where it had got. See [Detach].
func (g *Graph) Invoke(ctx context.Context, input state.Update) (state.Snapshot, error) {
	return g.execute(ctx, &request{input: input})
}

// Stream is like [Graph.Invoke], but yields the run's events as they happen. The
// last one is [RunEnd], and only it comes with an error.
//
// The run waits for the loop's body, which may be called from the goroutine of
// any task, though never twice at once. Leaving the loop cancels the run.
func (g *Graph) Stream(ctx context.Context, input state.Update) iter.Seq2[Event, error] {
	return g.stream(ctx, request{input: input})
}

func (g *Graph) stream(ctx context.Context, req request) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		req := req
		req.yield = yield
		_, _ = g.execute(ctx, &req) // both arrive with the last event
	}
}

// ParseUpdate reads an update from JSON, for callers that lack the channels'
// handles. It takes an object with a member for each channel to write, or the
// list of writes that a [state.Update] marshals to, in which a write may have
// "replace": true. If the graph has declared its [Builder.Inputs], it refuses any other channel.
func (g *Graph) ParseUpdate(data []byte) (state.Update, error) {
	return g.prog.parse(data, g.prog.inputs)
}

// ParseEdit is [Graph.ParseUpdate] for [Thread.Edit] and [Thread.Update], which may write
// any channel.
func (g *Graph) ParseEdit(data []byte) (state.Update, error) { return g.prog.parse(data, port{}) }

func (p *program) parse(data []byte, allowed port) (state.Update, error) {
	type write struct {
		Channel string          `json:"channel"`
		Value   json.RawMessage `json:"value"`
		Mends   json.RawMessage `json:"mends"`
		Replace bool            `json:"replace"`
	}
	var writes []write
	var members map[string]json.RawMessage
	into := any(&members)
	if bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \t\r\n"), []byte("[")) {
		into = &writes
	}
	if err := codec.Parse(data, into); err != nil {
		return nil, fmt.Errorf("%w: an update must be a JSON object of channels and values: %w", ErrInvalid, err)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		writes = append(writes, write{Channel: name, Value: members[name]})
	}
	update := make(state.Update, len(writes))
	for i, w := range writes {
		d := p.Channels[w.Channel]
		if allowed.declared != nil && !slices.Contains(allowed.defs, d) {
			return nil, fmt.Errorf("%w: %q; the graph's Inputs are [%s]", state.ErrUnknownChannel, w.Channel, quoted(channelNames(allowed.declared)))
		}
		if d == nil {
			return nil, fmt.Errorf("%w: %q; the graph has %s", state.ErrUnknownChannel, w.Channel, quoted(slices.Sorted(maps.Keys(p.Channels))))
		}
		var err error
		update[i], err = d.Parse(codec.Join(w.Value, w.Mends), w.Replace)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	return update, nil
}
