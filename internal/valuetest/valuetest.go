// Package valuetest makes random Go types and values for property tests, with a
// bias towards what JSON handles badly.
package valuetest

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"time"
	_ "time/tzdata" // so that the zones below exist on every host
)

// A Source makes types and values. The same seed gives the same ones.
type Source struct {
	*rand.Rand
	Home *time.Location // the local zone of the host that the values are from
}

// New returns the Source for a seed.
func New(seed uint64) Source { return Source{rand.New(rand.NewPCG(seed, 13)), time.Local} }

func pick[T any](s Source, choices ...T) T { return choices[s.IntN(len(choices))] }

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

type (
	// Label is a named string.
	Label string
	// Stamp marshals by the methods of the time that it embeds.
	Stamp struct{ time.Time }
	// Audit is embedded in Record, by pointer.
	Audit struct {
		By   string   `json:"by,omitempty"`
		Seen []string `json:"seen,omitempty"`
		Rank *int     `json:"rank,omitempty"`
	}
	// Record has what package reflect cannot make: embedding and recursion.
	Record struct {
		*Audit
		Score float64 `json:"score,string"`
		Note  string  `json:"note,string"`
		Next  *Record `json:"next,omitzero"`
	}
)

var (
	anyType  = reflect.TypeFor[any]()
	builtIns = typesOf(false, "", 0, int8(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint64(0), float32(0), 0.0, complex64(0), 0i,
		[]byte(nil), time.Time{}, time.Second, json.Number(""), json.RawMessage(nil))
	declaredOnly = typesOf(Label(""), Stamp{}, Record{}, big.Int{}, netip.Addr{})
)

// Type returns a type that can be stored, nested at most so deep.
func (s Source) Type(depth int) reflect.Type {
	if depth == 0 {
		return pick(s, pick(s, builtIns...), pick(s, builtIns...), pick(s, declaredOnly...), anyType, reflect.TypeFor[string]())
	}
	switch s.IntN(8) {
	case 0, 1:
		return reflect.SliceOf(s.Type(depth - 1))
	case 2:
		return reflect.MapOf(pick(s, typesOf("", "", Label(""), 0, uint8(0), netip.Addr{})...), s.Type(depth-1))
	case 3:
		return reflect.PointerTo(s.Type(depth - 1))
	case 4:
		return reflect.ArrayOf(s.IntN(4), s.Type(depth-1))
	case 5:
		return s.Type(0)
	}
	fields := make([]reflect.StructField, 1+s.IntN(4))
	for i := range fields {
		tag := pick(s, "", fmt.Sprint("f/", i)) + pick(s, "", "", ",omitempty", ",omitzero")
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: s.Type(depth - 1), Tag: reflect.StructTag(`json:"` + tag + `"`)}
	}
	return reflect.StructOf(fields)
}

// heldType returns a type that an any may hold.
func (s Source) heldType() reflect.Type {
	t := pick(s, builtIns...)
	if s.IntN(3) == 0 {
		t = pick(s, reflect.TypeFor[[]any](), reflect.TypeFor[map[string]any]())
	}
	if t.Name() != "" && s.IntN(8) == 0 {
		t = reflect.MapOf(pick(s, typesOf(int64(0), uint64(0), 'a', byte(0), time.May)...), t)
	}
	for range pick(s, 0, 0, 1, 2) {
		t = pick(s, reflect.SliceOf(t), reflect.MapOf(reflect.TypeFor[string](), t), reflect.MapOf(reflect.TypeFor[int](), t), reflect.PointerTo(t))
	}
	return t
}

// Fill sets v to a random value, in which containers nest at most so deep.
func (s Source) Fill(v reflect.Value, depth int) {
	v.SetZero()
	special := s.special(v.Type())
	if special != nil {
		v.Set(reflect.ValueOf(special))
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(s.IntN(2) == 0)
	case reflect.String:
		v.SetString(s.Text())
	case reflect.Float32, reflect.Float64:
		v.SetFloat(s.float())
	case reflect.Complex64, reflect.Complex128:
		v.SetComplex(complex(s.float(), s.float()))
	case reflect.Struct:
		for _, f := range v.Fields() {
			s.Fill(f, depth)
		}
	case reflect.Array:
		for i := range v.Len() {
			s.Fill(v.Index(i), depth)
		}
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		if depth > 0 && s.IntN(6) > 0 {
			s.fillReference(v, depth-1)
		}
	default:
		n := pick(s, 0, 1, -1, s.Int64(), math.MinInt64, math.MaxInt64, 1<<53, 1<<53+1, 1<<53-1, s.Int64N(100))
		v.Set(reflect.ValueOf(n).Convert(v.Type()))
	}
}

func (s Source) float() float64 {
	return pick(s, 0, 1, s.NormFloat64(), math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), 1e21, 5e-324, 7.038531e-26)
}

// Value returns a settable random value of type t.
func (s Source) Value(t reflect.Type, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	s.Fill(v, depth)
	return v
}

func (s Source) fillReference(v reflect.Value, depth int) {
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		v.Set(s.Value(t.Elem(), depth).Addr())
	case reflect.Interface:
		v.Set(s.Value(s.heldType(), depth))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, 0, 0))
		for range s.IntN(6) {
			v.Set(reflect.Append(v, s.Value(t.Elem(), depth)))
		}
	default:
		v.Set(reflect.MakeMap(t))
		for range s.IntN(5) {
			v.SetMapIndex(s.Value(t.Key(), 0), s.Value(t.Elem(), depth))
		}
	}
}

// special returns a value of a type that is not filled by its kind, or nil.
func (s Source) special(t reflect.Type) any {
	switch t {
	case reflect.TypeFor[time.Time]():
		return s.Time()
	case reflect.TypeFor[Stamp]():
		return Stamp{time.Unix(s.Int64N(1e9)+1e9, 0).In(s.location())}
	case reflect.TypeFor[json.Number]():
		return pick[json.Number](s, "", "1", "1.50", "-0", "1e999", "123456789012345678901234567890", "12 apples")
	case reflect.TypeFor[json.RawMessage]():
		raw := pick(s, "", "null", "1e999", `{"b":1,"a":"<"}`, "{\"id\": 1}\n", "{", "\"\xff\"", "[]", "\x00")
		return pick(s, nil, json.RawMessage(raw), json.RawMessage(raw))
	case reflect.TypeFor[big.Int]():
		return *new(big.Int).Lsh(big.NewInt(s.Int64()|1), uint(s.IntN(100)))
	case reflect.TypeFor[netip.Addr]():
		return pick(s, netip.Addr{}, netip.IPv6Loopback(), netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1%eth0"))
	}
	return nil
}

// Text returns a string, which need not be UTF-8.
func (s Source) Text() string {
	var text string
	for range s.IntN(3) {
		text += pick(s, "a", "b", `"`, `\`, "]", ",", "/", "\x00", "é", "\xc3", "\xa9", "\xff", "\ufffd", "\ufffdff", `\ufffd`, "\u2028", "<&>", "😀",
			strings.Repeat("long ", 30))
	}
	return text
}

// Time returns a time in any zone and age, with no monotonic reading.
func (s Source) Time() time.Time {
	recent := time.Unix(s.Int64N(2e9), s.Int64N(1e9))
	return pick(s, recent, recent, recent, time.Time{}, time.Unix(-5e9, 0), time.Unix(1e12, 1), time.Unix(-1e11, 0)).In(s.location())
}

func (s Source) location() *time.Location {
	return pick(s, time.UTC, time.UTC, s.Home, berlin, kolkata, gmt, nameless, strange)
}

var (
	berlin, kolkata = Location("Europe/Berlin"), Location("Asia/Kolkata")
	gmt             = time.FixedZone("GMT", 0)
	nameless        = time.FixedZone("", 9*60*60)
	strange         = time.FixedZone("a b%\xff", -3*60*60)
)

// Location loads a zone that is known to exist.
func Location(name string) *time.Location {
	location, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	return location
}
