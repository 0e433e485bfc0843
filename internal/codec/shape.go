package codec

import (
	"encoding/json"
	"reflect"
	"sync"
	"time"
)

// A form is the way in which a type becomes JSON and comes back.
type form int

const (
	formPlain form = iota // nothing can go wrong: a bool or an integer
	formBytes             // base64
	formWide              // an integer that is decoded by way of a float64
	formFloat
	formComplex // JSON has no way to write it, so a mend holds all of it
	formString
	formNumber // json.Number
	formRaw    // json.RawMessage
	formTime   // time.Time
	formOwn    // by its own methods, so each value is tried
	formAny
	formPointer
	formList // a slice or an array
	formMap
	formStruct
	formRefused // a func, for example
)

// A setting is where a value lies, which decides what can be lost of it.
type setting int

const (
	// declared is where decoding knows the value's type.
	declared setting = iota
	// dynamic is inside an any, where it does not.
	dynamic
	// private is inside a type that marshals itself. Its JSON need not mirror its
	// fields, so mends follow the fields, by their Go names.
	private
	// thorough is private, where an empty slice or map has a mend that says if it is nil.
	thorough
)

func (in setting) isPrivate() bool { return in >= private }

// A shape is what the codec knows of a type in a setting. It never changes.
type shape struct {
	t       reflect.Type
	setting setting
	form    form
	name    string // of a dynamic type that is on the closed list

	elem   *shape   // of a pointer, list or map; the private shape of formOwn
	keys   form     // of a map: formString, formPlain, formTime or formOwn
	fields []*field // of a struct: those that are stored
	byName map[string]*field
	lost   []*field // of a struct: those that JSON leaves out, which must be zero

	// Both are false while the shape is being made, and so for a recursive type.
	quiet bool // no value needs a mend
	exact bool // see [Type]
}

var (
	timeType   = reflect.TypeFor[time.Time]()
	rawType    = reflect.TypeFor[json.RawMessage]()
	numberType = reflect.TypeFor[json.Number]()
	anyType    = reflect.TypeFor[any]()
)

var shapes [thorough + 1]sync.Map // by setting: reflect.Type to *shape

func shapeOf(t reflect.Type, in setting) *shape {
	known, ok := shapes[in].Load(t)
	if ok {
		return known.(*shape)
	}
	s := shaper{}.shape(t, in)
	shapes[in].Store(t, s)
	return s
}

// A shaper holds the shapes begun so far, so that a recursive type finds its own.
type shaper map[shapeKey]*shape

type shapeKey struct {
	t  reflect.Type
	in setting
}

func (made shaper) shape(t reflect.Type, in setting) *shape {
	known, ok := made[shapeKey{t, in}]
	if ok {
		return known
	}
	s := &shape{t: t, setting: in, form: formOf(t, in)}
	made[shapeKey{t, in}] = s
	if in == dynamic {
		s.name = dynamicName(t)
	}
	if s.form == formRefused && in.isPrivate() { // trying the value will tell
		s.form = formPlain
	}
	switch s.form {
	case formPlain, formBytes:
		s.quiet, s.exact = true, true
	case formWide, formFloat, formComplex, formString, formNumber, formRaw:
		s.exact = true
	case formOwn:
		s.elem = made.shape(t, private)
	case formPointer:
		s.elem = made.shape(t.Elem(), in)
		s.quiet, s.exact = s.elem.quiet && !isNilable(t.Elem()), s.elem.exact
	case formList:
		s.elem = made.shape(t.Elem(), in)
		s.quiet, s.exact = s.elem.quiet, s.elem.exact
	case formMap:
		s.elem, s.keys = made.shape(t.Elem(), in), keyForm(t.Key())
		s.quiet = s.elem.quiet && s.keys == formPlain
		s.exact = s.elem.exact && (s.keys == formPlain || s.keys == formString)
	case formStruct:
		made.fillStruct(s)
	}
	s.quiet = s.quiet && !s.tellsEmpty()
	return s
}

func (s *shape) tellsEmpty() bool {
	return s.setting == thorough && (s.t.Kind() == reflect.Slice || s.t.Kind() == reflect.Map)
}

func formOf(t reflect.Type, in setting) form {
	switch {
	case t == timeType || in.isPrivate() && t.Kind() == reflect.Struct && t.ConvertibleTo(timeType):
		return formTime
	case t == rawType:
		return formRaw
	case t == numberType:
		return formNumber
	case !in.isPrivate() && (marshals(t) || unmarshals(t)):
		return formOwn
	}
	switch t.Kind() {
	case reflect.Bool, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Uint8, reflect.Uint16, reflect.Uint32:
		return formPlain
	case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint64, reflect.Uintptr:
		if in == dynamic {
			return formWide
		}
		return formPlain
	case reflect.Float32, reflect.Float64:
		return formFloat
	case reflect.Complex64, reflect.Complex128:
		return formComplex
	case reflect.String:
		return formString
	case reflect.Pointer:
		return formPointer
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 && !marshals(t.Elem()) {
			return formBytes
		}
		return formList
	case reflect.Array:
		return formList
	case reflect.Struct:
		return formStruct
	case reflect.Map:
		if keyForm(t.Key()) != formRefused {
			return formMap
		}
	case reflect.Interface:
		if t.NumMethod() == 0 {
			return formAny
		}
	}
	return formRefused
}

func isNilable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	}
	return false
}

func (made shaper) fillStruct(s *shape) {
	if s.setting.isPrivate() {
		s.fields = goFields(s.t)
	} else {
		s.fields, s.lost = jsonFields(s.t)
	}
	s.byName = make(map[string]*field, len(s.fields))
	quiet, exact := len(s.lost) == 0, len(s.lost) == 0
	for _, f := range s.fields {
		if f.isOdd {
			s.form, s.elem = formOwn, made.shape(s.t, private)
			return
		}
		f.shape = made.shape(f.t, s.setting)
		f.quiet = f.shape.quiet && !f.mayHideValue()
		s.byName[f.name] = f
		quiet, exact = quiet && f.quiet, exact && f.shape.exact
	}
	s.quiet, s.exact = quiet, exact
}

// addressable returns v, or a copy of it that has an address.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	return copyOf(v)
}

// copyOf returns a settable, shallow copy of v.
func copyOf(v reflect.Value) reflect.Value {
	fresh := reflect.New(v.Type()).Elem()
	fresh.Set(v)
	return fresh
}

// exposed returns field i of the addressable v, usable even if it is unexported.
func exposed(v reflect.Value, i int) reflect.Value {
	part := v.Field(i)
	if part.CanInterface() {
		return part
	}
	return reflect.NewAt(part.Type(), part.Addr().UnsafePointer()).Elem()
}
