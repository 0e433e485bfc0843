package codec

import (
	"bytes"
	"encoding/base64"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// An Op is a way to change a stored value. The numbers are part of the format.
type Op byte

const (
	Set    Op = 1 // the value is Data
	Append Op = 2 // the string or array Data goes on the end
	Splice Op = 3 // Drop items of an array, or bytes of a string, at index At give way to Data
	Put    Op = 4 // the members of the object Data are added or replaced
	Delete Op = 5 // the keys of the object Data are removed
)

// An Edit is one change to a stored value.
type Edit struct {
	Op       Op
	Path     []string // the members and indexes that lead to what is changed; empty for the whole
	At, Drop int
	Data     []byte // a stored form
}

// Whole reports whether e replaces the whole value, so that no earlier edit matters.
func (e Edit) Whole() bool { return e.Op == Set && len(e.Path) == 0 }

const (
	// maxPath is how far inside a value an edit goes. [Apply] scans what a path leads
	// through once for each step, so this keeps its time linear.
	maxPath = 32
	// worthEditing is the size in bytes below which a part is cheaper to store again
	// than to edit.
	worthEditing = 128
)

// Diff returns edits that turn *old into *next, two values of type t. A nil old
// stands for a value that was never written. Identical values need no edits.
func (t *Type) Diff(old, next any) ([]Edit, error) {
	var d differ
	b := reflect.ValueOf(next).Elem()
	if old != nil && d.patchWhole(t.shape, reflect.ValueOf(old).Elem(), b) && !d.failed {
		return d.edits, nil
	}
	// If a part has failed, this fails too, and says where in the whole.
	data, err := t.Encode(next)
	if err != nil {
		return nil, err
	}
	return []Edit{{Op: Set, Data: data}}, nil
}

// DiffPuts returns the edits for adding the keys of the map *puts to the map *old,
// in time that does not depend on the size of *old. That must not be empty, and old
// may be nil if it is not at hand. If ok is false, only [Type.Diff] can tell.
func (t *Type) DiffPuts(old, puts any) (edits []Edit, ok bool) {
	s, b := t.shape, reflect.ValueOf(puts).Elem()
	if s.form != formMap || s.keys == formTime || s.keys == formString && hasKey(b, mayClash) {
		return nil, false
	}
	a := reflect.Zero(s.t)
	if old != nil {
		a = reflect.ValueOf(old).Elem()
	}
	var d differ
	put, _, _ := d.patchEntries(s, a, b)
	if put.Len() > 0 {
		d.add(Edit{Op: Put}, s, put)
	}
	return d.edits, !d.failed
}

// A differ gathers edits. Its patch methods are given two values that may differ,
// and report false if the second is better stored whole.
type differ struct {
	path   []string
	edits  []Edit
	failed bool // a part cannot be stored
}

// add appends e, with v as its data.
func (d *differ) add(e Edit, s *shape, v reflect.Value) {
	data, err := encode(s, v, len(d.path))
	d.addData(e, data, err)
}

func (d *differ) addData(e Edit, data []byte, err error) {
	d.failed = d.failed || err != nil
	if len(d.path) > 0 {
		e.Path = slices.Clone(d.path)
	}
	e.Data = data
	d.edits = append(d.edits, e)
}

func (d *differ) patchWhole(s *shape, a, b reflect.Value) bool {
	isCollection := s.form == formString || s.form == formMap || s.form == formList
	if isCollection && d.patch(s, a, b) {
		return true
	}
	d.edits = nil
	if identical(a, b) {
		return true
	}
	return !isCollection && isLarge(a) && d.patch(s, a, b)
}

// patchPart tries to edit a member or item, known to have changed, where it is.
func (d *differ) patchPart(step string, s *shape, a, b reflect.Value) bool {
	// A zero field may be missing from what is stored, if its type has gained it since.
	if len(d.path) == maxPath || !isLarge(a) || a.IsZero() {
		return false
	}
	before := len(d.edits)
	d.path = append(d.path, step)
	ok := d.patch(s, a, b)
	d.path = d.path[:len(d.path)-1]
	if !ok {
		d.edits = d.edits[:before]
	}
	return ok
}

func (d *differ) patch(s *shape, a, b reflect.Value) bool {
	if isNil(a) || isNil(b) {
		return false
	}
	switch s.form {
	case formPointer:
		return d.patch(s.elem, a.Elem(), b.Elem())
	case formAny:
		held := a.Elem().Type()
		return held == b.Elem().Type() && d.patch(shapeOf(held, dynamic), a.Elem(), b.Elem())
	case formString:
		return d.patchString(s, a, b)
	case formBytes:
		return d.patchBytes(a.Bytes(), b.Bytes())
	case formList:
		return d.patchList(s, a, b)
	case formMap:
		return d.patchMap(s, a, b)
	case formStruct:
		return d.patchStruct(s, a, b)
	default:
		return false
	}
}

func (d *differ) patchString(s *shape, a, b reflect.Value) bool {
	rest, ok := strings.CutPrefix(b.String(), a.String())
	if !ok || a.Len() == 0 {
		return false
	}
	if rest != "" {
		d.add(Edit{Op: Append}, s, reflect.ValueOf(rest))
	}
	return true
}

// patchBytes appends to base64, whose last group may have to be written again.
func (d *differ) patchBytes(a, b []byte) bool {
	if len(a) < 3 || len(b) == len(a) || !bytes.HasPrefix(b, a) {
		return false
	}
	groups := len(a) / 3
	if len(a) > groups*3 {
		d.addData(Edit{Op: Splice, At: groups * 4, Drop: 4}, []byte(`""`), nil)
	}
	d.addData(Edit{Op: Append}, appendQuoted(nil, base64.StdEncoding.EncodeToString(b[groups*3:])), nil)
	return true
}

func (d *differ) patchStruct(s *shape, a, b reflect.Value) bool {
	var put []*field
	gone := map[string]int{}
	for _, f := range s.fields {
		old, next := f.of(a), f.of(b)
		switch {
		case old.IsValid() == next.IsValid() && (!old.IsValid() || identical(old, next)):
		case !f.shows(next):
			gone[f.name] = 0
			put = append(put, f) // it may have a mend all the same
		case f.quoted || !f.shows(old) || !d.patchPart(f.name, f.shape, old, next):
			put = append(put, f)
		}
	}
	if len(put) == len(s.fields) {
		return false
	}
	d.addDelete(gone)
	m, l := surveyFields(s, put, b, len(d.path)+1)
	d.failed = d.failed || l != nil
	if !d.failed && (m != nil || len(put) > len(gone)) {
		text, err := renderFields(nil, put, b, m)
		d.addData(Edit{Op: Put}, withMends(text, m), err)
	}
	return true
}

func (d *differ) addDelete(names map[string]int) {
	if len(names) > 0 {
		data, err := marshal(names)
		d.addData(Edit{Op: Delete}, data, err)
	}
}

func (d *differ) patchMap(s *shape, a, b reflect.Value) bool {
	if a.Len() == 0 || b.Len() == 0 {
		return false
	}
	put, common, mayAlias := d.patchEntries(s, a, b)
	gone := map[string]int{}
	if common < a.Len() {
		for key := range a.Seq() {
			if !b.MapIndex(key).IsValid() {
				name, _ := keyName(a, key) // it has been stored
				gone[name] = 0
				mayAlias = mayAlias || mayClash(name)
			}
		}
	}
	if put.Len() == b.Len() || !namesAreStable(s, a, b, mayAlias, len(gone) > 0) {
		return false
	}
	if put.Len() > 0 {
		d.add(Edit{Op: Put}, s, put)
	}
	d.addDelete(gone)
	return true
}

// patchEntries edits the changed entries of b that it can, and returns the others in
// put. It counts the keys that a has too, and says if a changed one may have an alias.
func (d *differ) patchEntries(s *shape, a, b reflect.Value) (put reflect.Value, common int, mayAlias bool) {
	put = reflect.MakeMap(s.t)
	key := reflect.New(s.t.Key()).Elem()
	for entry := b.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		old, next := a.MapIndex(key), entry.Value()
		if old.IsValid() {
			common++
		}
		if old.IsValid() && identical(old, next) {
			continue
		}
		name, err := keyName(b, key)
		mayAlias = mayAlias || mayClash(name)
		if err != nil || !old.IsValid() || !d.patchPart(name, s.elem, old, next) {
			put.SetMapIndex(key, next)
		}
	}
	return put, common, mayAlias
}

// namesAreStable reports whether each changed key has one name, its own, in a, in b
// and in the edits between them.
func namesAreStable(s *shape, a, b reflect.Value, mayAlias, deletes bool) bool {
	switch s.keys {
	case formString:
		looksLikeAlias := func(key string) bool { return mayClash(key) && utf8.ValidString(key) }
		return !mayAlias || !hasKey(a, looksLikeAlias) && !hasKey(b, looksLikeAlias)
	case formTime: // two times that are not == may have one name
		_, err := keysByName(b)
		return err == nil && !deletes
	default:
		return true
	}
}

func hasKey(m reflect.Value, wanted func(string) bool) bool {
	for key := range m.Seq() {
		if wanted(key.String()) {
			return true
		}
	}
	return false
}

// isLarge guesses whether the JSON of v has worthEditing bytes.
func isLarge(v reflect.Value) bool { return sizeUpTo(v, worthEditing) >= worthEditing }

// sizeUpTo guesses the size of the JSON of v, and stops looking at the limit.
func sizeUpTo(v reflect.Value, limit int) int {
	const punctuation = 4
	size := punctuation
	switch v.Kind() {
	case reflect.String:
		size += v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() && size < limit {
			size += sizeUpTo(v.Elem(), limit-size)
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && size < limit && v.Type() != timeType; i++ {
			size += punctuation + sizeUpTo(v.Field(i), limit-size)
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && size < limit; i++ {
			size += sizeUpTo(v.Index(i), limit-size)
		}
	case reflect.Map:
		for entry := v.MapRange(); size < limit && entry.Next(); {
			size += sizeUpTo(entry.Key(), limit-size) + sizeUpTo(entry.Value(), limit-size)
		}
	}
	return size
}
