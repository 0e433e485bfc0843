package suite

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/memory"
)

type pet struct {
	Kind string   `json:"kind"`
	Age  int      `json:"age"`
	Tags []string `json:"tags,omitzero"`
}

func missing[T any](t *testing.T, c memory.Collection[T], key string) {
	t.Helper()
	item, err := c.Get(t.Context(), key)
	if !errors.Is(err, memory.ErrNotFound) {
		t.Errorf("Get(%q) = %v, %v; want ErrNotFound", key, item, err)
	}
}

func add(n int) func(int, bool) (int, error) {
	return func(old int, _ bool) (int, error) { return old + n, nil }
}

func testItems(t *testing.T, open Opener) {
	ctx := t.Context()
	pets := memory.Of[pet](open(), "users", "ann")
	missing(t, pets, "tom")
	check(t, pets.Put(ctx, "tom", pet{Kind: "cat", Tags: []string{"shy"}}))
	first := get(t, pets, "tom")
	same(t, "the item", first, memory.Item[pet]{
		Namespace: []string{"users", "ann"}, Key: "tom", Value: pet{Kind: "cat", Tags: []string{"shy"}},
		Created: first.Created, Updated: first.Created,
	})
	if time.Since(first.Created).Abs() > time.Hour {
		t.Errorf("it was created at %v", first.Created)
	}

	time.Sleep(time.Millisecond)
	check(t, pets.Put(ctx, "tom", pet{Kind: "cat", Age: 2}))
	raw := get(t, memory.Of[json.RawMessage](open(), "users", "ann"), "tom")
	same(t, "its JSON, in another store", string(raw.Value), `{"kind":"cat","age":2}`)
	if !raw.Created.Equal(first.Created) || !raw.Updated.After(first.Updated) {
		t.Errorf("after a put it was created at %v and updated at %v; before, at %v", raw.Created, raw.Updated, first.Created)
	}
	raw.Value[2] = 'X'
	same(t, "after a change to a copy", get(t, pets, "tom").Value, pet{Kind: "cat", Age: 2})

	refused := errors.New("refused")
	_, err := pets.Update(ctx, "tom", func(pet, bool) (pet, error) { return pet{}, refused })
	if !errors.Is(err, refused) {
		t.Errorf("a refused update returned %v", err)
	}
	_, err = memory.Of[int](open(), "users", "ann").Update(ctx, "tom", add(1))
	if err == nil || !strings.Contains(err.Error(), `"tom"`) {
		t.Errorf("an update as another type returned %v", err)
	}
	same(t, "after failed updates", get(t, pets, "tom").Value, pet{Kind: "cat", Age: 2})

	check(t, pets.Put(ctx, "tom\x00", pet{}))
	check(t, pets.Delete(ctx, "tom"))
	check(t, pets.Delete(ctx, "tom"))
	missing(t, pets, "tom")
	left, err := pets.List(ctx)
	check(t, err)
	same(t, "what is left", keys(left), "tom\x00")
}

func testExactValues(t *testing.T, open Opener) {
	type exact struct {
		Big   uint64
		Text  string
		Bytes []byte
		Empty []int
		Any   any
	}
	values := memory.Of[exact](open())
	want := exact{Big: 1<<64 - 1, Text: "\ufeffa\x00'\"<b>\r\n日本語\xff", Bytes: []byte{0, 0xff}, Empty: []int{}, Any: 7}
	check(t, values.Put(t.Context(), "k", want))
	got := get(t, values, "k").Value
	same(t, "the value", got, want)
	same(t, "its empty slice is nil", got.Empty == nil, false)

	raw := search(t, memory.Of[json.RawMessage](open()), memory.Query{Filter: memory.Filter{"Any": 7}})
	if len(raw) != 1 || !json.Valid(raw[0].Value) {
		t.Errorf("as JSON it is found as %q", keys(raw))
	}
}

func testBadInput(t *testing.T, open Opener) {
	ctx, store := t.Context(), open()
	texts := memory.Of[string](store)
	searching := func(q memory.Query) error {
		_, err := texts.Search(ctx, q)
		return err
	}
	_, listing := store.Namespaces(ctx, memory.NamespaceQuery{Limit: -1})
	_, misspelt := memory.Of[map[string]pet](store).Search(ctx, memory.Query{Filter: memory.Filter{"tom": memory.Filter{"Kind": "cat"}}})
	for name, err := range map[string]error{
		"a misspelt field":         misspelt,
		"a filter with a bad byte": searching(memory.Query{Filter: memory.Filter{"$eq": "\xfe"}}),
		"an empty key":             texts.Put(ctx, "", "v"),
		"an empty name":            memory.Of[string](store, "users", "").Put(ctx, "k", "v"),
		"an empty root":            store.In("").Clear(ctx),
		"a long key":               texts.Put(ctx, strings.Repeat("k", memory.MaxName+1), "v"),
		"a long namespace":         store.Clear(ctx, strings.Repeat("n", memory.MaxName)),
		"a large value":            texts.Put(ctx, "k", strings.Repeat("v", memory.MaxValue)),
		"a func":                   memory.Of[func()](store).Put(ctx, "k", func() {}),
		"broken JSON":              memory.Of[json.RawMessage](store).Put(ctx, "k", json.RawMessage(`{`)),
		"a negative TTL":           texts.WithTTL(-1).Put(ctx, "k", "v"),
		"a negative offset":        searching(memory.Query{Offset: -1}),
		"a negative limit":         listing,
		"an unknown operator":      searching(memory.Query{Filter: memory.Filter{"a": memory.Filter{"$gtt": 1}}}),
		"$in with no list":         searching(memory.Query{Filter: memory.Filter{"a": memory.Filter{"$in": 1}}}),
		"$gt with a flag":          searching(memory.Query{Filter: memory.Filter{"a": memory.Filter{"$gt": true}}}),
	} {
		if !errors.Is(err, memory.ErrInvalid) {
			t.Errorf("%s gave %v, want ErrInvalid", name, err)
		}
	}
	same(t, "what was stored", keys(search(t, texts, memory.Query{Nested: true})), "")

	longest := make([]byte, memory.MaxName)
	for i, x := range (&Embedder{Size: len(longest)}).vector("it must not compress") {
		longest[i] = byte(int(x * 1000))
	}
	check(t, texts.Put(ctx, string(longest), "v"))
	same(t, "the longest key", get(t, texts, string(longest)).Key, string(longest))
}

func testTimeToLive(t *testing.T, open Opener) {
	ctx := t.Context()
	store := open(memory.WithEmbedder("m", &Embedder{Size: 4}))
	counts := memory.Of[int](store, "n")
	check(t, counts.WithTTL(time.Hour).Put(ctx, "later", 1))
	later := get(t, counts, "later")
	same(t, "its expiry", later.Expires, later.Updated.Add(time.Hour))
	_, err := counts.Update(ctx, "later", add(1))
	check(t, err)
	same(t, "its expiry after an update", get(t, counts, "later").Expires, later.Expires)

	check(t, counts.WithTTL(time.Nanosecond).Put(ctx, "gone", 7))
	check(t, memory.Of[int](store, "other").WithTTL(time.Nanosecond).Put(ctx, "gone", 7))
	missing(t, counts, "gone")
	same(t, "a list", keys(search(t, counts, memory.Query{})), "later")
	same(t, "a search", keys(search(t, counts, memory.Query{Text: "any", Limit: 1})), "later")
	same(t, "the namespaces", namespaces(t, store, memory.NamespaceQuery{}), [][]string{{"n"}})

	n, err := counts.Update(ctx, "gone", func(old int, found bool) (int, error) {
		same(t, "an expired item is found", found, false)
		return old + 1, nil
	})
	check(t, err)
	same(t, "an update of an expired item", n, 1)
	check(t, store.Sweep(ctx))
	same(t, "after a sweep", keys(search(t, counts, memory.Query{})), "gone later")
	check(t, counts.Put(ctx, "later", 3))
	same(t, "its expiry after a put", get(t, counts, "later").Expires, time.Time{})
}

func testConcurrentUpdates(t *testing.T, open Opener) {
	const writers, each = 6, 8
	var group errgroup.Group
	for range writers {
		counts := memory.Of[int](open())
		group.Go(func() error {
			for range each {
				_, err := counts.Update(t.Context(), "n", add(1))
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, group.Wait())
	same(t, "the count", get(t, memory.Of[int](open()), "n").Value, writers*each)
}
