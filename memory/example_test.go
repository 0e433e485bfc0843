package memory_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/superstep/superstep/memory"
)

type Pet struct {
	Kind  string `json:"kind"`
	Age   int    `json:"age"`
	About string `json:"about"`
}

func Example() {
	ctx := context.Background()
	store := memory.New()

	pets := memory.Of[Pet](store, "users", "ann", "pets")
	err := pets.Put(ctx, "tom", Pet{Kind: "cat", Age: 3})
	if err != nil {
		log.Fatal(err)
	}
	tom, err := pets.Get(ctx, "tom")
	fmt.Println(tom.Value.Kind, err)
	// Output: cat <nil>
}

func ExampleCollection_Update() {
	ctx := context.Background()
	store := memory.New()

	visits := memory.Of[int](store, "users", "ann").WithTTL(24 * time.Hour)
	count, err := visits.Update(ctx, "visits", func(count int, found bool) (int, error) {
		return count + 1, nil
	})
	fmt.Println(count, err)
	// Output: 1 <nil>
}

// topics stands in for a model. It places a text by the words that it holds.
type topics struct{}

func (topics) Embed(_ context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		water := strings.Count(text, "swim") + strings.Count(text, "lake")
		sleep := strings.Count(text, "nap") + strings.Count(text, "sofa")
		vectors[i] = []float32{float32(water), float32(sleep)}
	}
	return vectors, nil
}

func ExampleCollection_Search() {
	ctx := context.Background()
	var embedder topics

	store := memory.New(memory.WithEmbedder("the model's name", embedder))
	pets := memory.Of[Pet](store, "users", "ann", "pets")
	for name, pet := range map[string]Pet{
		"fido": {"dog", 9, "naps on the sofa"},
		"rex":  {"dog", 4, "jumps in every lake"},
		"dory": {"fish", 3, "swims all day"},
	} {
		err := pets.Put(ctx, name, pet)
		if err != nil {
			log.Fatal(err)
		}
	}
	found, err := pets.Search(ctx, memory.Query{
		Filter: memory.Filter{"kind": "dog", "age": memory.Filter{"$gte": 3}},
		Text:   "likes to swim",
		Limit:  5,
	})
	fmt.Println(found[0].Key, found[1].Key, err)
	// Output: rex fido <nil>
}

func ExampleStore_In() {
	ctx := context.Background()
	store := memory.New()
	for _, user := range []string{"ann", "bob"} {
		err := memory.Of[string](store, "users", user, "notes").Put(ctx, "first", "Hello.")
		if err != nil {
			log.Fatal(err)
		}
	}

	hers := store.In("users", "ann")
	namespaces, err := hers.Namespaces(ctx, memory.NamespaceQuery{})
	fmt.Println(namespaces, err)
	// Output: [[notes]] <nil>
}
