package channel

import (
	"reflect"
	"slices"
)

// A clipper takes the spare capacity from every slice in a value, so that two
// tasks that append to what they read cannot overwrite each other's items. It
// copies a container rather than change one that the writer may still share.
type clipper struct {
	elem   *clipper // of a slice, array, map or pointer
	fields []field  // of a struct
	recurs bool     // a value may hold another of its type, or even itself
}

type field struct {
	index []int
	*clipper
}

// An enclosing is a type whose clipper is being made.
type enclosing struct {
	t reflect.Type
	*clipper
}

// newClipper returns nil if t holds no slice. It does not follow a pointer back
// to an enclosing type, or to a type with hidden fields: such a value is more
// likely a live object than data, and a copy would not be the same object.
func newClipper(t reflect.Type, open []enclosing) *clipper {
	if at := slices.IndexFunc(open, func(e enclosing) bool { return e.t == t }); at >= 0 {
		if slices.ContainsFunc(open[at:], func(e enclosing) bool { return e.t.Kind() == reflect.Pointer }) {
			if t.Kind() == reflect.Slice {
				return &clipper{}
			}
			return nil
		}
		for _, e := range open[at:] {
			e.recurs = true
		}
		return open[at].clipper
	}
	c := &clipper{}
	open = append(open, enclosing{t, c})
	switch t.Kind() {
	case reflect.Interface:
		return c
	case reflect.Slice:
		c.elem = newClipper(t.Elem(), open)
		return c
	case reflect.Pointer:
		if t.Elem().Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t.Elem()), func(f reflect.StructField) bool { return !f.IsExported() }) {
			return nil
		}
		fallthrough
	case reflect.Array, reflect.Map:
		c.elem = newClipper(t.Elem(), open)
	case reflect.Struct:
		c.addFields(t, nil, open)
	}
	if c.elem == nil && len(c.fields) == 0 {
		return nil
	}
	return c
}

func (c *clipper) addFields(t reflect.Type, prefix []int, open []enclosing) {
	for f := range t.Fields() {
		index := slices.Concat(prefix, f.Index)
		if !f.IsExported() {
			if f.Anonymous && f.Type.Kind() == reflect.Struct { // its own fields may be exported
				c.addFields(f.Type, index, open)
			}
		} else if inner := newClipper(f.Type, open); inner != nil {
			c.fields = append(c.fields, field{index, inner})
		}
	}
}

// clip changes *ptr, and nothing that it refers to.
func (c *clipper) clip(ptr any) {
	v := reflect.ValueOf(ptr).Elem()
	if v.Kind() == reflect.Slice && c.elem == nil {
		v.SetCap(v.Len())
	} else if clipped, changed := c.visit(v, walk{}); changed {
		v.Set(clipped)
	}
}

// dynamicDepth bounds the walk through interfaces, which may form a cycle.
const dynamicDepth = 8

// A walk is how a value was reached.
type walk struct {
	dynamic int       // through so many interfaces
	inside  []uintptr // these containers of recursive types
}

func (c *clipper) visit(v reflect.Value, w walk) (out reflect.Value, changed bool) {
	out = v
	if k := v.Kind(); c.recurs && (k == reflect.Slice || k == reflect.Map) {
		if slices.Contains(w.inside, v.Pointer()) {
			return v, false
		}
		w.inside = append(w.inside, v.Pointer())
	}
	switch v.Kind() {
	case reflect.Interface:
		if v.IsNil() || w.dynamic == dynamicDepth {
			break
		}
		switch v = v.Elem(); v.Kind() {
		case reflect.Slice, reflect.Map:
			inner := &clipper{}
			if k := v.Type().Elem().Kind(); k == reflect.Interface || k == reflect.Slice {
				inner.elem = &clipper{}
			}
			w.dynamic++
			return inner.visit(v, w)
		}
	case reflect.Pointer:
		if v.IsNil() {
			break
		}
		if item, ok := c.elem.visit(v.Elem(), w); ok {
			return shallowCopy(item).Addr().Convert(v.Type()), true
		}
	case reflect.Struct:
		for _, f := range c.fields {
			if item, ok := f.visit(v.FieldByIndex(f.index), w); ok {
				if !changed {
					out, changed = shallowCopy(v), true
				}
				out.FieldByIndex(f.index).Set(item)
			}
		}
	case reflect.Map:
		for it := v.MapRange(); c.elem != nil && it.Next(); {
			if item, ok := c.elem.visit(it.Value(), w); ok {
				if !changed {
					out, changed = shallowCopy(v), true
				}
				out.SetMapIndex(it.Key(), item)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; c.elem != nil && i < v.Len(); i++ {
			if item, ok := c.elem.visit(v.Index(i), w); ok {
				if !changed {
					out, changed = shallowCopy(v), true
				}
				out.Index(i).Set(item)
			}
		}
		if out.Cap() > out.Len() {
			return out.Slice3(0, out.Len(), out.Len()), true
		}
	}
	return out, changed
}

func shallowCopy(v reflect.Value) reflect.Value {
	var out reflect.Value
	switch v.Kind() {
	case reflect.Slice:
		out = reflect.New(v.Type()).Elem()
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		reflect.Copy(out, v)
	case reflect.Map:
		out = reflect.New(v.Type()).Elem()
		out.Set(reflect.MakeMapWithSize(v.Type(), v.Len()))
		for key, item := range v.Seq2() {
			out.SetMapIndex(key, item)
		}
	default:
		out = reflect.New(v.Type()).Elem()
		out.Set(v)
	}
	return out
}
