package codec_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/valuetest"
)

func encode(t *testing.T, v any) []byte {
	t.Helper()
	ptr := reflect.New(reflect.TypeOf(v))
	ptr.Elem().Set(reflect.ValueOf(v))
	stored, err := codec.Analyze(reflect.TypeOf(v)).Encode(ptr.Interface())
	if err != nil {
		t.Fatalf("a %T: %v", v, err)
	}
	return stored
}

var noon = time.Date(2024, 7, 1, 12, 0, 0, 0, valuetest.Location("Europe/Berlin"))

// These bytes are the format, as docs/format-values.md describes it.
func TestStoredForms(t *testing.T) {
	type omits struct {
		List []int `json:"list,omitempty"`
	}
	for _, c := range []struct {
		value       any
		text, mends string
	}{
		{Left{"<é>"}, `{"Name":"<é>"}`, ``},
		{[]any{1.5, "s", true, nil, map[string]any{}}, `[1.5,"s",true,null,{}]`, ``},
		{noon.UTC(), `"2024-07-01T10:00:00Z"`, ``},
		{"caf\xe9", `"caf\ufffd"`, `{"bytes":"Y2Fm6Q=="}`},
		{map[string]int{"\xff": 1}, "{\"\ufffdff\":1}", "{\"/\ufffdff\":{\"key\":{\"bytes\":\"/w==\"}}}"},
		{[]float64{1, math.NaN(), math.Inf(-1)}, `[1,null,null]`, `{"/1":{"float":"NaN"},"/2":{"float":"-Inf"}}`},
		{map[string]any{"status": 200}, `{"status":200}`, `{"/status":{"type":"int"}}`},
		{[]any{[]int64{1<<53 + 1}}, `[[9007199254740993]]`, `{"/0":{"type":"[]int64","/0":{"digits":"9007199254740993"}}}`},
		{omits{[]int{}}, `{}`, `{"/list":{"omitted":"[]"}}`},
		{json.RawMessage(nil), `null`, `{"nil":"0"}`},
		{json.RawMessage("[ ]"), `[]`, `{"bytes":"WyBd"}`},
		{new([]int(nil)), `null`, `{"nil":"1"}`},
		{noon, `"2024-07-01T12:00:00+02:00"`, `{"time":"named 7200 dst CEST Europe/Berlin"}`},
		{time.Date(10000, 1, 1, 0, 0, 0, 5, time.UTC), `null`, `{"time":"named 0 std UTC UTC 253402300800 5"}`},
		{valuetest.Stamp{Time: noon.In(time.FixedZone("GMT", 0))}, `"2024-07-01T10:00:00Z"`, `{"/Time":{"time":"fixed 0 std GMT GMT"}}`},
	} {
		text, mends := codec.Split(encode(t, c.value))
		if string(text) != c.text || string(mends) != c.mends {
			t.Errorf("%#v is stored as %s and %s, want %s and %s", c.value, text, mends, c.text, c.mends)
		}
	}
}

type (
	// A day is a time of another name, as programs define to change its JSON.
	day time.Time
	// A bag keeps its data out of sight.
	bag struct{ items map[string]any }
	// A reply reads itself, as the types of many clients do.
	reply struct {
		Refunds []string       `json:",omitempty"`
		Extra   map[string]any `json:",omitempty"`
	}
	// A tagList is never written as null.
	tagList []string
	// A secret is deliberately left out of its own JSON.
	secret string
	// An optional may say that it is zero when it is not.
	optional struct {
		Set bool
		N   int
	}
)

func (d day) MarshalJSON() ([]byte, error)     { return time.Time(d).MarshalJSON() }
func (d *day) UnmarshalJSON(data []byte) error { return (*time.Time)(d).UnmarshalJSON(data) }
func (b bag) MarshalJSON() ([]byte, error)     { return json.Marshal(b.items) }
func (b *bag) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &b.items) }

func (r *reply) UnmarshalJSON(data []byte) error {
	type plain reply
	return json.Unmarshal(data, (*plain)(r))
}

func (l tagList) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, l...)) }
func (secret) MarshalJSON() ([]byte, error)    { return []byte(`"***"`), nil }
func (o optional) IsZero() bool                { return !o.Set }

func TestAwkwardTypesComeBackExactly(t *testing.T) {
	type (
		shadowed struct {
			Left
			Name string
		}
		quoted struct {
			Rounded rounded `json:",omitempty"`
			Text    *string `json:",string"`
		}
	)
	for _, v := range []any{
		day(noon), bag{map[string]any{"n": 1, "at": noon, "text": "\xff"}}, sql.NullTime{Time: noon, Valid: true},
		reply{Refunds: []string{}}, reply{Extra: map[string]any{"n": 1}}, tagList(nil), []tagList{nil, {}}, &url.URL{Scheme: "https", Path: "/\xff"},
		map[string]big.Int{"n": *big.NewInt(5)}, big.NewRat(1, 3), map[time.Time]int{noon.UTC(): 1, noon.Local().Add(1): 2},
		map[string]int{"\xff": 1, "\xfe": 2, "\ufffd": 3, "\ufffdff": 4, "\ufffdff\ufffd": 5},
		shadowed{Name: "\xff"}, quoted{2, new("\xff")}, struct{ *Base }{&Base{}}, struct{ hidden }{hidden{1}},
		struct {
			O optional `json:",omitzero"`
		}{optional{N: 5}},
		[]any{map[string]struct{}{"a": {}}, time.July, new("x"), float32(7.038531e-26), [][]byte{{1}, nil}},
	} {
		back := reflect.New(reflect.TypeOf(v))
		err := codec.DecodeStrict(encode(t, v), back.Interface())
		if err != nil || !codec.Identical(v, back.Elem().Interface()) {
			t.Errorf("%#v came back as %#v, %v", v, back.Elem(), err)
		}
	}
}

func TestMendsKeepNothingThatATypeHides(t *testing.T) {
	for _, v := range []any{secret("key\xff"), url.URL{User: url.UserPassword("ann", "key")}} {
		if got, err := store(v); !errors.Is(err, codec.ErrLossy) {
			t.Errorf("it came back as %q, %v", got, err)
		}
	}
}

func TestTimeReadsTheSameOnAHostInAnotherZone(t *testing.T) {
	defer func(local *time.Location) { time.Local = local }(time.Local)
	time.Local = valuetest.Location("America/New_York")
	parsed, _ := time.Parse(time.RFC3339, "2024-07-01T12:00:00+09:00")
	times := []time.Time{noon.Local(), noon, noon.UTC(), parsed}
	stored := encode(t, times)
	time.Local = valuetest.Location("Asia/Tokyo")
	var back []time.Time
	if err := codec.Decode(stored, &back); err != nil {
		t.Fatal(err)
	}
	for i, want := range times {
		// Adding months shows whether the zone still has its rules.
		if got, want := valuetest.Describe(back[i].AddDate(0, 6, 0)), valuetest.Describe(want.AddDate(0, 6, 0)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTimeInAZoneThatTheHostLacks(t *testing.T) {
	for _, zone := range []string{"named 7200 dst XDT Atlantis/Capital", "local 7200 dst XDT Local"} {
		var got time.Time
		err := codec.Decode(codec.Join([]byte(`"2024-07-01T12:00:00+02:00"`), []byte(`{"time":"`+zone+`"}`)), &got)
		if err != nil || got.String() != "2024-07-01 12:00:00 +0200 XDT" || !got.IsDST() || !strings.HasSuffix(zone, got.Location().String()) {
			t.Errorf("in %s got %v in %v, %v", zone, got, got.Location(), err)
		}
	}
}

func TestDepthIsRefusedJustWhereLoadingWouldFail(t *testing.T) {
	nest := func(depth int, inner any) any {
		for range depth {
			inner = []any{inner}
		}
		return inner
	}
	type link struct{ Next *link }
	chain := func(depth int) (head *link) {
		for range depth {
			head = &link{head}
		}
		return head
	}
	deepRaw := json.RawMessage(strings.Repeat("[", 10000) + strings.Repeat("]", 10000))
	for i, v := range []any{nest(10000, 1), nest(9999, map[string]int{"\xff": 1}), chain(10000), []json.RawMessage{deepRaw}} {
		if got, err := store(v); err != nil || !codec.Identical(got, v) {
			t.Errorf("value %d did not come back: %v", i, err)
		}
	}
	for i, v := range []any{nest(10001, 1), nest(9999, [][]bool{{true}}), chain(10001)} {
		if _, err := store(v); !errors.Is(err, codec.ErrLossy) || !strings.Contains(err.Error(), "10000 deep") || len(err.Error()) > 300 {
			t.Errorf("value %d: got %.400v", i, err)
		}
	}
	// An edit inside a value is as deep as its path and its data together.
	old := nest(3, []any{strings.Repeat("x", 200)})
	next := nest(3, []any{strings.Repeat("x", 200), nest(9997, 1.0)})
	if _, err := codec.Analyze(reflect.TypeFor[any]()).Diff(&old, &next); !errors.Is(err, codec.ErrLossy) {
		t.Errorf("an edit that nests too deeply gave %v", err)
	}
}

func TestExactTypes(t *testing.T) {
	type plain struct {
		Text  string             `json:",omitempty"`
		Rates map[string]float64 `json:",omitempty"`
		Raw   json.RawMessage
		Next  **int
		*Base
	}
	type skips struct {
		Secret string `json:"-"`
	}
	for want, values := range map[bool][]any{
		true:  {"", 0.5, []byte{}, plain{}, []plain{}, map[int][]string{}},
		false: {[]any{}, tree{}, time.Time{}, big.NewInt(1), skips{}, struct{ n int }{}},
	} {
		for _, v := range values {
			if codec.Analyze(reflect.TypeOf(v)).Exact != want {
				t.Errorf("%T: want Exact to be %v", v, want)
			}
		}
	}
}

func TestBadMendsAreErrors(t *testing.T) {
	type answer struct {
		Text string
		N    float64
		At   time.Time
		Any  any
		List []int
	}
	text := []byte(`{"Text":"no","N":1,"At":"2024-07-01T10:00:00Z","Any":300,"List":[1]}`)
	for _, mends := range []string{
		`{`, `[]`, `{} {}`, `{"/Text":1}`, `{"what":"x"}`, `{"/Missing":{}}`, `{"/List":{"/1":{}}}`, `{"/List":{"/-1":{}}}`, `{"/List":{"nil":"0"}}`,
		`{"/Text":{"bytes":"eWVz"}}`, `{"/Text":{"bytes":"!"}}`, `{"/Text":{"omitted":"\"yes\""}}`, `{"/Text":{"type":"int"}}`,
		`{"/N":{"float":"2"}}`, `{"/N":{"float":"NaN"}}`, `{"/At":{"time":"x"}}`, `{"/At":{"time":"fixed 0 std A A 5 0"}}`,
		`{"/Any":{"type":"os.File"}}`, `{"/Any":{"type":"int8"}}`, `{"/Any":{"type":"int","digits":"5"}}`,
		`{"/Any":{"type":"` + strings.Repeat("*", 7) + `int"}}`, strings.Repeat(`{"/Any":`, 1<<20),
	} {
		if err := codec.DecodeStrict(codec.Join(text, []byte(mends)), new(answer)); err == nil {
			t.Errorf("%.60s was accepted", mends)
		}
	}
}
