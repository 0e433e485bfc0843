package yamlgraph

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/termtext"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// statePrefix keeps the channels of declared keys apart from the run's own.
const statePrefix = "state."

// State holds the JSON of declared state keys. A key that is unset is null.
type State map[string]json.RawMessage

// A Key gives Go code typed access to the state key of that name. T is string,
// an integer or float type, a slice, or for a dict a map or struct.
type Key[T any] string

// Get returns the key's value, which is zero while it is unset. It fails if s
// lacks the key, or holds something that is not a T.
func (k Key[T]) Get(s State) (value T, err error) {
	raw, ok := s[string(k)]
	if !ok {
		return value, fmt.Errorf("%w: state key %q was not given; list it in the node's reads_state", state.ErrUnknownChannel, string(k))
	}
	if err := json.Unmarshal(raw, &value); err != nil {
		return value, fmt.Errorf("state key %q: %w", string(k), err)
	}
	return value, nil
}

// Write returns a node's contribution to the key, for [FuncOutput].
func (k Key[T]) Write(value T) Write {
	raw, _, err := codec.RoundTrip(&value)
	return Write{key: string(k), value: raw, err: err}
}

// A Write is a contribution to a state key, made by [Key.Write].
type Write struct {
	key   string
	value json.RawMessage
	err   error
}

// A slot is the channel of one declared key, with its Go type erased.
type slot struct {
	channel state.AnyChannel
	kind    StateType
	reset   state.Write
	read    func(state.Snapshot) any
	write   func(json.RawMessage) (state.Write, error)
}

type (
	list = []json.RawMessage
	dict = map[string]json.RawMessage
)

func newSlot(key StateKey) slot {
	switch {
	case key.Merge == MergeAppendList:
		return bind(key, reducer.Append[json.RawMessage](), list{})
	case key.Merge == MergeSumInt:
		return bind(key, reducer.Sum[int64](), 0)
	case key.Merge == MergeConcatStr:
		return bind(key, reducer.Concat(), "")
	case key.Type == TypeString:
		return bindWhole[string](key)
	case key.Type == TypeInteger:
		return bindWhole[int64](key)
	case key.Type == TypeFloat:
		return bindWhole[float64](key)
	case key.Type == TypeList:
		return bindWhole[list](key)
	default:
		return bindWhole[dict](key)
	}
}

// bindWhole makes the slot of a key that is nil until it is set.
func bindWhole[T any](key StateKey) slot {
	return bind(key, reducer.Func(func(old, next *T) *T {
		if old != nil && key.Merge == MergeFirstWrite {
			return old
		}
		return next
	}), nil)
}

func bind[T any](key StateKey, merge reducer.Reducer[T], start T) slot {
	channel := state.Reduced(statePrefix+key.Name, merge)
	return slot{
		channel: channel,
		kind:    key.Type,
		reset:   channel.Replace(start),
		read:    func(s state.Snapshot) any { return channel.Get(s) },
		write: func(raw json.RawMessage) (state.Write, error) {
			var value *T
			if err := json.Unmarshal(raw, &value); err != nil || value == nil {
				return nil, fmt.Errorf("state key %q takes a value of type %s, not the JSON value %s", key.Name, key.Type, termtext.Clip(string(raw), maxQuoted))
			}
			return channel.Write(*value), nil
		},
	}
}

// readState returns the keys that n is given.
func (w *Workflow) readState(n Node, s state.Snapshot) (State, error) {
	values := make(State, len(n.Reads))
	for _, key := range n.Reads {
		raw, err := codec.Marshal(w.slots[key].read(s))
		if err != nil {
			return nil, fmt.Errorf("state key %q: %w", key, err)
		}
		values[key] = raw
	}
	return values, nil
}

// writeState turns n's contributions into an update, or refuses them all.
func (w *Workflow) writeState(n Node, writes []Write) (state.Update, error) {
	var update state.Update
	for _, write := range writes {
		if !slices.Contains(n.Writes, write.key) {
			return nil, fmt.Errorf("%w: state key %q is not in the node's writes_state, which is %q", state.ErrUnknownChannel, write.key, n.Writes)
		}
		if write.err != nil {
			return nil, fmt.Errorf("state key %q: %w", write.key, write.err)
		}
		s := w.slots[write.key]
		if s.kind == TypeList && string(write.value) == "null" && n.Kind == KindFunc {
			write.value = json.RawMessage("[]") // a nil slice
		}
		next, err := s.write(write.value)
		if err != nil {
			return nil, err
		}
		update = append(update, next)
	}
	return update, nil
}

func (s State) writes() []Write {
	var writes []Write
	for _, key := range slices.Sorted(maps.Keys(s)) {
		writes = append(writes, Write{key: key, value: s[key]})
	}
	return writes
}
