package graphtest

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/graph"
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

// picture shows a value in full, through its pointers.
func picture(value any) string {
	if data, err := json.Marshal(value); err == nil {
		return string(data)
	}
	return fmt.Sprintf("%+v", value)
}

// guard runs a node and, under ReadOnly, checks that s is as it was.
func (h *harness) guard(ctx context.Context, node string, s state.Snapshot, body graph.NodeFunc) (state.Update, error) {
	if !h.readOnly {
		return body(ctx, s)
	}
	before := map[string]string{}
	for channel, value := range s.All() {
		before[channel] = picture(value)
	}
	update, err := body(ctx, s)
	for channel, value := range s.All() {
		if after := picture(value); after != before[channel] {
			err := fmt.Errorf("%w: node %q changed channel %q from %.200s to %.200s; read it with Get, and return a write of the result",
				ErrMutated, node, channel, before[channel], after)
			h.mu.Lock()
			defer h.mu.Unlock()
			if h.mutated == nil {
				h.mutated = err
			}
			return nil, graph.Permanent(err)
		}
	}
	return update, err
}
