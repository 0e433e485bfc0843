// Package clone copies values deeply, so that a change to the copy, at any
// depth, reaches nobody who holds the original.
//
// Slices, maps, structs and what an interface holds are copied, unexported fields
// included. A pointer is copied if its type can be stored, as *big.Int can. Any
// other, such as *sql.DB, is taken for a live object and is shared, as are funcs,
// channels, map keys, and errors held in an interface.
//
// A copied slice has no spare capacity, so those who share it may append to it.
// Two references to one thing become two things, as they do in a store, unless
// the type could hold a cycle: then the copy has the shape of the original.
package clone

import (
	"maps"
	"reflect"
	"unsafe"
)

// Of returns a deep copy of v.
func Of[T any](v T) T {
	p := planOf(reflect.TypeFor[T]())
	if p == nil {
		return v
	}
	return run(p, v)
}

// Any is [Of] for a value whose type is not known.
func Any(v any) any {
	var c copier
	return c.dynamic(v)
}

// For returns what [Of] does to a T, or nil if assignment already copies a T.
func For[T any]() func(T) T {
	p := planOf(reflect.TypeFor[T]())
	if p == nil {
		return nil
	}
	for _, direct := range commonCopies {
		if copyOf, ok := direct.(func(T) T); ok {
			return copyOf
		}
	}
	return func(v T) T { return run(p, v) }
}

// commonCopies spare the commonest types the cost of reflection, which is most of a small copy's.
var commonCopies = []any{flatSlice[string], flatSlice[byte], flatSlice[int], flatSlice[int64], flatSlice[float32], flatSlice[float64]}

func flatSlice[E any](items []E) []E {
	if items == nil {
		return nil
	}
	own := make([]E, len(items))
	copy(own, items)
	return own
}

func run[T any](p *plan, v T) T {
	var c copier
	c.detach(p, reflect.ValueOf(&v).Elem())
	return v
}

// A copier makes one copy. It remembers what it has copied of the types that
// could lead back to themselves.
type copier struct {
	copies map[origin]reflect.Value
}

// An origin identifies a pointer, map or slice of the original.
type origin struct {
	at     unsafe.Pointer
	length int
	t      reflect.Type
}

func (c *copier) remember(from origin, to reflect.Value) {
	if c.copies == nil {
		c.copies = map[origin]reflect.Value{}
	}
	c.copies[from] = to
}

// detach takes v, a settable shallow copy, and replaces all that it refers to.
func (c *copier) detach(p *plan, v reflect.Value) {
	switch p.kind {
	case reflect.Struct:
		if p.isLock {
			v.SetZero()
		}
		for _, f := range p.fields {
			c.detach(f.plan, f.of(v))
		}
	case reflect.Array:
		c.detachItems(p.elem, v)
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(reflect.ValueOf(c.dynamic(v.Interface())))
		}
	default:
		if !v.IsNil() {
			c.detachReference(p, v)
		}
	}
}

func (c *copier) detachItems(elem *plan, v reflect.Value) {
	if elem == nil {
		return
	}
	for i := range v.Len() {
		c.detach(elem, v.Index(i))
	}
}

func (c *copier) detachReference(p *plan, v reflect.Value) {
	from := origin{at: v.UnsafePointer(), t: v.Type()}
	if p.kind == reflect.Slice {
		from.length = v.Len()
	}
	if p.tracked {
		known, ok := c.copies[from]
		if ok {
			v.Set(known)
			return
		}
	}
	switch p.kind {
	case reflect.Slice:
		fresh := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(fresh, v)
		if p.tracked {
			c.remember(from, fresh)
		}
		c.detachItems(p.elem, fresh)
		v.Set(fresh)
	case reflect.Map:
		v.Set(c.copyMap(p, v, from))
	default:
		v.Set(c.copyPointer(p, v, from))
	}
}

func (c *copier) copyPointer(p *plan, v reflect.Value, from origin) reflect.Value {
	fresh := reflect.New(v.Type().Elem())
	fresh.Elem().Set(v.Elem())
	if p.tracked {
		c.remember(from, fresh)
		c.rememberParts(p.elem, v.Elem(), fresh.Elem())
	}
	if p.elem != nil {
		c.detach(p.elem, fresh.Elem())
	}
	return fresh
}

// rememberParts lets a pointer to a field of old become one to that field of
// fresh. The elements of a linked list point so to its root.
func (c *copier) rememberParts(p *plan, old, fresh reflect.Value) {
	if p == nil {
		return
	}
	for _, f := range p.fields {
		if f.plan.kind == reflect.Struct {
			part, copied := f.of(old), f.of(fresh)
			c.remember(origin{at: part.Addr().UnsafePointer(), t: part.Addr().Type()}, copied.Addr())
			c.rememberParts(f.plan, part, copied)
		}
	}
}

func (c *copier) copyMap(p *plan, v reflect.Value, from origin) reflect.Value {
	// Package maps copies many times faster than package reflect can.
	switch m := v.Interface().(type) {
	case map[string]string:
		return reflect.ValueOf(maps.Clone(m))
	case map[string]int:
		return reflect.ValueOf(maps.Clone(m))
	case map[string]float64:
		return reflect.ValueOf(maps.Clone(m))
	case map[string]bool:
		return reflect.ValueOf(maps.Clone(m))
	case map[int]int:
		return reflect.ValueOf(maps.Clone(m))
	case map[int]string:
		return reflect.ValueOf(maps.Clone(m))
	case map[string]any:
		return c.copyObject(m, from)
	}
	fresh := reflect.MakeMapWithSize(v.Type(), v.Len())
	if p.tracked {
		c.remember(from, fresh)
	}
	key := reflect.New(v.Type().Key()).Elem()
	item := reflect.New(v.Type().Elem()).Elem()
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		item.SetIterValue(entry)
		if p.elem != nil {
			c.detach(p.elem, item)
		}
		fresh.SetMapIndex(key, item)
	}
	return fresh
}

func (c *copier) copyObject(m map[string]any, from origin) reflect.Value {
	fresh := maps.Clone(m)
	for key, item := range m {
		if !isScalar(item) {
			c.remember(from, reflect.ValueOf(fresh))
			fresh[key] = c.dynamic(item)
		}
	}
	return reflect.ValueOf(fresh)
}

func isScalar(v any) bool {
	switch v.(type) {
	case nil, string, bool, int, float64:
		return true
	}
	return false
}

// dynamic copies what an interface holds.
func (c *copier) dynamic(v any) any {
	_, isError := v.(error) // errors.Is knows an error by its identity
	if isError || isScalar(v) {
		return v
	}
	p := planOf(reflect.TypeOf(v))
	if p == nil {
		return v
	}
	fresh := reflect.New(reflect.TypeOf(v)).Elem()
	fresh.Set(reflect.ValueOf(v))
	c.detach(p, fresh)
	return fresh.Interface()
}
