// Package channel is the untyped inside of package state. A channel's type is
// erased once, here, so that the runner needs no generics and its users need no
// type assertions.
package channel

import (
	"errors"
	"fmt"
	"hash/fnv"
	"reflect"

	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/fold"
)

// ErrUnknown marks a read or write of a channel that is out of reach.
var ErrUnknown = errors.New("channel is not declared")

// A Def is one channel. Its address is its identity.
type Def struct {
	Name     string
	GoType   reflect.Type
	Type     *codec.Type
	Reduces  bool
	Adds     bool // see [fold.Reducer]
	Broken   bool // it was given a reducer with no func
	Prepares bool // its writes must pass through [Def.Prepare]
	hash     uint32
	typed
}

// typed is everything that needs the channel's type.
type typed interface {
	fold(old Write, writes []Write) Write
	reduce(old Write, writes []Write) Write
	postpone(old Write, writes []Write) Write
	pointer(cell Write) any
	copied(cell Write) any
	prepare(w Write, o Origin) (Write, error)
	wrap(ptr any, replace bool) Write
	diff(old, next Write) ([]codec.Edit, error)
}

// Of is a Def with its type.
type Of[T any] struct {
	Def
	reducer   fold.Reducer[T]
	copyOf    func(T) T // nil if assignment copies a T
	preparers []func(T, Origin) (T, error)

	reducing, replacing mode
}

// New declares a channel. The reducer may be nil.
func New[T any](name string, r *fold.Reducer[T]) *Of[T] {
	h := fnv.New32a()
	h.Write([]byte(name))
	t := reflect.TypeFor[T]()
	c := &Of[T]{copyOf: clone.For[T]()}
	c.Def = Def{Name: name, GoType: t, Type: codec.Analyze(t), hash: h.Sum32(), typed: c}
	c.reducing, c.replacing = mode{&c.Def, false}, mode{&c.Def, true}
	if r == nil {
		return c
	}
	c.reducer, c.Reduces, c.Adds = *r, true, r.Adds
	c.Broken = r.Pair == nil && r.Batch == nil
	if r.Copy != nil {
		c.copyOf = r.Copy
	}
	return c
}

// A Handle is a channel of any type.
type Handle interface {
	// Name returns the channel's name.
	Name() string
	def() *Def
}

// Ref is embedded in a typed handle to make it a Handle.
type Ref[T any] struct{ of *Of[T] }

// RefTo returns the Ref of c.
func RefTo[T any](c *Of[T]) Ref[T] { return Ref[T]{c} }

// Deref undoes RefTo.
func Deref[T any](r Ref[T]) *Of[T] { return r.of }

// Name returns the channel's name.
func (r Ref[T]) Name() string { return r.of.Name }

func (r Ref[T]) def() *Def {
	if r.of == nil {
		return nil
	}
	return &r.of.Def
}

// HandleOf undoes DefOf.
func HandleOf(d *Def) Handle { return untyped{d} }

type untyped struct{ of *Def }

func (u untyped) Name() string { return u.of.Name }
func (u untyped) def() *Def    { return u.of }

// DefOf returns the channel behind h, or nil if h was never initialised.
func DefOf(h Handle) *Def {
	if h == nil {
		return nil
	}
	return h.def()
}

func (d *Def) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("channel %q: %w", d.Name, err)
}

// Value returns a copy of what a cell or write holds. A nil cell holds the zero value.
func (d *Def) Value(cell Write) any { return d.copied(cell) }

// View is Value with no copy.
func (d *Def) View(cell Write) any { return reflect.ValueOf(d.pointer(cell)).Elem().Interface() }

// Encode returns what a cell or write holds, in its stored form.
func (d *Def) Encode(cell Write) ([]byte, error) {
	data, err := d.Type.Encode(d.pointer(cell))
	return data, d.fail(err)
}

// Decode makes a write of a stored form.
func (d *Def) Decode(stored []byte, replace bool) (Write, error) {
	return d.decodeWith(codec.Decode, stored, replace)
}

// Parse makes a write of JSON from outside, with or without mends.
func (d *Def) Parse(stored []byte, replace bool) (Write, error) {
	if err := d.Type.Schema.Check(stored); err != nil {
		return nil, d.fail(err)
	}
	return d.decodeWith(codec.DecodeStrict, stored, replace)
}

func (d *Def) decodeWith(decode func([]byte, any) error, stored []byte, replace bool) (Write, error) {
	ptr := reflect.New(d.GoType).Interface()
	if err := decode(stored, ptr); err != nil {
		return nil, d.fail(err)
	}
	return d.wrap(ptr, replace), nil
}

// Restored returns w as it would come back from a store, which may be w itself.
func (d *Def) Restored(w Write) (Write, error) {
	if d.Type.Exact {
		return w, nil
	}
	ptr, err := d.Type.Restored(d.pointer(w))
	if err != nil {
		return nil, d.fail(err)
	}
	_, replace := w.target()
	return d.wrap(ptr, replace), nil
}

// Diff returns the edits that turn the value of one cell into that of another. Any
// two cells will do, and old is nil if nothing has been stored.
func (d *Def) Diff(old, next Write) ([]codec.Edit, error) {
	edits, err := d.diff(old, next)
	return edits, d.fail(err)
}
