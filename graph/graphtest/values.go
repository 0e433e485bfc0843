package graphtest

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/state"
)

func diffValues(want, got any, more ...cmp.Option) string {
	everyField := cmp.Exporter(func(reflect.Type) bool { return true })
	times := ignoreTagged("ignore", func(reflect.Value) bool { return true })
	return cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateNaNs(), everyField, times, cmp.Options(more))
}

// Diff returns "" if two values are the same, and otherwise a diff (-want +got).
// Empty equals nil. A struct's field that is tagged `graphtest:"ignore"`, as the time
// of an agent's message is, is never compared. One tagged `graphtest:"generated"`, as
// its ID is, is compared only if want sets it.
func Diff[T any](want, got T) string {
	return diffValues(want, got, ignoreTagged("generated", reflect.Value.IsZero))
}

// ignoreTagged ignores a field with that tag if when accepts the wanted value.
func ignoreTagged(tag string, when func(want reflect.Value) bool) cmp.Option {
	return cmp.FilterPath(func(path cmp.Path) bool {
		field, ok := path.Last().(cmp.StructField)
		if !ok || path.Index(-2).Type().Field(field.Index()).Tag.Get("graphtest") != tag {
			return false
		}
		want, _ := field.Values()
		return when(want)
	}, cmp.Ignore())
}

// A sighting is a channel's value at one moment.
type sighting struct {
	value any    // a copy
	text  string // its JSON, which reaches through the pointers that a copy shares; "" if it has none
}

func sight(value any) sighting {
	text, _ := json.Marshal(value)
	return sighting{value, string(text)}
}

func (s sighting) String() string {
	if s.text == "" {
		return fmt.Sprintf("%+v", s.value)
	}
	return s.text
}

// guard runs a node and, under ReadOnly, checks that s is as it was.
func (h *harness) guard(ctx context.Context, node string, s state.Snapshot, body graph.NodeFunc) (state.Update, error) {
	if !h.readOnly {
		return body(ctx, s)
	}
	seen := map[string]sighting{}
	for channel, value := range s.All() {
		seen[channel] = sight(value)
	}
	update, err := body(ctx, s)
	for channel, value := range s.All() {
		before, after := seen[channel], sight(value)
		if before.text != after.text || !codec.Identical(before.value, after.value) {
			return nil, h.blame(fmt.Errorf("%w: node %q changed channel %q from %.200s to %.200s; read it with Get, and return a write of the result",
				ErrMutated, node, channel, before, after))
		}
	}
	return update, err
}

// blame keeps the first change that was caught, and returns err for the node to fail with.
func (h *harness) blame(err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.mutated == nil {
		h.mutated = err
	}
	return graph.Permanent(err)
}
