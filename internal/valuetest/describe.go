package valuetest

import (
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Describe writes out all that a program can see of a value with no cycles, apart
// from addresses. It shares no code with what it is used to check.
func Describe(v any) string { return describe(reflect.ValueOf(&v).Elem()) }

func describe(v reflect.Value) string {
	switch x := v.Interface().(type) {
	case time.Time:
		return fmt.Sprintf("time(%v in %q)", x, x.Location())
	case big.Int:
		return x.String()
	case netip.Addr:
		return x.String()
	}
	var parts []string
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return fmt.Sprintf("%v#%x", v, math.Float64bits(v.Float()))
	case reflect.Struct:
		for f, part := range v.Fields() {
			parts = append(parts, f.Name+":"+describe(part))
		}
	case reflect.Interface, reflect.Pointer:
		if v.IsNil() {
			return "nil"
		}
		parts = append(parts, v.Elem().Type().String(), describe(v.Elem()))
	case reflect.Slice, reflect.Array, reflect.Map:
		if v.Kind() != reflect.Array && v.IsNil() {
			return "nil"
		}
		for key, item := range v.Seq2() {
			parts = append(parts, describe(key)+":"+describe(item))
		}
		slices.Sort(parts)
	default:
		return fmt.Sprintf("%#v", v)
	}
	return "{" + strings.Join(parts, " ") + "}"
}
