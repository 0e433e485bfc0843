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

func diffValues(want, got map[string]any) string {
	return cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateNaNs(), cmp.Exporter(func(reflect.Type) bool { return true }))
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
