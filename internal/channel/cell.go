package channel

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/superstep/superstep/internal/codec"
)

// A Write is one entry of an update. The same immutable objects serve as the
// cells of a snapshot, so committing a plain write copies nothing.
type Write interface {
	target() (def *Def, replace bool)
}

// Target returns the channel that w writes, or nil if w is a route.
func Target(w Write) (def *Def, replace bool) { return w.target() }

// Other is embedded by a Write that is not for a channel.
type Other struct{}

func (Other) target() (*Def, bool) { return nil, false }

type write[T any] struct {
	*mode
	value T
}

// A mode is a way to write a channel. Each has two, shared by all of its writes.
type mode struct {
	def     *Def
	replace bool
}

func (w *write[T]) target() (*Def, bool) { return w.def, w.replace }

func (w *write[T]) String() string {
	if w.replace {
		return fmt.Sprintf("%s:=%s", w.def.Name, Show(w.value))
	}
	return fmt.Sprintf("%s=%s", w.def.Name, Show(w.value))
}

// Equal lets go-cmp compare writes.
func (w *write[T]) Equal(other Write) bool { return reflect.DeepEqual(Write(w), other) }

// MarshalJSON includes the mends, so that [Def.Parse] can restore the value exactly.
func (w *write[T]) MarshalJSON() ([]byte, error) {
	stored, err := w.def.Type.Encode(&w.value)
	if err != nil { // a graph with no thread may hold what cannot be stored
		stored, err = json.Marshal(&w.value)
	}
	if err != nil {
		return nil, err
	}
	value, mends := codec.SplitToSend(stored)
	return codec.Marshal(struct {
		Channel string          `json:"channel"`
		Value   json.RawMessage `json:"value"`
		Mends   json.RawMessage `json:"mends,omitzero"`
		Replace bool            `json:"replace,omitzero"`
	}{w.def.Name, value, mends, w.replace})
}

// Show prints a value for people.
func Show(v any) string {
	switch v.(type) {
	case string, []string:
		return fmt.Sprintf("%q", v)
	}
	return fmt.Sprintf("%+v", v)
}

// own returns a copy of v that shares nothing with it.
func (c *Of[T]) own(v T) T {
	if c.copyOf == nil {
		return v
	}
	return c.copyOf(v)
}

// Write makes a write of a copy of v.
func (c *Of[T]) Write(v T, replace bool) Write { return c.hold(c.own(v), replace) }

// hold makes a write of v itself, which nobody may change afterwards.
func (c *Of[T]) hold(v T, replace bool) Write {
	w := &write[T]{&c.reducing, v}
	if replace {
		w.mode = &c.replacing
	}
	return w
}

// Get is View, but returns a copy.
func (c *Of[T]) Get(s Snapshot) T { return c.own(c.View(s)) }

// View reads the channel, and panics with an ErrUnknown if s does not have it.
func (c *Of[T]) View(s Snapshot) T {
	cell := s.find(&c.Def)
	if w, ok := cell.(*write[T]); ok {
		return w.value
	}
	return c.read(cell)
}

func (c *Of[T]) read(cell Write) (zero T) {
	switch cell := cell.(type) {
	case *write[T]:
		return cell.value
	case *grown[T]:
		return cell.value
	case *lazy[T]:
		return c.read(cell.force())
	}
	return zero
}

func (c *Of[T]) pointer(cell Write) any { return new(c.read(cell)) }

func (c *Of[T]) copied(cell Write) any { return c.own(c.read(cell)) }

// wrap copies even a value that was just decoded, whose slices have spare room.
func (c *Of[T]) wrap(ptr any, replace bool) Write { return c.Write(*ptr.(*T), replace) }

// reduce folds writes into old, starting from the last one that replaces the value.
func (c *Of[T]) reduce(old Write, writes []Write) Write {
	for i, w := range slices.Backward(writes) {
		if !c.Reduces || w.(*write[T]).replace || i == 0 && old == nil && c.reducer.Seeded {
			old, writes = w, writes[i+1:]
			break
		}
	}
	if len(writes) == 0 {
		return old
	}
	value := c.read(old)
	if c.reducer.Foreign {
		value = c.own(value)
		for _, w := range writes {
			value = c.reducer.Pair(value, c.own(w.(*write[T]).value))
		}
		return c.Write(value, false)
	}
	if c.reducer.Pair != nil {
		for _, w := range writes {
			value = c.reducer.Pair(value, w.(*write[T]).value)
		}
		return c.hold(value, false)
	}
	return c.grow(old, writes)
}
