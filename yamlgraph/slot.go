package yamlgraph

import (
	"encoding/json"
	"fmt"

	"github.com/superstep/superstep/internal/termtext"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// statePrefix keeps the channels of declared keys apart from the run's own.
const statePrefix = "state."

// A slot is the channel of one declared key, with its Go type erased.
type slot struct {
	channel  state.AnyChannel
	typeName string
	reset    state.Write
	read     func(state.Snapshot) any
	write    func(json.RawMessage) (state.Write, error)
}

// The Go types of lists and dicts keep their items as JSON, so that no number is rounded.
type (
	jsonList = []json.RawMessage
	jsonDict = map[string]json.RawMessage
)

func newSlot(key StateKey) slot {
	switch {
	case key.Merge == mergeAppendList:
		return bind(key, reducer.Append[json.RawMessage](), jsonList{})
	case key.Merge == mergeSumInt:
		return bind(key, checkedSum(key.Name), 0)
	case key.Merge == mergeConcatStr:
		return bind(key, reducer.Concat(), "")
	case key.Type == typeString:
		return bindWhole[string](key)
	case key.Type == typeInteger:
		return bindWhole[int64](key)
	case key.Type == typeFloat:
		return bindWhole[float64](key)
	case key.Type == typeList:
		return bindWhole[jsonList](key)
	default:
		return bindWhole[jsonDict](key)
	}
}

// checkedSum fails the run where a sum would wrap around, since a model chooses its terms.
// A panic is a reducer's only way to fail, and the engine returns it as an error.
func checkedSum(key string) reducer.Reducer[int64] {
	checked := reducer.Func(func(old, next int64) int64 {
		sum := old + next
		if (sum > old) != (next > 0) {
			panic(fmt.Errorf("state key %q: %d plus %d does not fit in 64 bits", key, old, next))
		}
		return sum
	})
	checked.Adds = true // as for reducer.Sum, so that an edit may come before a waiting write
	return checked
}

// bindWhole makes the slot of a key that is nil until it is set.
func bindWhole[T any](key StateKey) slot {
	return bind(key, reducer.Func(func(old, next *T) *T {
		if old != nil && key.Merge == mergeFirstWrite {
			return old
		}
		return next
	}), nil)
}

func bind[T any](key StateKey, merge reducer.Reducer[T], start T) slot {
	channel := state.Reduced(statePrefix+key.Name, merge)
	return slot{
		channel:  channel,
		typeName: key.Type,
		reset:    channel.Replace(start),
		read:     func(s state.Snapshot) any { return channel.View(s) },
		write: func(raw json.RawMessage) (state.Write, error) {
			var value *T
			err := json.Unmarshal(raw, &value)
			if err != nil || value == nil {
				return nil, fmt.Errorf("state key %q takes a value of type %s, not the JSON value %s", key.Name, key.Type, termtext.Clip(string(raw), maxQuoted))
			}
			return channel.Write(*value), nil
		},
	}
}
