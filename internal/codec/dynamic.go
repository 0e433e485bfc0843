package codec

import (
	"encoding/base64"
	"math"
	"reflect"
	"strings"
	"time"
)

// builtIns is the closed list of types that an any may hold, alone or within
// containers. Stored bytes can name no other. The names are part of the format.
var builtIns = map[string]reflect.Type{
	"any": anyType, "bool": reflect.TypeFor[bool](), "string": reflect.TypeFor[string](), "struct{}": reflect.TypeFor[struct{}](),
	"int": reflect.TypeFor[int](), "int8": reflect.TypeFor[int8](), "int16": reflect.TypeFor[int16](),
	"int32": reflect.TypeFor[int32](), "int64": reflect.TypeFor[int64](),
	"uint": reflect.TypeFor[uint](), "uint8": reflect.TypeFor[uint8](), "uint16": reflect.TypeFor[uint16](),
	"uint32": reflect.TypeFor[uint32](), "uint64": reflect.TypeFor[uint64](), "uintptr": reflect.TypeFor[uintptr](),
	"float32": reflect.TypeFor[float32](), "float64": reflect.TypeFor[float64](),
	"complex64": reflect.TypeFor[complex64](), "complex128": reflect.TypeFor[complex128](),
	"time.Time": timeType, "time.Duration": reflect.TypeFor[time.Duration](),
	"time.Month": reflect.TypeFor[time.Month](), "time.Weekday": reflect.TypeFor[time.Weekday](),
	"json.Number": numberType, "json.RawMessage": rawType,
}

// containers are the types that may be built of those, by the prefix of their names.
var containers = map[string]func(elem reflect.Type) reflect.Type{
	"[]":          reflect.SliceOf,
	"*":           reflect.PointerTo,
	"map[string]": func(elem reflect.Type) reflect.Type { return reflect.MapOf(reflect.TypeFor[string](), elem) },
	"map[int]":    func(elem reflect.Type) reflect.Type { return reflect.MapOf(reflect.TypeFor[int](), elem) },
}

// maxContainers is how many containers one name may have. Package reflect never
// frees a type, so stored bytes must not be able to make up new ones without end.
const maxContainers = 6

// dynamicName returns the name of t on the closed list, or "".
func dynamicName(t reflect.Type) string {
	name := strings.NewReplacer("interface {}", "any", "struct {}", "struct{}", rawType.String(), "json.RawMessage").Replace(t.String())
	if dynamicType(name) != t {
		return ""
	}
	return name
}

// dynamicType undoes dynamicName. It returns nil for a name that is not on the list.
func dynamicType(name string) reflect.Type {
	if name == "any" || strings.HasSuffix(name, "*any") { // one place would have two types
		return nil
	}
	return parseType(name, maxContainers)
}

func parseType(name string, room int) reflect.Type {
	t := builtIns[name]
	if t != nil || room == 0 {
		return t
	}
	for prefix, of := range containers {
		rest, ok := strings.CutPrefix(name, prefix)
		if !ok {
			continue
		}
		elem := parseType(rest, room-1)
		if elem != nil {
			return of(elem)
		}
	}
	return parseIntegerMap(name)
}

// parseIntegerMap takes a map with keys of any integer type. That may only be the innermost
// container, which keeps the number of types small.
func parseIntegerMap(name string) reflect.Type {
	rest, isMap := strings.CutPrefix(name, "map[")
	keyName, elemName, _ := strings.Cut(rest, "]")
	key, elem := builtIns[keyName], builtIns[elemName]
	if !isMap || key == nil || elem == nil || key.Kind() < reflect.Int || key.Kind() > reflect.Uintptr {
		return nil
	}
	return reflect.MapOf(key, elem)
}

// isDecodedAsItself reports whether package encoding/json puts this type in an any.
func isDecodedAsItself(s *shape) bool {
	switch s.name {
	case "bool", "string", "float64", "[]any", "map[string]any":
		return true
	}
	return false
}

// convert fills the zero v from what package encoding/json put in an any. What that
// could not hold is left zero, for a mend to supply.
func convert(s *shape, v reflect.Value, decoded any) error {
	if decoded == nil || s.form == formRaw || s.form == formNumber {
		return nil
	}
	if s.form == formAny || reflect.TypeOf(decoded) == s.t {
		v.Set(reflect.ValueOf(decoded))
		return nil
	}
	if s.form == formPointer {
		v.Set(reflect.New(s.t.Elem()))
		return convert(s.elem, v.Elem(), decoded)
	}
	switch decoded := decoded.(type) {
	case float64:
		return convertNumber(s, v, decoded)
	case string:
		return convertString(s, v, decoded)
	case []any:
		return convertList(s, v, decoded)
	case map[string]any:
		return convertMap(s, v, decoded)
	default:
		return errMends
	}
}

func convertNumber(s *shape, v reflect.Value, n float64) error {
	switch {
	case s.form == formFloat:
		v.SetFloat(n)
	case s.form == formWide && math.Abs(n) >= maxSafe:
	case n != math.Trunc(n) || math.Abs(n) >= maxSafe:
		return errMends
	case v.CanInt() && !v.OverflowInt(int64(n)):
		v.SetInt(int64(n))
	case v.CanUint() && n >= 0 && !v.OverflowUint(uint64(n)):
		v.SetUint(uint64(n))
	default:
		return errMends
	}
	return nil
}

func convertString(s *shape, v reflect.Value, text string) error {
	switch s.form {
	case formTime:
		return v.Addr().Interface().(*time.Time).UnmarshalText([]byte(text))
	case formBytes:
		data, err := base64.StdEncoding.DecodeString(text)
		v.SetBytes(data)
		return err
	default:
		return errMends
	}
}

func convertList(s *shape, v reflect.Value, items []any) error {
	if s.form != formList {
		return errMends
	}
	v.Set(reflect.MakeSlice(s.t, len(items), len(items)))
	for i, item := range items {
		if err := convert(s.elem, v.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

func convertMap(s *shape, v reflect.Value, members map[string]any) error {
	if s.form == formStruct && len(members) == 0 {
		return nil
	}
	if s.form != formMap {
		return errMends
	}
	v.Set(reflect.MakeMapWithSize(s.t, len(members)))
	item := reflect.New(s.t.Elem()).Elem()
	for name, member := range members {
		key, err := parseKey(s, name)
		if err != nil {
			return err
		}
		item.SetZero()
		if err := convert(s.elem, item, member); err != nil {
			return err
		}
		v.SetMapIndex(key, item)
	}
	return nil
}
