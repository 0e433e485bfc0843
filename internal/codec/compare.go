package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"time"
)

// A loss is the first place where a restored value differs from the original.
type loss struct{ path, why string }

func (l *loss) under(step string) *loss {
	l.path = step + l.path
	return l
}

// compare finds a loss between a value and its restored copy. Inside a type
// with its own marshaler (opaque), nil and empty count as equal, since that
// type's fields are its own business.
func compare(a, b reflect.Value, opaque bool) *loss {
	t := a.Type()
	if a.CanInterface() {
		switch t {
		case reflect.TypeFor[time.Time]():
			return compareTimes(a.Interface().(time.Time), b.Interface().(time.Time))
		case reflect.TypeFor[json.RawMessage]():
			return nil // the encoder has validated it, and only removes spaces
		}
		if t.PkgPath() != "" && marshals(t) {
			opaque = true
			if equal := a.MethodByName("Equal"); equal.IsValid() && equal.Type() == reflect.FuncOf([]reflect.Type{t}, []reflect.Type{reflect.TypeFor[bool]()}, false) {
				return lossUnless(equal.Call([]reflect.Value{b})[0].Bool(), "would be changed by its own marshaler")
			}
		}
	}
	switch a.Kind() {
	case reflect.Interface, reflect.Pointer:
		if a.IsNil() || b.IsNil() {
			return lossUnless(a.IsNil() == b.IsNil(), "would come back as nil")
		}
		if a, b = a.Elem(), b.Elem(); a.Type() != b.Type() {
			return &loss{why: fmt.Sprintf("holds %s in an interface, and would come back as %s; use a concrete type", a.Type(), b.Type())}
		}
		return compare(a, b, opaque)
	case reflect.Struct:
		for i := range a.NumField() {
			if l := compare(a.Field(i), b.Field(i), opaque); l != nil {
				return l.under("." + t.Field(i).Name)
			}
		}
		return nil
	case reflect.Slice, reflect.Array, reflect.Map:
		return compareItems(a, b, opaque)
	case reflect.String:
		return lossUnless(a.String() == b.String(), "would come back changed; if it is not valid UTF-8, use []byte")
	case reflect.Float32, reflect.Float64:
		return lossUnless(math.Float64bits(a.Float()) == math.Float64bits(b.Float()), "would come back changed")
	case reflect.Func:
		return lossUnless(a.IsNil(), "is a func")
	default:
		return lossUnless(a.Equal(b), "would come back changed")
	}
}

func compareItems(a, b reflect.Value, opaque bool) *loss {
	if a.Len() != b.Len() {
		return &loss{why: "would lose items"}
	}
	if a.Kind() != reflect.Array && !opaque && a.IsNil() != b.IsNil() {
		return &loss{why: "is empty, and would come back as nil; tag it omitzero instead of omitempty"}
	}
	if a.Kind() == reflect.Map {
		for key, item := range a.Seq2() {
			other := b.MapIndex(key)
			if !other.IsValid() {
				return &loss{why: fmt.Sprintf("would lose the key %q", fmt.Sprint(key))}
			}
			if l := compare(item, other, opaque); l != nil {
				return l.under(fmt.Sprintf("[%q]", fmt.Sprint(key)))
			}
		}
		return nil
	}
	if a.Type() == reflect.TypeFor[[]byte]() {
		return lossUnless(bytes.Equal(a.Bytes(), b.Bytes()), "would come back changed")
	}
	for i := range a.Len() {
		if l := compare(a.Index(i), b.Index(i), opaque); l != nil {
			return l.under(fmt.Sprintf("[%d]", i))
		}
	}
	return nil
}

func compareTimes(a, b time.Time) *loss {
	if zone := a.Location().String(); zone != "" && zone != "UTC" && a.Location() != time.Local {
		return &loss{why: fmt.Sprintf("would lose its time zone %s; store it in UTC, and the zone's name beside it", zone)}
	}
	return lossUnless(a.Equal(b), "would come back as another time")
}

func lossUnless(same bool, why string) *loss {
	if same {
		return nil
	}
	return &loss{why: why}
}
