package codec_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/internal/codec"
)

type (
	colour int
	Base   struct{ ID int }
	hidden struct{ ID int }
	tree   struct{ Kids []tree }

	// Two embedded types with one field name, which package json then drops.
	Left  struct{ Name string }
	Right struct{ Name string }

	// rounded loses its fraction.
	rounded float64
	// oneWay cannot be read back.
	oneWay struct{}
)

func (r rounded) MarshalJSON() ([]byte, error) { return json.Marshal(int(r)) }
func (oneWay) MarshalJSON() ([]byte, error)    { return []byte(`1`), nil }

// store does to v what a thread does.
func store(v any) (restored any, err error) {
	ptr := reflect.New(reflect.TypeOf(v))
	ptr.Elem().Set(reflect.ValueOf(v))
	typ := codec.Analyze(ptr.Type().Elem())
	if typ.Err != nil {
		return nil, typ.Err
	}
	data, err := typ.Encode(ptr.Interface())
	if err != nil {
		return nil, err
	}
	if err := typ.Schema.Check(data); err != nil {
		return nil, err
	}
	back := reflect.New(reflect.TypeOf(v))
	err = codec.Decode(data, back.Interface())
	return back.Elem().Interface(), err
}

func TestValuesComeBackAsTheyWentIn(t *testing.T) {
	for _, v := range []any{
		colour(3), int64(math.MinInt64), uint64(math.MaxUint64), float32(0.1), 5e-324, time.Second,
		"\ufffd", `\ufffd`, "<\u2028\x00>", []byte{0xff}, []byte{}, []byte(nil), [2]byte{1, 2}, []int{}, []int(nil),
		map[colour]string{-1: ""}, map[string]int{}, map[netip.Addr]bool{netip.IPv6Loopback(): true},
		(*Base)(nil), &Base{}, struct{ Base }{Base{1}}, struct{ *Base }{}, struct{ hidden }{hidden{1}}, tree{[]tree{{}}},
		time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC), big.NewInt(1 << 60), json.Number("123456789012345678901234567890"), json.RawMessage(`{"a":1}`),
		[]any{nil, 1.5, "s", true, map[string]any{}}, rounded(2),
		struct {
			N int64 `json:"n,string"`
		}{1},
	} {
		if got, err := store(v); err != nil || !reflect.DeepEqual(got, v) {
			t.Errorf("%#v came back as %#v, %v", v, got, err)
		}
	}
}

func TestLossIsAnErrorThatSaysWhere(t *testing.T) {
	type skips struct {
		Secret string `json:"-"`
	}
	type clash struct {
		Left
		Right
	}
	type ring struct{ Next *ring }
	cycle := &ring{}
	cycle.Next = cycle
	for _, c := range []struct {
		value any
		text  string
	}{
		{[]any{Base{}}, "[0] holds codec_test.Base in an interface"},
		{map[string]any{"c": colour(1)}, `["c"] holds codec_test.colour`},
		{skips{"s"}, ".Secret"},
		{clash{Left{"l"}, Right{"r"}}, ".Left.Name"},
		{rounded(1.5), "changed"},
		{cycle, "cycle"},
		{struct{ key int }{}, ".key is unexported"},
		{struct{ Err error }{}, ".Err is an interface"},
		{[]func(){}, "is a func"},
		{map[complex128]int{}, "keys"},
		{map[Base]int{}, "keys"},
		{map[float64]int{}, "keys"},
		{oneWay{}, "not unmarshalled"},
	} {
		if got, err := store(c.value); !errors.Is(err, codec.ErrLossy) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("a %T came back as %v, %v; want a loss that mentions %q", c.value, got, err, c.text)
		}
	}
}

func TestSchemaCheck(t *testing.T) {
	type order struct {
		Count uint8     `json:"count"`
		Due   time.Time `json:"due"`
		Tags  []string  `json:"tags"`
		Data  []byte    `json:"data"`
		Rates map[string]float64
	}
	schema := codec.Analyze(reflect.TypeFor[order]()).Schema
	for text, want := range map[string]string{
		`{}`:                           "",
		`{"count": 255, "tags": null}`: "",
		`{"count": 256}`:               `field "count" of the value must be of type integer uint8`,
		`{"count": -1}`:                "uint8",
		`{"count": null}`:              "uint8",
		`{"due": "tomorrow"}`:          "date-time",
		`{"data": "!"}`:                "byte",
		`{"tags": ["a", 1]}`:           `item 1 of field "tags"`,
		`{"Rates": {"a": "1"}}`:        `field "a" of field "Rates"`,
		`{"Count": 1}`:                 `unknown field "Count"`,
		`null`:                         "object",
		`{`:                            "not JSON",
	} {
		if err := schema.Check([]byte(text)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestSchemaExtendsOnlyByAdding(t *testing.T) {
	of := func(v any) *codec.Schema { return codec.Analyze(reflect.TypeOf(v)).Schema }
	for _, c := range []struct {
		old, next any
		want      bool
	}{
		{Base{}, struct{ ID, More int }{}, true},
		{[]Base{}, []*Base{}, true},
		{0, colour(0), true},
		{&Base{}, Base{}, false},
		{Base{}, Left{}, false},
		{map[string]int{}, map[string]string{}, false},
		{"", time.Time{}, false},
	} {
		if got := of(c.next).Extends(of(c.old)); got != c.want {
			t.Errorf("%T extends %T: got %v", c.next, c.old, got)
		}
	}
}
