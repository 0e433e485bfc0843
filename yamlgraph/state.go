package yamlgraph

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/state"
)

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

func (s State) writes() []Write {
	var writes []Write
	for _, key := range slices.Sorted(maps.Keys(s)) {
		writes = append(writes, Write{key: key, value: s[key]})
	}
	return writes
}
