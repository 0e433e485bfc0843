package codec_test

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/internal/codec"
)

// restores stores values one after another as edits, and checks that each comes back.
func restores[T any](t *testing.T, values ...T) (last []codec.Edit) {
	t.Helper()
	typ := codec.Analyze(reflect.TypeFor[T]())
	var old any
	var chain []codec.Edit
	for i := range values {
		var err error
		if last, err = typ.Diff(old, &values[i]); err != nil {
			t.Fatal(err)
		}
		if len(last) > 0 && last[0].Op == codec.Set {
			chain = nil
		}
		old, chain = &values[i], append(chain, last...)
		data, err := codec.Apply(chain)
		var got T
		if err == nil {
			err = codec.Decode(data, &got)
		}
		if err != nil {
			t.Fatalf("value %d, %v: %v", i, values[i], err)
		}
		want, _ := codec.Marshal(&values[i])
		if again, _ := codec.Marshal(&got); string(again) != string(want) {
			t.Fatalf("value %d came back as %s, want %s", i, again, want)
		}
	}
	return last
}

var scraps = []string{"", "a", "b", `"`, `\`, "]", ",", "\x00", "é", "語", "\u2028", "\ufffd", `\ufffd`, "<&>", "😀"}

func scrap(r *rand.Rand) string { return scraps[r.IntN(len(scraps))] }

func walk[T any](t *testing.T, change func(*rand.Rand, T) T) {
	t.Helper()
	for seed := range uint64(40) {
		r, values := rand.New(rand.NewPCG(seed, 1)), make([]T, 30)
		for i := 1; i < len(values); i++ {
			if r.IntN(15) > 0 {
				values[i] = change(r, values[i-1])
			}
		}
		restores(t, values...)
	}
}

func editList[E any](item func(*rand.Rand) E) func(*rand.Rand, []E) []E {
	return func(r *rand.Rand, list []E) []E {
		if r.IntN(6) == 0 {
			return slices.Clip(list[:r.IntN(len(list)+1)]) // the same memory
		}
		list = slices.Clone(list)
		for range r.IntN(4) {
			switch at := r.IntN(len(list) + 1); r.IntN(4) {
			case 0:
				list = slices.Delete(list, at, min(at+r.IntN(20), len(list)))
			case 1:
				list = slices.Replace(list, at, min(at+1, len(list)), item(r))
			case 2:
				list = slices.Insert(list, at, item(r))
			default:
				for range r.IntN(15) {
					list = append(list, item(r))
				}
			}
		}
		return list
	}
}

func editMap[K comparable, V any](key func(*rand.Rand) K, item func(*rand.Rand) V) func(*rand.Rand, map[K]V) map[K]V {
	return func(r *rand.Rand, old map[K]V) map[K]V {
		m := map[K]V{}
		maps.Copy(m, old)
		for range r.IntN(6) {
			if m[key(r)] = item(r); r.IntN(2) == 0 {
				delete(m, key(r))
			}
		}
		return m
	}
}

func TestDiffThenApplyRestoresAnyValue(t *testing.T) {
	type record struct {
		Name string
		Tags []string
		Next *int
	}
	small := func(r *rand.Rand) int { return r.IntN(9) - 4 }
	someRecord := func(r *rand.Rand) record {
		return record{scrap(r), [][]string{nil, {}, {"x"}}[r.IntN(3)], []*int{nil, new(0), new(1)}[r.IntN(3)]}
	}
	dynamic := func(r *rand.Rand) any {
		return []any{nil, true, 1.5, scrap(r), []any{}, map[string]any{scrap(r): nil}}[r.IntN(6)]
	}
	day := func(r *rand.Rand) time.Time { return time.Date(2020, 1, r.IntN(9), 0, 0, 0, 0, time.UTC) }
	t.Run("string", func(t *testing.T) { walk(t, func(r *rand.Rand, s string) string { return s + scrap(r) }) })
	t.Run("strings", func(t *testing.T) { walk(t, editList(scrap)) })
	t.Run("bytes", func(t *testing.T) { walk(t, editList(func(r *rand.Rand) byte { return byte(r.Uint32()) })) })
	t.Run("large integers", func(t *testing.T) { walk(t, editList((*rand.Rand).Uint64)) })
	t.Run("records", func(t *testing.T) { walk(t, editList(someRecord)) })
	t.Run("dynamic list", func(t *testing.T) { walk(t, editList(dynamic)) })
	t.Run("dynamic map", func(t *testing.T) { walk(t, editMap(scrap, dynamic)) })
	t.Run("integer keys", func(t *testing.T) { walk(t, editMap(small, someRecord)) })
	t.Run("text keys", func(t *testing.T) { walk(t, editMap(day, day)) })
}

func TestDiffOfANumberThatGainsDigits(t *testing.T) { restores[json.Number](t, "1", "12", "12.5") }

func TestDiffOfRawJSON(t *testing.T) {
	restores(t, json.RawMessage(`1`), json.RawMessage(`12`), json.RawMessage(`[1]`), json.RawMessage(`[1,2]`))
}

func TestDiffKeepsTheSignOfZero(t *testing.T) {
	negative := math.Copysign(0, -1)
	restores(t, []float64{1, 0}, []float64{1, negative})
	restores(t, map[string]float64{"a": 1, "b": 0}, map[string]float64{"a": 1, "b": negative})
}

func TestDiffStoresOnlyTheChange(t *testing.T) {
	list := strings.Fields("a b c d e f g h")
	edit := func(op codec.Op, at, drop int, data string) codec.Edit {
		return codec.Edit{Op: op, At: at, Drop: drop, Data: []byte(data)}
	}
	for name, c := range map[string]struct{ got, want []codec.Edit }{
		"none":    {restores(t, list, slices.Clone(list)), nil},
		"text":    {restores(t, "ab", "abc"), []codec.Edit{edit(codec.Append, 0, 0, `"c"`)}},
		"append":  {restores(t, list[:7], list), []codec.Edit{edit(codec.Append, 0, 0, `["h"]`)}},
		"trim":    {restores(t, list, list[2:]), []codec.Edit{edit(codec.Splice, 0, 2, `[]`)}},
		"replace": {restores(t, list, strings.Fields("a b X d e f g h")), []codec.Edit{edit(codec.Splice, 2, 1, `["X"]`)}},
		"keys": {restores(t, map[string]int{"a": 1, "b": 2}, map[string]int{"a": 1, "c": 3}),
			[]codec.Edit{edit(codec.Put, 0, 0, `{"c":3}`), edit(codec.Delete, 0, 0, `{"b":0}`)}},
	} {
		if diff := cmp.Diff(c.want, c.got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestApplyRefusesEditsThatDoNotFit(t *testing.T) {
	set := func(data string) codec.Edit { return codec.Edit{Op: codec.Set, Data: []byte(data)} }
	for name, edits := range map[string][]codec.Edit{
		"nothing":             nil,
		"no base":             {{Op: codec.Append, Data: []byte(`[1]`)}},
		"append to a number":  {set(`123`), {Op: codec.Append, Data: []byte(`[1]`)}},
		"text onto an array":  {set(`[1]`), {Op: codec.Append, Data: []byte(`"a"`)}},
		"splice past the end": {set(`[1]`), {Op: codec.Splice, At: 1, Drop: 1, Data: []byte(`[]`)}},
		"negative splice":     {set(`[1]`), {Op: codec.Splice, At: -1, Data: []byte(`[]`)}},
		"put into null":       {set(`null`), {Op: codec.Put, Data: []byte(`{"a":1}`)}},
		"unknown op":          {set(`[1]`), {Op: 99, Data: []byte(`[1]`)}},
	} {
		if data, err := codec.Apply(edits); err == nil {
			t.Errorf("%s: got %s, want an error", name, data)
		}
	}
}
