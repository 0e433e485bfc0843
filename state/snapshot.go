package state

import (
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
)

// A Snapshot is the value of every channel at one moment. It never changes, so
// it is safe to keep and to share. Read it with [Channel.Get].
type Snapshot channel.Snapshot

// NewSnapshot builds a snapshot for testing a node or router as a plain func.
// Any channel that it was not given reads as zero.
func NewSnapshot(writes ...Write) Snapshot { return Snapshot{}.Apply(writes) }

// Apply returns s after the update, using the reducers. It ignores routes.
func (s Snapshot) Apply(u Update) Snapshot { return Snapshot(channel.Snapshot(s).Apply(u)) }

// All visits each channel's name and a copy of its value, in the order declared.
func (s Snapshot) All() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for def, cell := range channel.Snapshot(s).All() {
			if !yield(def.Name, def.Value(cell)) {
				return
			}
		}
	}
}

// Equal reports whether every channel reads the same in both, counting one that
// a snapshot lacks as zero. go-cmp uses it; for a large state, a diff of
// maps.Collect(s.All()) is easier to read.
func (s Snapshot) Equal(other Snapshot) bool { return codec.Identical(s.nonzero(), other.nonzero()) }

func (s Snapshot) nonzero() map[string]any {
	values := map[string]any{}
	for def, cell := range channel.Snapshot(s).All() {
		v := def.View(cell)
		if v != nil && !reflect.ValueOf(v).IsZero() {
			values[def.Name] = v
		}
	}
	return values
}

// String shows each channel and its value.
func (s Snapshot) String() string {
	var parts []string
	for def, cell := range channel.Snapshot(s).All() {
		parts = append(parts, def.Name+"="+channel.Show(def.View(cell)))
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// MarshalJSON returns an object with a member for each channel.
func (s Snapshot) MarshalJSON() ([]byte, error) {
	members := map[string]json.RawMessage{}
	for name, entry := range s.Entries() {
		data, err := entry.MarshalJSON()
		if err != nil {
			return nil, err
		}
		members[name] = data
	}
	return json.Marshal(members)
}

// A Write is one entry of an [Update]: the result of [Channel.Write] or
// [Channel.Replace], or a graph.Route. Nothing else implements it.
type Write = channel.Write

// An Update is what a node returns: writes, applied in order. A nil Update
// changes nothing. As JSON it is a list of objects with "channel" and "value".
type Update []Write

// Equal reports whether both have the same writes in the same order. go-cmp
// uses it.
func (u Update) Equal(other Update) bool {
	return slices.EqualFunc(u, other, func(a, b Write) bool { return reflect.DeepEqual(a, b) })
}

// String shows each write as name=value, or name:=value for a Replace.
func (u Update) String() string { return fmt.Sprint([]Write(u)) }
