package codec_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/valuetest"
)

const seeds = 1500

func decoded(t *testing.T, decode func([]byte, any) error, stored []byte, typ reflect.Type) string {
	t.Helper()
	back := reflect.New(typ)
	if err := decode(stored, back.Interface()); err != nil {
		t.Fatalf("a %s stored as %q: %v", typ, stored, err)
	}
	return valuetest.Describe(back.Interface())
}

// sent returns a stored form as it arrives in an answer, with its mends laid out anew.
func sent(stored []byte) []byte {
	text, mends := codec.SplitToSend(stored)
	indented, _ := json.MarshalIndent(json.RawMessage(mends), "", " ")
	return codec.Join(text, indented)
}

func TestRandomValuesComeBackExactly(t *testing.T) {
	for seed := range uint64(seeds) {
		source := valuetest.New(seed)
		goType := source.Type(3)
		typ, ptr := codec.Analyze(goType), source.Value(goType, 4).Addr().Interface()
		stored, err := typ.Encode(ptr)
		if err != nil || typ.Err != nil {
			t.Fatalf("seed %d: %v, %v", seed, err, typ.Err)
		}
		for _, decode := range []func([]byte, any) error{codec.Decode, codec.DecodeStrict} {
			if got, want := decoded(t, decode, stored, goType), valuetest.Describe(ptr); got != want {
				t.Fatalf("seed %d: stored as %q\n got %s\nwant %s", seed, stored, got, want)
			}
		}
		if got, want := decoded(t, codec.DecodeStrict, sent(stored), goType), valuetest.Describe(ptr); got != want {
			t.Fatalf("seed %d: sent as %q\n got %s\nwant %s", seed, sent(stored), got, want)
		}
		text, mends := codec.Split(stored)
		if !json.Valid(text) || mends != nil && !json.Valid(mends) {
			t.Fatalf("seed %d: %q is not JSON and mends", seed, stored)
		}
		// Interrupt IDs hash the JSON, so a value that needs no help must keep it.
		plain, _, err := codec.RoundTrip(ptr)
		if err == nil && !bytes.Equal(plain, text) && !bytes.Contains(mends, []byte(`"bytes"`)) {
			t.Fatalf("seed %d: the JSON is %s, want %s", seed, text, plain)
		}
	}
}

func TestRandomChangesComeBackExactly(t *testing.T) {
	inside := 0
	for seed := range uint64(seeds / 3) {
		source := valuetest.New(seed)
		goType := source.Type(3)
		typ := codec.Analyze(goType)
		var old any
		var chain []codec.Edit
		next := source.Value(goType, 4).Addr().Interface()
		for step := range 12 {
			edits, err := typ.Diff(old, next)
			chain = append(chain, edits...)
			stored, applyErr := codec.Apply(chain)
			if err != nil || applyErr != nil {
				t.Fatalf("seed %d, step %d: %v, %v", seed, step, err, applyErr)
			}
			if got, want := decoded(t, codec.Decode, stored, goType), valuetest.Describe(next); got != want {
				t.Fatalf("seed %d, step %d: %q\n got %s\nwant %s", seed, step, stored, got, want)
			}
			old, next = next, clone.Any(next)
			if none, err := typ.Diff(old, next); len(none) > 0 || err != nil {
				t.Fatalf("seed %d, step %d: equal values differ by %+v, %v", seed, step, none, err)
			}
			for range 1 + source.IntN(3) {
				source.Change(reflect.ValueOf(next).Elem(), 4)
			}
			if len(edits) > 0 && len(edits[0].Path) > 0 {
				inside++
			}
		}
	}
	if inside < seeds/10 {
		t.Errorf("only %d changes were stored inside a value", inside)
	}
}

// normalized returns what JSON says to a reader of the given type.
func normalized(text []byte, typ reflect.Type) string {
	ptr := reflect.New(typ).Interface()
	err := json.Unmarshal(text, ptr)
	again, _ := json.Marshal(ptr)
	return fmt.Sprint(string(again), err)
}

// Mends that belong to another value are the likeliest to get past the parser.
func TestForeignMendsNeverPanicOrChangeTheJSON(t *testing.T) {
	for seed := range uint64(seeds) {
		source := valuetest.New(seed)
		goType := source.Type(2)
		typ := codec.Analyze(goType)
		one, _ := typ.Encode(source.Value(goType, 3).Addr().Interface())
		otherType := []reflect.Type{goType, source.Type(2)}[seed%2]
		other, _ := codec.Analyze(otherType).Encode(source.Value(otherType, 3).Addr().Interface())
		text, _ := codec.Split(one)
		_, mends := codec.Split(other)
		_ = codec.Decode(codec.Join(text, mends), reflect.New(goType).Interface())
		mended := reflect.New(goType).Interface()
		if mends == nil || codec.DecodeStrict(codec.Join(text, mends), mended) != nil {
			continue
		}
		again, err := typ.Encode(mended)
		says, _ := codec.Split(again)
		if err != nil || normalized(says, goType) != normalized(text, goType) {
			t.Fatalf("seed %d: the mends %s made %s say %s, %v", seed, mends, text, says, err)
		}
	}
}

func FuzzDecodeAndApply(f *testing.F) {
	type target struct {
		Text   string
		When   *time.Time
		Any    any
		List   []float64 `json:",omitempty"`
		Keys   map[string]json.RawMessage
		Record valuetest.Record
		Stamp  valuetest.Stamp
	}
	for seed := range uint64(20) {
		goType := reflect.TypeFor[target]()
		stored, _ := codec.Analyze(goType).Encode(valuetest.New(seed).Value(goType, 2).Addr().Interface())
		f.Add(stored, []byte(`[1]`), "List", byte(seed%6))
	}
	f.Fuzz(func(_ *testing.T, stored, data []byte, step string, op byte) {
		_ = codec.DecodeStrict(stored, new(target))
		_, _ = codec.Apply([]codec.Edit{{Op: codec.Set, Data: stored}, {Op: codec.Op(op), Path: []string{step}, Data: data}})
	})
}
