package suite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/memory"
)

func testFilters(t *testing.T, open Opener) {
	items := memory.Of[json.RawMessage](open())
	for key, value := range map[string]string{
		"a": `{"kind":"cat","age":3,"id":9007199254740993,"home":{"city":"Oslo","floor":2},"at":"2030-01-01T12:00:00+05:00"}`,
		"b": `{"kind":"dog","age":3.0,"id":9007199254740992,"tags":["x","y"],"at":"2030-01-01T08:00:00Z"}`,
		"c": `{"kind":"Cat","age":"3","a.b":true,"home":{}}`,
		"d": `[1]`,
	} {
		check(t, items.Put(t.Context(), key, json.RawMessage(value)))
	}
	type f = memory.Filter
	for _, c := range []struct {
		filter f
		want   string
	}{
		{f{}, "a b c d"},
		{f{"kind": "cat"}, "a"},
		{f{"kind": "c%"}, ""},
		{f{"age": 3}, "a b"},
		{f{"age": 3, "kind": "dog"}, "b"},
		{f{"id": int64(9007199254740993)}, "a"},
		{f{"home": f{"city": "Oslo"}}, "a"},
		{f{"home": f{"$eq": f{"city": "Oslo"}}}, ""},
		{f{"home": f{}}, "c"},
		{f{"tags": []string{"x", "y"}}, "b"},
		{f{"tags": nil}, "a c d"},
		{f{"a.b": true}, "c"},
		{f{"kind": f{"$ne": "cat"}}, "b c d"},
		{f{"kind": f{"$in": []string{"cat", "dog"}}}, "a b"},
		{f{"kind": f{"$gt": "cat"}}, "b"},
		{f{"age": f{"$gte": 3, "$lt": 3.5}}, "a b"},
		{f{"age": f{"$lt": 3}}, ""},
		{f{"at": f{"$lte": time.Date(2030, 1, 1, 7, 0, 0, 0, time.UTC)}}, "a"},
	} {
		same(t, fmt.Sprint(c.filter), keys(search(t, items, memory.Query{Filter: c.filter})), c.want)
	}
}

type note struct {
	Text  string `json:"text"`
	Group int    `json:"group"`
}

func noteKey(i int) string { return fmt.Sprintf("%06d", i) }

func noteAt(i int) note { return note{Text: fmt.Sprint("note ", i), Group: i % 100} }

// fill stores n notes.
func fill(tb testing.TB, notes memory.Collection[note], n int) {
	tb.Helper()
	var group errgroup.Group
	group.SetLimit(4)
	for i := range n {
		group.Go(func() error { return notes.Put(tb.Context(), noteKey(i), noteAt(i)) })
	}
	check(tb, group.Wait())
}

func testPaging(t *testing.T, open Opener) {
	const n = 300 // more than are read at once
	notes := memory.Of[note](open())
	fill(t, notes, n)
	same(t, "how many there are", len(search(t, notes, memory.Query{})), n)
	same(t, "a page", keys(search(t, notes, memory.Query{Offset: 255, Limit: 2})), "000255 000256")
	same(t, "a filtered page", keys(search(t, notes, memory.Query{Filter: memory.Filter{"group": 99}, Offset: 1})), "000199 000299")
	same(t, "a huge page", keys(search(t, notes, memory.Query{Offset: n - 1, Limit: math.MaxInt})), "000299")
	same(t, "past the end", keys(search(t, notes, memory.Query{Offset: math.MaxInt, Limit: math.MaxInt})), "")
}

func testWords(t *testing.T, open Opener) {
	texts := memory.Of[string](open())
	for key, text := range map[string]string{"a": "Lives in Oslo.", "b": "Has a black CAT.", "c": "Likes black tea."} {
		check(t, texts.Put(t.Context(), key, text))
	}
	same(t, "by words", keys(search(t, texts, memory.Query{Text: "black cat?"})), "b c a")
}

// bruteForce is the search that every table must agree with.
func bruteForce(e *Embedder, n int, text string, keep func(note) bool) []memory.Item[note] {
	query := e.vector(text)
	var items []memory.Item[note]
	for i := range n {
		if !keep(noteAt(i)) {
			continue
		}
		var ab, aa, bb float64
		for j, x := range e.vector(noteAt(i).Text) {
			a, b := float64(x), float64(query[j])
			ab, aa, bb = ab+a*b, aa+a*a, bb+b*b
		}
		items = append(items, memory.Item[note]{Key: noteKey(i), Score: ab / math.Sqrt(aa*bb)})
	}
	slices.SortStableFunc(items, func(a, b memory.Item[note]) int { return cmp.Compare(b.Score, a.Score) })
	return items
}

func anyNote(note) bool { return true }

func sameRanking(tb testing.TB, got, want []memory.Item[note]) {
	tb.Helper()
	if keys(got) != keys(want) {
		tb.Fatalf("found %s\nwant  %s", keys(got), keys(want))
	}
	for i := range got {
		if math.Abs(got[i].Score-want[i].Score) > 1e-5 {
			tb.Errorf("%s scores %v, want %v", got[i].Key, got[i].Score, want[i].Score)
		}
	}
}

func testMeaning(t *testing.T, open Opener) {
	const n = 400
	ctx, embedder := t.Context(), &Embedder{Size: 24}
	store := open(memory.WithEmbedder("m", embedder))
	notes := memory.Of[note](store, "ann")
	fill(t, notes, n)
	check(t, memory.Of[note](store, "bob").Put(ctx, "decoy", note{Text: "query 0"}))
	embedder.Texts.Store(0)
	for i := range 10 {
		text := fmt.Sprint("query ", i)
		all := bruteForce(embedder, n, text, anyNote)
		sameRanking(t, search(t, notes, memory.Query{Text: text, Limit: 10}), all[:10])
		sameRanking(t, search(t, notes, memory.Query{Text: text, Offset: 30, Limit: 5}), all[30:35])
		few := bruteForce(embedder, n, text, func(v note) bool { return v.Group == i })
		sameRanking(t, search(t, notes, memory.Query{Text: text, Filter: memory.Filter{"group": i}, Limit: 10}), few)
	}
	same(t, "texts embedded for 30 searches", embedder.Texts.Swap(0), 30)

	check(t, notes.Put(ctx, noteKey(1), note{Text: noteAt(1).Text, Group: 5}))
	check(t, notes.Put(ctx, "blank", note{}))
	same(t, "texts embedded for an unchanged text and an empty one", embedder.Texts.Load(), 0)
	same(t, "how many are ranked", len(search(t, notes, memory.Query{Text: "query"})), n+1)

	_, err := notes.Update(ctx, noteKey(7), func(note, bool) (note, error) { return note{Text: "twin"}, nil })
	check(t, err)
	check(t, notes.Put(ctx, noteKey(3), note{Text: "twin"}))
	same(t, "a tie, after changes", keys(search(t, notes, memory.Query{Text: "twin", Limit: 2})), "000003 000007")
}

func testNewEmbedder(t *testing.T, open Opener) {
	const n = 40
	fill(t, memory.Of[note](open()), n)
	before := get(t, memory.Of[note](open()), noteKey(0))
	for _, c := range []struct {
		model    string
		embedder *Embedder
	}{{"first", &Embedder{Size: 8}}, {"second", &Embedder{Size: 8, Seed: 1}}, {"second", &Embedder{Size: 12}}} {
		notes := memory.Of[note](open(memory.WithEmbedder(c.model, c.embedder)))
		for range 2 {
			sameRanking(t, search(t, notes, memory.Query{Text: "q", Limit: 5}), bruteForce(c.embedder, n, "q", anyNote)[:5])
		}
		same(t, "texts embedded", c.embedder.Texts.Load(), n+2)
		same(t, "an item", get(t, notes, noteKey(0)), before)
	}

	pets := memory.Of[pet](open(memory.WithEmbedder("m", &Embedder{Size: 8}, "tags")), "pets")
	check(t, pets.Put(t.Context(), "tom", pet{Kind: "cat", Tags: []string{"shy"}}))
	score := search(t, pets, memory.Query{Text: "shy"})[0].Score
	if score < 0.9999 {
		t.Errorf("the one field that is embedded scores %v against itself", score)
	}
}

type embedFunc func(texts []string) ([][]float32, error)

func (f embedFunc) Embed(_ context.Context, texts []string) ([][]float32, error) { return f(texts) }

func testBadEmbedder(t *testing.T, open Opener) {
	for _, vectors := range [][][]float32{nil, {{}}, {{1}, {1}}, {{float32(math.NaN())}}, {{float32(math.Inf(1))}}} {
		texts := memory.Of[string](open(memory.WithEmbedder("m", embedFunc(func([]string) ([][]float32, error) { return vectors, nil }))))
		err := texts.Put(t.Context(), "k", "v")
		if err == nil || !strings.Contains(err.Error(), "embedder") {
			t.Errorf("with the vectors %v, Put returned %v", vectors, err)
		}
		missing(t, texts, "k")
	}

	tooLong := errors.New("too long")
	texts := memory.Of[string](open(memory.WithEmbedder("m", embedFunc(func(texts []string) ([][]float32, error) {
		if len(texts[0]) > 8191 {
			return nil, tooLong
		}
		return [][]float32{{float32(strings.Count(texts[0], "語")), 0}}, nil
	}))))
	check(t, texts.Put(t.Context(), "long", strings.Repeat("語", 10_000)))
	check(t, texts.Put(t.Context(), "a zero vector", "x"))
	same(t, "a search", keys(search(t, texts, memory.Query{Text: "語"})), "long a zero vector")
	same(t, "a search with a zero vector", keys(search(t, texts, memory.Query{Text: "x"})), "a zero vector long")
}

// Benchmark measures search by meaning for the best 10 of 1,000 and of 100,000 items,
// with vectors of 384 numbers, and checks the result against brute force.
func Benchmark(b *testing.B, fresh func(*testing.B) Opener) {
	for _, n := range []int{1_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			embedder := &Embedder{Size: 384}
			notes := memory.Of[note](fresh(b)(memory.WithEmbedder("m", embedder)), "user")
			fill(b, notes, n)
			q := memory.Query{Text: "query", Limit: 10}
			sameRanking(b, search(b, notes, q), bruteForce(embedder, n, q.Text, anyNote)[:q.Limit])
			for b.Loop() {
				search(b, notes, q)
			}
		})
	}
}
