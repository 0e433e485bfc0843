package codec

import (
	"reflect"
	"strings"
)

// An Op is a way to change a stored value. The numbers are part of the format.
type Op byte

const (
	Set    Op = 1 // the value is Data
	Append Op = 2 // the string or array Data goes on the end
	Splice Op = 3 // Drop items at index At give way to the array Data
	Put    Op = 4 // the members of the object Data are added or replaced
	Delete Op = 5 // the keys of the object Data are removed
)

// An Edit is one change to a JSON value.
type Edit struct {
	Op       Op
	Path     []string // the members and indexes that lead to what is changed; empty for the whole
	At, Drop int
	Data     []byte // a stored form
}

// Whole reports whether e replaces the whole value, so that no earlier edit matters.
func (e Edit) Whole() bool { return e.Op == Set && len(e.Path) == 0 }

// Diff returns edits that turn *old into *next, two values of type t. A nil
// old stands for a value that was never written.
func (t *Type) Diff(old, next any) ([]Edit, error) {
	d := differ{Type: t}
	b := reflect.ValueOf(next).Elem()
	if old == nil || !d.patch(reflect.ValueOf(old).Elem(), b) {
		d.edits = nil
		d.add(Edit{Op: Set}, b)
	}
	return d.edits, d.err
}

type differ struct {
	*Type
	edits []Edit
	err   error
}

func (d *differ) add(e Edit, v reflect.Value) {
	ptr := reflect.New(v.Type())
	ptr.Elem().Set(v)
	data, err := d.Encode(ptr.Interface())
	if err != nil {
		d.err = err
	}
	e.Data = data
	d.edits = append(d.edits, e)
}

// patch reports false if b is better stored whole.
func (d *differ) patch(a, b reflect.Value) bool {
	kind := a.Kind()
	if kind != reflect.String && kind != reflect.Slice && kind != reflect.Map ||
		a.Len() == 0 || b.Len() == 0 || d.Schema.Type == "" || a.Type().PkgPath() != "" && Opaque(a.Type()) {
		return false
	}
	switch {
	case kind == reflect.Map:
		return d.patchMap(a, b)
	case d.Schema.Type == "array":
		return d.patchSlice(a, b)
	case kind == reflect.String && d.Schema.Type == "string": // not a json.Number
		rest, ok := strings.CutPrefix(b.String(), a.String())
		if ok && rest != "" {
			d.add(Edit{Op: Append}, reflect.ValueOf(rest))
		}
		return ok
	}
	return false
}

func (d *differ) same(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.String, reflect.Int, reflect.Int64, reflect.Bool:
		return a.Equal(b)
	}
	if a.CanAddr() {
		a, b = a.Addr(), b.Addr() // spares a copy of each
	}
	// DeepEqual takes -0 for 0.
	return reflect.DeepEqual(a.Interface(), b.Interface()) && (!d.floats || compare(a, b, false) == nil)
}

// lookahead is the longest run of removed items that patchSlice notices.
const lookahead = 16

func (d *differ) patchSlice(a, b reflect.Value) bool {
	i, j, replaced := 0, 0, 0
	if a.Pointer() == b.Pointer() { // grown in place, so the front is the same
		i = min(a.Len(), b.Len())
		j = i
	}
	for ; i < a.Len() && j < b.Len(); i, j = i+1, j+1 {
		skip, reach := 0, min(lookahead, a.Len()-i)
		for skip < reach && !d.same(a.Index(i+skip), b.Index(j)) {
			skip++
		}
		switch {
		case skip == reach:
			if replaced++; replaced > b.Len()/4 {
				return false
			}
			d.add(Edit{Op: Splice, At: j, Drop: 1}, b.Slice(j, j+1))
		case skip > 0:
			d.add(Edit{Op: Splice, At: j, Drop: skip}, b.Slice(0, 0))
			i += skip
		}
	}
	if i < a.Len() {
		d.add(Edit{Op: Splice, At: j, Drop: a.Len() - i}, b.Slice(0, 0))
	}
	if j < b.Len() {
		d.add(Edit{Op: Append}, b.Slice(j, b.Len()))
	}
	return true
}

func (d *differ) patchMap(a, b reflect.Value) bool {
	put := reflect.MakeMap(a.Type())
	kept := 0
	for key, item := range b.Seq2() {
		old := a.MapIndex(key)
		if old.IsValid() {
			kept++
		}
		if !old.IsValid() || !d.same(old, item) {
			put.SetMapIndex(key, item)
		}
	}
	if put.Len() == b.Len() {
		return false
	}
	if put.Len() > 0 {
		d.add(Edit{Op: Put}, put)
	}
	if kept < a.Len() {
		gone := reflect.MakeMap(reflect.MapOf(a.Type().Key(), reflect.TypeFor[int]()))
		for key := range a.Seq() {
			if !b.MapIndex(key).IsValid() {
				gone.SetMapIndex(key, reflect.ValueOf(0))
			}
		}
		d.add(Edit{Op: Delete}, gone)
	}
	return true
}
