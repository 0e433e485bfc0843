package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxDepth is how deeply package encoding/json lets arrays and objects nest.
	maxDepth = 10000
	// nearDepth is where the depth of even a quiet type begins to matter.
	nearDepth = maxDepth - 1000
	// maxPointers is how many pointers may lead straight to one another.
	maxPointers = 16
)

var null = []byte("null")

// A loss is a place where a value cannot be stored.
type loss struct {
	why   string
	steps []string // the innermost first
}

func lossOf(format string, args ...any) *loss { return &loss{why: fmt.Sprintf(format, args...)} }

func tooDeep() *loss { return lossOf("is nested more than %d deep, or holds a cycle", maxDepth) }

func (l *loss) under(step string) *loss {
	l.steps = append(l.steps, step)
	return l
}

func (l *loss) err() error {
	const shown = 12
	path := slices.Clone(l.steps)
	slices.Reverse(path)
	if len(path) > shown {
		path = append(path[:shown], "...")
	}
	return fmt.Errorf("%w: value%s %s", ErrLossy, strings.Join(path, ""), l.why)
}

// survey returns the mends that v needs, or nil if its JSON says all. The value
// lies within depth arrays and objects.
func survey(s *shape, v reflect.Value, depth int) (*mend, *loss) {
	if s.quiet && depth < nearDepth {
		return nil, nil
	}
	if s.tellsEmpty() && v.Len() == 0 {
		return surveyEmpty(v), nil
	}
	switch s.form {
	case formPlain, formBytes:
		return nil, nil
	case formWide:
		return surveyWide(v), nil
	case formFloat:
		return surveyFloat(s, v), nil
	case formComplex:
		return surveyComplex(v.Complex()), nil
	case formString:
		return surveyString(v.String()), nil
	case formNumber:
		return surveyNumber(s, v.String()), nil
	case formRaw:
		return surveyRaw(s, v.Bytes(), depth), nil
	case formTime:
		return surveyTime(timeOf(v)), nil
	case formOwn:
		m, _, l := surveyOwn(s, v, depth)
		return m, l
	case formAny:
		return surveyAny(s, v, depth)
	case formPointer:
		return surveyPointer(s, v, depth)
	case formRefused:
		if v.IsZero() && isNilable(s.t) {
			return nil, nil
		}
		return nil, lossOf("is a %s", s.t)
	default:
		return surveyContainer(s, v, depth)
	}
}

func surveyContainer(s *shape, v reflect.Value, depth int) (*mend, *loss) {
	switch {
	case isNil(v):
		return nil, nil
	case depth >= maxDepth:
		return nil, tooDeep()
	case s.form == formList:
		return surveyList(s, v, depth+1)
	case s.form == formMap:
		return surveyMap(s, v, depth+1)
	default:
		return surveyFields(s, s.fields, v, depth+1)
	}
}

func surveyEmpty(v reflect.Value) *mend {
	if v.IsNil() {
		return &mend{fix: fixNil, arg: "0"}
	}
	return &mend{fix: fixEmpty}
}

func isNil(v reflect.Value) bool { return isNilable(v.Type()) && v.IsNil() }

// orNeutral returns m, or if that is nil a mend that leaves v as JSON makes it.
func orNeutral(m *mend, v reflect.Value) *mend {
	if m == nil && v.Kind() == reflect.Pointer && v.IsNil() {
		return &mend{fix: fixNil, arg: "0"}
	}
	return m.orEmpty()
}

// surveyPointer tells a pointer to something that is written as null from nil.
func surveyPointer(s *shape, v reflect.Value, depth int) (*mend, *loss) {
	if v.IsNil() {
		return nil, nil
	}
	pointers := 0
	for ; s.form == formPointer && !v.IsNil(); pointers++ {
		if pointers == maxPointers {
			return nil, tooDeep()
		}
		s, v = s.elem, v.Elem()
	}
	if s.form == formOwn {
		return surveyOwnTarget(s, v, depth)
	}
	if isNil(v) {
		return &mend{fix: fixNil, arg: strconv.Itoa(pointers)}, nil
	}
	return survey(s, v, depth)
}

func surveyAny(s *shape, v reflect.Value, depth int) (*mend, *loss) {
	if v.IsNil() {
		return nil, nil
	}
	v = v.Elem()
	held := shapeOf(v.Type(), dynamic)
	if held.name == "" {
		if s.setting.isPrivate() { // its owner may know how to restore it
			return nil, nil
		}
		return nil, lossOf("holds %s in an interface, where only built-in types can be restored; use a concrete type", v.Type())
	}
	m, l := survey(held, v, depth)
	if l != nil {
		return nil, l
	}
	isNull := isNil(v) || m != nil && m.standIn != nil
	if isNull || !isDecodedAsItself(held) {
		m = orNeutral(m, v)
		m.typeName = held.name
	}
	return m, nil
}

func surveyList(s *shape, v reflect.Value, depth int) (*mend, *loss) {
	var m *mend
	for i := range v.Len() {
		inner, l := survey(s.elem, v.Index(i), depth)
		if l != nil {
			return nil, l.under(fmt.Sprintf("[%d]", i))
		}
		if inner != nil {
			m = m.with(strconv.Itoa(i), inner)
		}
	}
	return m, nil
}

func surveyMap(s *shape, v reflect.Value, depth int) (*mend, *loss) {
	if s.keys == formTime {
		if _, err := keysByName(v); err != nil {
			return nil, lossOf("would lose a key: %v", err)
		}
	}
	var m *mend
	key, spare := reflect.New(s.t.Key()).Elem(), reflect.New(s.t.Elem()).Elem()
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		item := spare
		if s.elem.exact || s.elem.form == formAny {
			item.SetIterValue(entry)
		} else {
			item = entry.Value() // it has no address, which decides the methods that marshal it
		}
		inner, l := surveyEntry(s, v, key, item, depth)
		if l != nil {
			return nil, l.under(fmt.Sprintf("[%.40q]", fmt.Sprint(key)))
		}
		if inner != nil {
			name, _ := keyName(v, key) // surveyEntry has tried any key that can fail
			m = m.with(name, inner)
			m.byHand = m.byHand || inner.key != nil && s.keys == formString // the name is an alias
		}
	}
	if m != nil { // so that equal values have equal bytes
		slices.SortFunc(m.children, func(a, b child) int { return strings.Compare(a.step, b.step) })
	}
	return m, nil
}

func surveyEntry(s *shape, v, key, item reflect.Value, depth int) (*mend, *loss) {
	var keyMend *mend
	switch s.keys {
	case formString:
		keyMend = surveyString(key.String())
	case formTime:
		keyMend = surveyTime(timeOf(key))
	case formOwn:
		if !keyComesBack(s, v, key) {
			return nil, lossOf("has a key that would come back changed")
		}
	}
	m, l := survey(s.elem, item, depth)
	if l != nil || keyMend == nil {
		return m, l
	}
	m = orNeutral(m, item)
	m.key = keyMend
	return m, nil
}

func keyComesBack(s *shape, v, key reflect.Value) bool {
	name, err := keyName(v, key)
	if err != nil {
		return false
	}
	back, err := parseKey(s, name)
	return err == nil && back.Equal(key)
}

// surveyFields surveys some or all of the fields of the struct v.
func surveyFields(s *shape, fields []*field, v reflect.Value, depth int) (*mend, *loss) {
	if s.setting.isPrivate() {
		v = addressable(v)
	}
	for _, f := range s.lost {
		part := f.of(v)
		if part.IsValid() && !part.IsZero() {
			return nil, lossOf("would be lost, since JSON leaves it out").under("." + f.goName)
		}
	}
	var m *mend
	for _, f := range fields {
		if f.quiet && depth < nearDepth {
			continue
		}
		inner, l := surveyField(f, f.of(v), depth)
		if l != nil {
			return nil, l.under("." + f.goName)
		}
		if inner != nil {
			m = m.with(f.name, inner)
		}
	}
	return m, nil
}

func surveyField(f *field, v reflect.Value, depth int) (*mend, *loss) {
	if f.shows(v) {
		return survey(f.shape, v, depth)
	}
	if !v.IsValid() {
		return nil, nil
	}
	if !isNil(v) && !identical(v, reflect.Zero(f.t)) {
		m, l := surveyOmitted(f.shape, v, depth)
		if l == nil || !equivalent(v, reflect.Zero(f.t)) {
			return m, l
		}
	}
	if f.viaPointer { // this may be the only sign that the pointer is not nil
		return orNeutral(nil, v), nil
	}
	return nil, nil
}

// surveyOmitted keeps in a mend the value of a field that its tag leaves out.
func surveyOmitted(s *shape, v reflect.Value, depth int) (*mend, *loss) {
	m, l := survey(s, v, depth)
	if l != nil {
		return nil, l
	}
	text, err := render(nil, s, v, m)
	if err != nil {
		return nil, lossOf("cannot be marshalled: %v", err)
	}
	m = m.orEmpty()
	m.omitted, m.byHand = string(text), false
	return m, nil
}
