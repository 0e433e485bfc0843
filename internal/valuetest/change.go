package valuetest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Change alters some part of the settable v in place, as a careless program would.
func (s Source) Change(v reflect.Value, depth int) {
	if depth == 0 || s.IntN(12) == 0 || s.special(v.Type()) != nil || v.IsZero() {
		s.Fill(v, depth)
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(v.String() + s.Text())
	case reflect.Struct:
		s.Change(v.Field(s.IntN(v.NumField())), depth)
	case reflect.Array:
		s.Change(v.Index(s.IntN(v.Len())), depth)
	case reflect.Pointer:
		s.Change(v.Elem(), depth)
	case reflect.Interface:
		v.Set(s.changed(v.Elem(), depth))
	case reflect.Slice:
		s.changeSlice(v, depth-1)
	case reflect.Map:
		s.changeMap(v, depth-1)
	default:
		s.Fill(v, depth)
	}
}

// changed is Change for a value that cannot be set.
func (s Source) changed(v reflect.Value, depth int) reflect.Value {
	settable := reflect.New(v.Type()).Elem()
	settable.Set(v)
	s.Change(settable, depth)
	return settable
}

func (s Source) changeSlice(v reflect.Value, depth int) {
	at := s.IntN(v.Len() + 1)
	if at < v.Len() && s.IntN(2) == 0 {
		s.Change(v.Index(at), depth)
		return
	}
	at = pick(s, at, v.Len())
	rest := v.Slice(min(at+pick(s, 0, 0, 1, 3), v.Len()), v.Len())
	list := v.Slice3(0, at, at)
	for range s.IntN(5) {
		list = reflect.Append(list, s.Value(v.Type().Elem(), depth))
	}
	v.Set(reflect.AppendSlice(list, rest))
}

func (s Source) changeMap(v reflect.Value, depth int) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	if len(keys) == 0 || s.IntN(3) == 0 {
		v.SetMapIndex(s.Value(v.Type().Key(), 0), s.Value(v.Type().Elem(), depth))
		return
	}
	key := pick(s, keys...)
	if s.IntN(5) == 0 {
		v.SetMapIndex(key, reflect.Value{})
		return
	}
	v.SetMapIndex(key, s.changed(v.MapIndex(key), depth))
}
