package codec

import (
	"bytes"
	"math"
	"reflect"
	"time"
	"unsafe"
)

// Identical reports whether nothing tells a from b but addresses and monotonic
// clock readings. Unlike reflect.DeepEqual, it takes NaN for NaN and not -0 for 0.
func Identical(a, b any) bool {
	return identical(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem())
}

func identical(a, b reflect.Value) bool {
	var c comparer
	return c.same(a, b)
}

// equivalent reports whether b, which JSON has made of a, means the same. How a
// type that marshals itself keeps its data is its own business, so its Equal or Cmp
// method decides if it has one, and in it nil and empty are alike.
func equivalent(a, b reflect.Value) bool {
	c := comparer{lenient: true}
	return c.same(a, b)
}

type comparer struct {
	lenient bool
	owners  int // how many types that marshal themselves enclose the values
	depth   int
	seen    map[pair]bool // made only at a depth that suggests a cycle
}

type pair struct {
	a, b   unsafe.Pointer
	length int
	t      reflect.Type
}

const suspectDepth = 100

func (c *comparer) same(a, b reflect.Value) bool {
	t := a.Type()
	if t == timeType {
		return c.sameTime(timeOf(a), timeOf(b))
	}
	if c.lenient && t.PkgPath() != "" {
		return c.sameNamed(a, b)
	}
	return c.sameKind(a, b)
}

func (c *comparer) sameTime(a, b time.Time) bool {
	if !a.Equal(b) {
		return false
	}
	name := a.Location().String()
	isNameless := a.Location() == time.Local || name == "" || name == "UTC"
	return a.Location() == b.Location() || c.lenient && isNameless || zoneOf(a) == zoneOf(b)
}

func (c *comparer) sameNamed(a, b reflect.Value) bool {
	t := a.Type()
	switch {
	case t == rawType:
		rawA, errA := marshalValue(a)
		rawB, errB := marshalValue(b)
		return bytes.Equal(a.Bytes(), b.Bytes()) || errA == nil && errB == nil && bytes.Equal(rawA, rawB)
	case t.Kind() == reflect.Struct && t.ConvertibleTo(timeType):
		return c.sameTime(timeOf(a), timeOf(b))
	case !marshals(t):
		return c.sameKind(a, b)
	}
	equal := a.MethodByName("Equal")
	if hasSignature(equal, t, reflect.TypeFor[bool]()) {
		return equal.Call([]reflect.Value{b})[0].Bool()
	}
	c.owners++
	defer func() { c.owners-- }()
	if c.sameKind(a, b) {
		return true
	}
	compare := addressable(a).Addr().MethodByName("Cmp") // as package math/big has
	return hasSignature(compare, reflect.PointerTo(t), reflect.TypeFor[int]()) &&
		compare.Call([]reflect.Value{addressable(b).Addr()})[0].Int() == 0
}

func hasSignature(method reflect.Value, in, out reflect.Type) bool {
	return method.IsValid() && method.Type() == reflect.FuncOf([]reflect.Type{in}, []reflect.Type{out}, false)
}

func (c *comparer) sameKind(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.String:
		return a.String() == b.String()
	case reflect.Float32, reflect.Float64:
		return sameBits(a.Float(), b.Float())
	case reflect.Complex64, reflect.Complex128:
		x, y := a.Complex(), b.Complex()
		return sameBits(real(x), real(y)) && sameBits(imag(x), imag(y))
	case reflect.Func:
		return a.UnsafePointer() == b.UnsafePointer()
	case reflect.Interface:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return a.Elem().Type() == b.Elem().Type() && c.same(a.Elem(), b.Elem())
	case reflect.Struct:
		return c.sameFields(a, b)
	case reflect.Array:
		return c.sameItems(a, b)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return c.sameReference(a, b)
	default:
		return a.Equal(b)
	}
}

func sameBits(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

func (c *comparer) sameFields(a, b reflect.Value) bool {
	for i := range a.NumField() {
		x, y := a.Field(i), b.Field(i)
		if !x.CanInterface() {
			a, b = addressable(a), addressable(b)
			x, y = exposed(a, i), exposed(b, i)
		}
		if !c.same(x, y) {
			return false
		}
	}
	return true
}

func (c *comparer) sameItems(a, b reflect.Value) bool {
	if a.Type() == reflect.TypeFor[[]byte]() || a.Type() == rawType {
		return bytes.Equal(a.Bytes(), b.Bytes())
	}
	for i := range a.Len() {
		if !c.same(a.Index(i), b.Index(i)) {
			return false
		}
	}
	return true
}

func (c *comparer) sameReference(a, b reflect.Value) bool {
	here := pair{a: a.UnsafePointer(), b: b.UnsafePointer(), t: a.Type()}
	isPointer := a.Kind() == reflect.Pointer
	if !isPointer {
		here.length = a.Len()
		if b.Len() != here.length {
			return false
		}
	}
	if a.IsNil() != b.IsNil() {
		return !isPointer && c.owners > 0
	}
	if here.a == here.b || c.seen != nil && c.seen[here] {
		return true
	}
	if c.depth == suspectDepth && c.seen == nil {
		c.seen = map[pair]bool{}
	}
	if c.seen != nil {
		c.seen[here] = true
	}
	c.depth++
	defer func() { c.depth-- }()
	switch a.Kind() {
	case reflect.Pointer:
		return c.same(a.Elem(), b.Elem())
	case reflect.Slice:
		return c.sameItems(a, b)
	default:
		return c.sameEntries(a, b)
	}
}

func (c *comparer) sameEntries(a, b reflect.Value) bool {
	for key, item := range a.Seq2() {
		other := b.MapIndex(key)
		if !other.IsValid() || !c.same(item, other) {
			return false
		}
	}
	return true
}
