package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/record"
)

// The keys of the engine's own safeguards, for clearing one with [WithSafeguard].
const (
	StepLimitKey   = "graph/step-limit"
	ConcurrencyKey = "graph/concurrency"
	SendLimitKey   = "graph/send-limit"
	PauseBeforeKey = "graph/pause-before"
	PauseAfterKey  = "graph/pause-after"
)

// WithSafeguard sets a limit that nodes read with [Safeguards]. The value must
// marshal to JSON. This is how package budget sets its caps.
//
// Given to Compile, it is the graph's own. Given through With, it is stored with the
// run, and holds at every later Resume until one replaces it. A nil value clears the
// stored one, so that the graph's own holds again. New input starts afresh.
//
// Only those of the run's own graph count, and not a subgraph's or a called graph's.
func WithSafeguard(key string, value any) Option {
	data, err := json.Marshal(value)
	clears := string(data) == "null"
	if clears {
		data = nil
	}
	return func(c *config) {
		if clears {
			c.restore(key, &c.ownLimits)
		}
		c.require(err == nil, "safeguard %q cannot be stored: %v", key, err)
		if c.amended {
			c.givenGuards = added(c.givenGuards, record.Safeguard{Key: key, Value: data})
		} else {
			c.ownGuards = overlay(c.ownGuards, []record.Safeguard{{Key: key, Value: data}})
		}
	}
}

// overlay returns list with each change made. A change with no value removes its key.
func overlay(list record.SafeguardList, changes []record.Safeguard) record.SafeguardList {
	if len(changes) == 0 {
		return list
	}
	list = slices.Clone(list)
	for _, change := range changes {
		at, found := slices.BinarySearchFunc(list, change.Key, func(s record.Safeguard, key string) int { return strings.Compare(s.Key, key) })
		if found {
			list = slices.Delete(list, at, at+1)
		}
		if change.Value != nil {
			list = slices.Insert(list, at, change)
		}
	}
	return list
}

// Safeguards visits the running run's safeguards whose keys start with prefix, in
// order of key. One that is not a T fails the node.
func Safeguards[T any](ctx context.Context, prefix string) iter.Seq2[string, T] {
	noteInquiry(ctx, "graph.Safeguards")
	return func(yield func(string, T) bool) {
		a := attemptOf(ctx)
		if a == nil {
			return
		}
		for _, s := range a.frame.run.safeguards {
			if !strings.HasPrefix(s.Key, prefix) {
				continue
			}
			var value T
			if err := json.Unmarshal(s.Value, &value); err != nil {
				panic(fmt.Errorf("%w: safeguard %q was stored as another type: %w", ErrGraphChanged, s.Key, err))
			}
			if !yield(s.Key, value) {
				return
			}
		}
	}
}

// SafeguardsOf returns the JSON of the safeguards that an option sets, by key, with null
// for one that it clears. So a host can store the option, and later give it again by
// [WithSafeguard]. It fails if the option is faulty for g, or sets none.
func (g *Graph) SafeguardsOf(option Option) (map[string]json.RawMessage, error) {
	with := g.With(option)
	if with.err != nil {
		return nil, with.err
	}
	var byKey map[string]json.RawMessage
	for _, s := range with.givenGuards[len(g.givenGuards):] {
		put(&byKey, s.Key, json.RawMessage("null"))
		if s.Value != nil {
			byKey[s.Key] = s.Value
		}
	}
	if byKey == nil {
		return nil, fmt.Errorf("%w: the option is not a cap, a breakpoint or a limit, so it cannot be stored", ErrInvalid)
	}
	return byKey, nil
}

// limits are the engine's own safeguards.
type limits struct {
	stepLimit, concurrency, sendLimit int
	hasStepLimit, hasSendLimit        bool
	pauseBefore, pauseAfter           []string
}

// guard records an option that sets one of the limits, if it came through With.
func (c *config) guard(key string, value any) {
	if c.amended {
		set := c.limits // No breakpoints at all is not a return to the graph's own.
		WithSafeguard(key, value)(c)
		c.limits = set
	}
}

// restore sets the limit that has the given key, if any does, to what it is in own.
func (l *limits) restore(key string, own *limits) {
	switch key {
	case StepLimitKey:
		l.stepLimit, l.hasStepLimit = own.stepLimit, own.hasStepLimit
	case ConcurrencyKey:
		l.concurrency = own.concurrency
	case SendLimitKey:
		l.sendLimit, l.hasSendLimit = own.sendLimit, own.hasSendLimit
	case PauseBeforeKey:
		l.pauseBefore = own.pauseBefore
	case PauseAfterKey:
		l.pauseAfter = own.pauseAfter
	}
}

// withStored returns l, but for the limits that are stored with the run.
func (l *limits) withStored(stored record.SafeguardList, decoder func() *persist.Decoder) (*limits, error) {
	if len(stored) == 0 {
		return l, nil
	}
	next := *l
	for _, s := range stored {
		var err error
		switch s.Key {
		case StepLimitKey:
			next.hasStepLimit = true
			err = json.Unmarshal(s.Value, &next.stepLimit)
		case ConcurrencyKey:
			err = json.Unmarshal(s.Value, &next.concurrency)
		case SendLimitKey:
			next.hasSendLimit = true
			err = json.Unmarshal(s.Value, &next.sendLimit)
		case PauseBeforeKey:
			next.pauseBefore, err = storedNodes(s.Value, decoder())
		case PauseAfterKey:
			next.pauseAfter, err = storedNodes(s.Value, decoder())
		}
		if err != nil {
			return nil, fmt.Errorf("%w: safeguard %q: %w", ErrInvalid, s.Key, err)
		}
	}
	return &next, nil
}

func storedNodes(data []byte, d *persist.Decoder) (names []string, err error) {
	err = json.Unmarshal(data, &names)
	for i, name := range names {
		names[i] = d.Renamed(name)
	}
	return names, err
}
