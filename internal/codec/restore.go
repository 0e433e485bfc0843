package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// A restorer applies mends to what package encoding/json has decoded. They may come
// from outside, so whatever does not fit the value is an error.
type restorer struct {
	strict bool // a mend for an unknown field is an error

	// A list tends to repeat its zone and its types, so the last of each is kept.
	lastTimeArg string
	lastTime    timeFix
	lastHeld    *shape
}

func (r *restorer) restoreAll(mends []byte, ptr any) error {
	m, err := parseMends(mends)
	if err != nil {
		return err
	}
	v := reflect.ValueOf(ptr).Elem()
	err = r.restore(shapeOf(v.Type(), declared), v, m)
	if err != nil && !errors.Is(err, errMends) {
		return fmt.Errorf("%w: %w", errMends, err)
	}
	return err
}

// restore corrects the settable v.
func (r *restorer) restore(s *shape, v reflect.Value, m *mend) error {
	if s.form == formOwn {
		s = s.elem
	}
	if m.omitted != "" {
		v.SetZero()
		if err := json.Unmarshal([]byte(m.omitted), v.Addr().Interface()); err != nil {
			return err
		}
	}
	// The pointers that a nil is behind are counted from the any, if there is one.
	endsInNil := m.fix == fixNil && m.typeName == ""
	for pointers := 0; pointers <= maxPointers; pointers++ {
		if endsInNil && m.arg == strconv.Itoa(pointers) && isNilable(s.t) {
			v.SetZero()
			return nil
		}
		if s.form != formPointer {
			return r.restoreTarget(s, v, m)
		}
		if v.IsNil() {
			v.Set(reflect.New(s.t.Elem()))
		}
		s, v = s.elem, v.Elem()
	}
	return errMends
}

// restoreTarget corrects a v that is not a pointer.
func (r *restorer) restoreTarget(s *shape, v reflect.Value, m *mend) error {
	switch {
	case m.fix == "" && m.typeName == "" && len(m.children) == 0:
		return nil
	case s.form == formOwn:
		return r.restore(s.elem, v, &mend{typeName: m.typeName, fix: m.fix, arg: m.arg, children: m.children})
	case s.form == formAny:
		return r.restoreInterface(v, m)
	case m.typeName != "", m.fix != "" && len(m.children) > 0:
		return errMends
	case m.fix == fixEmpty:
		return restoreEmpty(v)
	case m.fix != "":
		return r.restoreScalar(s, v, m)
	case s.form == formList:
		return r.restoreList(s, v, m)
	case s.form == formMap:
		return r.restoreMap(s, v, m)
	case s.form == formStruct:
		return r.restoreFields(s, v, m)
	default:
		return errMends
	}
}

func restoreEmpty(v reflect.Value) error {
	switch {
	case v.Kind() == reflect.Slice && v.Len() == 0:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case v.Kind() == reflect.Map && v.Len() == 0:
		v.Set(reflect.MakeMap(v.Type()))
	default:
		return errMends
	}
	return nil
}

func (r *restorer) restoreScalar(s *shape, v reflect.Value, m *mend) error {
	switch s.form {
	case formString:
		return restoreString(v, m)
	case formWide:
		return restoreWide(v, m)
	case formFloat:
		return restoreFloat(v, m)
	case formComplex:
		return restoreComplex(v, m)
	case formNumber, formRaw:
		return restoreVerbatim(v, m)
	case formTime:
		return r.restoreTime(v, m)
	default:
		return errMends
	}
}

func (r *restorer) restoreTime(v reflect.Value, m *mend) error {
	if m.fix != fixTime || m.arg == "" {
		return errMends
	}
	if m.arg != r.lastTimeArg {
		parsed, err := parseTimeFix(m.arg)
		if err != nil {
			return err
		}
		r.lastTimeArg, r.lastTime = m.arg, parsed
	}
	ptr := v.Addr()
	if v.Type() != timeType {
		ptr = ptr.Convert(reflect.TypeFor[*time.Time]())
	}
	t := ptr.Interface().(*time.Time)
	*t = r.lastTime.apply(*t)
	return nil
}

func (r *restorer) restoreInterface(v reflect.Value, m *mend) error {
	held, err := r.restoreAny(v.Interface(), m)
	if err == nil {
		v.Set(reflect.ValueOf(held))
	}
	return err
}

// restoreAny returns what an any is to hold in place of decoded. It is never nil.
func (r *restorer) restoreAny(decoded any, m *mend) (any, error) {
	s, err := r.heldShape(decoded, m.typeName)
	if err != nil {
		return nil, err
	}
	held := reflect.New(s.t).Elem()
	err = convert(s, held, decoded)
	if err == nil && (m.fix != "" || len(m.children) > 0 || s.form == formPointer) {
		err = r.restore(s, held, &mend{fix: m.fix, arg: m.arg, children: m.children})
	}
	return held.Interface(), err
}

func (r *restorer) heldShape(decoded any, typeName string) (*shape, error) {
	if typeName == "" {
		if decoded == nil {
			return nil, errMends
		}
		return shapeOf(reflect.TypeOf(decoded), dynamic), nil
	}
	if r.lastHeld == nil || r.lastHeld.name != typeName {
		t := dynamicType(typeName)
		if t == nil {
			return nil, fmt.Errorf("%w: %.40q is not a type that an any may hold", errMends, typeName)
		}
		r.lastHeld = shapeOf(t, dynamic)
	}
	return r.lastHeld, nil
}

func (r *restorer) restoreList(s *shape, v reflect.Value, m *mend) error {
	for _, c := range m.children {
		i, err := strconv.Atoi(c.step)
		if err != nil || i < 0 || i >= v.Len() || c.key != nil {
			return errMends
		}
		if err := r.restore(s.elem, v.Index(i), c.mend); err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) restoreFields(s *shape, v reflect.Value, m *mend) error {
	for _, c := range m.children {
		f := s.byName[c.step]
		if f == nil && r.strict {
			return fmt.Errorf("%w: there is no field %.40q", errMends, c.step)
		}
		if f == nil {
			continue
		}
		part := f.reach(v)
		if !part.IsValid() || c.key != nil {
			return errMends
		}
		if err := r.restore(f.shape, part, c.mend); err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) restoreMap(s *shape, v reflect.Value, m *mend) error {
	object, isObject := v.Interface().(map[string]any)
	if isObject && !slices.ContainsFunc(m.children, func(c child) bool { return c.key != nil }) {
		return r.restoreObject(object, m)
	}
	keyOf, err := keyFinder(s, v)
	if err != nil {
		return err
	}
	item := reflect.New(s.t.Elem()).Elem()
	for _, c := range m.children {
		key := keyOf(c.step)
		if !key.IsValid() {
			return errMends
		}
		decoded := v.MapIndex(key)
		if !decoded.IsValid() {
			return errMends
		}
		item.Set(decoded)
		if err := r.restore(s.elem, item, c.mend); err != nil {
			return err
		}
		if c.key != nil {
			v.SetMapIndex(key, reflect.Value{})
			key, err = r.restoreKey(s, key, c.key)
			if err != nil {
				return err
			}
		}
		v.SetMapIndex(key, item)
	}
	return nil
}

// restoreObject is restoreMap for the commonest map with mends, without reflection.
func (r *restorer) restoreObject(object map[string]any, m *mend) error {
	for _, c := range m.children {
		decoded, ok := object[c.step]
		if !ok {
			return errMends
		}
		held, err := r.restoreAny(decoded, c.mend)
		if err != nil {
			return err
		}
		object[c.step] = held
	}
	return nil
}

// keyFinder returns a func that gives the key of v that has a name.
func keyFinder(s *shape, v reflect.Value) (func(name string) reflect.Value, error) {
	if s.keys == formString {
		return func(name string) reflect.Value { return reflect.ValueOf(name).Convert(s.t.Key()) }, nil
	}
	keys, err := keysByName(v)
	return func(name string) reflect.Value { return keys[name] }, err
}

func (r *restorer) restoreKey(s *shape, decoded reflect.Value, m *mend) (reflect.Value, error) {
	key := copyOf(decoded)
	switch s.keys {
	case formString:
		return key, restoreVerbatim(key, m)
	case formTime:
		return key, r.restoreTime(key, m)
	default:
		return key, errMends
	}
}
