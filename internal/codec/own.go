package codec

import (
	"encoding/json"
	"reflect"
)

// surveyOwnTarget surveys a value that marshals itself, and that a pointer leads to.
func surveyOwnTarget(s *shape, v reflect.Value, depth int) (*mend, *loss) {
	m, text, l := surveyOwn(s, v, depth)
	if l != nil || string(text) != "null" {
		return m, l
	}
	// For null, decoding leaves the pointer nil and calls no method.
	if !equivalent(v, reflect.Zero(s.t)) {
		return nil, lossOf("is written as null, and would come back as nil")
	}
	return &mend{}, nil
}

// surveyOwn tries a value that marshals itself. It returns the value's JSON too.
func surveyOwn(s *shape, v reflect.Value, depth int) (*mend, []byte, *loss) {
	m, text, l := tryOwn(s, v, depth)
	if l == nil || v.CanAddr() {
		return m, text, l
	}
	// Package encoding/json skips pointer methods on a map's values, such as a big.Int's.
	m, text, l = tryOwn(s, addressable(v), depth)
	if l != nil {
		return nil, nil, l
	}
	return m.orEmpty().standingIn(text), text, nil
}

func tryOwn(s *shape, v reflect.Value, depth int) (*mend, []byte, *loss) {
	text, err := marshalValue(v)
	if err != nil {
		return nil, nil, lossOf("cannot be marshalled: %v", err)
	}
	if depth+heightOf(text) > maxDepth {
		return nil, nil, tooDeep()
	}
	m, l := mendOwn(s, v, text, depth)
	if m != nil {
		m.standIn, m.byHand = nil, false // the type writes its own JSON
	}
	return m, text, l
}

// mendOwn looks for mends that add what a type's own methods lose, such as the zone
// of a time. It takes the fewest that make the value identical. Failing that, it
// settles for a value that means the same.
func mendOwn(s *shape, v reflect.Value, text []byte, depth int) (*mend, *loss) {
	usual, _ := survey(s.elem, v, depth)
	back, err := readBack(s, text, usual)
	if err == nil && identical(v, back) {
		return usual, nil
	}
	full, _ := survey(shapeOf(s.t, thorough), v, depth)
	if full != nil {
		fullBack, fullErr := readBack(s, text, full)
		if fullErr == nil && identical(v, fullBack) {
			return full, nil
		}
	}
	if err == nil && equivalent(v, back) {
		return usual, nil
	}
	back, err = readBack(s, text, nil)
	if err != nil {
		return nil, lossOf("cannot be read back: %v", err)
	}
	if !equivalent(v, back) {
		return nil, lossOf("would be changed by the methods that marshal a %s", s.t)
	}
	return nil, nil
}

// readBack decodes text and applies m, which may be nil.
func readBack(s *shape, text []byte, m *mend) (reflect.Value, error) {
	back := reflect.New(s.t)
	err := json.Unmarshal(text, back.Interface())
	if err == nil && m != nil {
		err = new(restorer).restore(s, back.Elem(), m)
	}
	return back.Elem(), err
}
