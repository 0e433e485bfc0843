package clone

import (
	"encoding"
	"encoding/json"
	"reflect"
	"sync"
	"time"

	"github.com/superstep/superstep/internal/codec"
)

// A plan says where the values of a type refer to memory that must be copied.
// A nil plan means that assignment copies all that there is to copy.
type plan struct {
	kind    reflect.Kind
	elem    *plan   // of a pointer, slice, array or map
	fields  []field // of a struct: only those that have a plan
	tracked bool    // it may be met again within one value
	isLock  bool    // the copy starts unlocked, whoever holds the original
}

type field struct {
	index int
	plan  *plan
}

// of returns the field of v, which is addressable, as a settable value.
func (f field) of(v reflect.Value) reflect.Value {
	part := v.Field(f.index)
	if part.CanSet() {
		return part
	}
	return reflect.NewAt(part.Type(), part.Addr().UnsafePointer()).Elem()
}

var plans sync.Map // reflect.Type to *plan

func planOf(t reflect.Type) *plan {
	known, ok := plans.Load(t)
	if ok {
		return known.(*plan)
	}
	p := planner{}.plan(subject{t: t})
	plans.Store(t, p)
	return p
}

// A subject is a type, and where it was met.
type subject struct {
	t reflect.Type
	// private is set below an unexported field of a type that marshals itself. What
	// lies there is that type's data, though it could not be stored on its own.
	private bool
}

// A planner holds the plans begun so far, so that a recursive type finds its own.
type planner map[subject]*plan

func (made planner) plan(s subject) *plan {
	known, ok := made[s]
	if ok {
		return known
	}
	p := &plan{kind: s.t.Kind()}
	made[s] = p
	if !made.fill(p, s) {
		made[s] = nil
	}
	return made[s]
}

// fill completes p, and reports whether there is anything to copy.
func (made planner) fill(p *plan, s subject) bool {
	switch p.kind {
	case reflect.Interface:
		return true
	case reflect.Array:
		p.elem = made.plan(subject{s.t.Elem(), s.private})
		return p.elem != nil
	case reflect.Struct:
		made.fillStruct(p, s)
		return p.isLock || len(p.fields) > 0
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if p.kind == reflect.Pointer && !isData(s) {
			return false
		}
		p.tracked = s.private && p.kind == reflect.Pointer || reaches(s.t.Elem(), func(t reflect.Type) bool {
			return t == s.t || t.Kind() == reflect.Interface
		})
		p.elem = made.plan(subject{s.t.Elem(), s.private})
		return true
	default:
		return false
	}
}

func (made planner) fillStruct(p *plan, s subject) {
	p.isLock = s.t == reflect.TypeFor[sync.Mutex]() || s.t == reflect.TypeFor[sync.RWMutex]()
	if s.t.PkgPath() == "unique" || s.t.PkgPath() == "log/slog" {
		// A unique.Handle means nothing but its address, and a slog.Value points to the
		// first byte of a string.
		return
	}
	// A comparable type that marshals by value, such as time.Time or netip.Addr,
	// is used as an immutable value, and == may depend on the pointers in it.
	immutable := s.t.Comparable() &&
		(s.t.Implements(reflect.TypeFor[json.Marshaler]()) || s.t.Implements(reflect.TypeFor[encoding.TextMarshaler]()))
	for f := range s.t.Fields() {
		hidden := !f.IsExported() && !f.Anonymous
		if hidden && immutable && f.Type.Kind() == reflect.Pointer && !isStorable(f.Type) {
			continue
		}
		inner := made.plan(subject{f.Type, s.private || !f.IsExported() && codec.Opaque(s.t) && !immutable})
		if inner != nil {
			p.fields = append(p.fields, field{f.Index[0], inner})
		}
	}
}

func isStorable(t reflect.Type) bool { return codec.Analyze(t).Err == nil }

// isData reports whether a pointer leads to data, and not to a live object.
func isData(s subject) bool {
	return isStorable(s.t) || s.private && !reaches(s.t, isLive)
}

func isLive(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return true
	case reflect.Interface:
		return t.NumMethod() > 0
	default:
		return t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic" || t == reflect.TypeFor[time.Location]()
	}
}

// reaches reports whether t, or any type that it is built of, is wanted.
func reaches(t reflect.Type, wanted func(reflect.Type) bool) bool {
	// A time's location says nothing about the type that holds the time.
	seen := map[reflect.Type]bool{reflect.TypeFor[time.Time](): true}
	var visit func(reflect.Type) bool
	visit = func(t reflect.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		if wanted(t) {
			return true
		}
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			return visit(t.Elem())
		case reflect.Struct:
			for f := range t.Fields() {
				if visit(f.Type) {
					return true
				}
			}
		}
		return false
	}
	return visit(t)
}
