package channel

import (
	"reflect"
	"slices"
)

// A clipper takes the spare capacity from every slice in a value, so that two
// tasks that append to what they read cannot overwrite each other's items. It
// copies a container rather than change one that the writer may still share.
type clipper struct {
	elem   *clipper         // of a slice, array, map or pointer
	fields map[int]*clipper // of a struct
}

// newClipper returns nil if t holds no slice. It does not look inside recursive
// types, or behind a pointer to a type with hidden fields, which is more likely
// a live object than data.
func newClipper(t reflect.Type, open []reflect.Type) *clipper {
	if slices.Contains(open, t) {
		if t.Kind() == reflect.Slice {
			return &clipper{}
		}
		return nil
	}
	open = append(open, t)
	c := &clipper{}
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
		c.fields = map[int]*clipper{}
		for i := range t.NumField() {
			if f := t.Field(i); f.IsExported() {
				if inner := newClipper(f.Type, open); inner != nil {
					c.fields[i] = inner
				}
			}
		}
	}
	if c.elem == nil && len(c.fields) == 0 {
		return nil
	}
	return c
}

// clip changes *ptr, and nothing that it refers to.
func (c *clipper) clip(ptr any) {
	v := reflect.ValueOf(ptr).Elem()
	if v.Kind() == reflect.Slice && c.elem == nil {
		v.SetCap(v.Len())
	} else if clipped, changed := c.visit(v, 0); changed {
		v.Set(clipped)
	}
}

// dynamicDepth bounds the walk through interfaces, which may form a cycle.
const dynamicDepth = 8

func (c *clipper) visit(v reflect.Value, depth int) (out reflect.Value, changed bool) {
	out = v
	switch v.Kind() {
	case reflect.Interface:
		if v.IsNil() || depth == dynamicDepth {
			break
		}
		switch v = v.Elem(); v.Kind() {
		case reflect.Slice, reflect.Map:
			inner := &clipper{}
			if k := v.Type().Elem().Kind(); k == reflect.Interface || k == reflect.Slice {
				inner.elem = &clipper{}
			}
			return inner.visit(v, depth+1)
		}
	case reflect.Pointer:
		if v.IsNil() {
			break
		}
		if item, ok := c.elem.visit(v.Elem(), depth); ok {
			return shallowCopy(item).Addr().Convert(v.Type()), true
		}
	case reflect.Struct:
		for i, field := range c.fields {
			if item, ok := field.visit(v.Field(i), depth); ok {
				if !changed {
					out, changed = shallowCopy(v), true
				}
				out.Field(i).Set(item)
			}
		}
	case reflect.Map:
		for it := v.MapRange(); c.elem != nil && it.Next(); {
			if item, ok := c.elem.visit(it.Value(), depth); ok {
				if !changed {
					out, changed = shallowCopy(v), true
				}
				out.SetMapIndex(it.Key(), item)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; c.elem != nil && i < v.Len(); i++ {
			if item, ok := c.elem.visit(v.Index(i), depth); ok {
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
