// Package likeness describes values that cannot be stored, so that they can be told
// apart all the same.
package likeness

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Likeness describes one value.
type Likeness struct {
	// Data is the same for equal values in any process. It covers unexported fields,
	// but stops at pointers, funcs and channels: what they lead to may be changing.
	Data string
	// Addresses tells those pointers, funcs and channels apart within this process.
	Addresses string
}

// maxDepth ends the walk of a map or slice that holds itself.
const maxDepth = 16

// Of describes v.
func Of(v any) Likeness { return of(reflect.ValueOf(v), 0) }

// Plain is the Data of v alone, without what its maps and slices hold. Their owner may be
// changing that, under a lock of its own.
func Plain(v any) string { return plain(reflect.ValueOf(v)) }

func plain(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Map, reflect.Slice, reflect.Array:
		return v.Type().String()
	case reflect.Interface:
		return plain(v.Elem())
	case reflect.Struct:
		text := v.Type().String()
		for i := range v.NumField() {
			text += "," + plain(v.Field(i))
		}
		return "{" + text + "}"
	}
	return of(v, 0).Data
}

func of(v reflect.Value, depth int) Likeness {
	if !v.IsValid() || depth > maxDepth {
		return Likeness{}
	}
	var parts []Likeness
	switch v.Kind() {
	case reflect.Pointer, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return Likeness{fmt.Sprint(v.IsNil()), fmt.Sprintf("%x,", v.Pointer())}
	case reflect.Interface:
		parts = append(parts, of(v.Elem(), depth+1))
	case reflect.Struct:
		for i := range v.NumField() {
			parts = append(parts, of(v.Field(i), depth+1))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			parts = append(parts, of(v.Index(i), depth+1))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, join("", []Likeness{of(key, depth+1), of(value, depth+1)}))
		}
		slices.SortFunc(parts, func(a, b Likeness) int { return strings.Compare(a.Data+a.Addresses, b.Data+b.Addresses) })
	default:
		return Likeness{Data: fmt.Sprintf("%s(%#v)", v.Type(), v)}
	}
	return join(v.Type().String(), parts)
}

func join(name string, parts []Likeness) Likeness {
	var data, addresses strings.Builder
	for _, part := range parts {
		data.WriteString(part.Data + ",")
		addresses.WriteString(part.Addresses)
	}
	return Likeness{name + "{" + data.String() + "}", addresses.String()}
}
