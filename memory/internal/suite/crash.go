package suite

import (
	"context"
	"errors"
	"testing"

	"github.com/superstep/superstep/internal/effect"
	"github.com/superstep/superstep/memory"
)

// A recorder stands for a node whose process dies just before its nth record.
type recorder struct {
	records map[string][]byte
	left    int
}

var errCrash = errors.New("crashed")

func (r *recorder) Once(ctx context.Context, name string, do func(context.Context) ([]byte, error)) ([]byte, error) {
	data, done := r.records[name]
	if done {
		return data, nil
	}
	data, err := do(ctx)
	if err != nil {
		return nil, err
	}
	r.left--
	if r.left == 0 {
		return nil, errCrash
	}
	r.records[name] = data
	return data, nil
}

func testCrashInNode(t *testing.T, open Opener) {
	counts := memory.Of[int](open())
	for crashAt, want := range map[int]int{1: 101, 2: 1} {
		check(t, counts.Put(t.Context(), "n", 0))
		ctx := context.WithValue(t.Context(), effect.Key{}, &recorder{records: map[string][]byte{}, left: crashAt})
		_, err := counts.Update(ctx, "n", add(1))
		if !errors.Is(err, errCrash) {
			t.Fatalf("the first attempt returned %v", err)
		}
		_, err = counts.Update(t.Context(), "n", add(100)) // another thread comes between
		check(t, err)
		for range 2 {
			got, err := counts.Update(ctx, "n", add(1))
			check(t, err)
			same(t, "what a later attempt returns", got, want)
		}
		same(t, "the count", get(t, counts, "n").Value, 101)
	}
}

// The process dies after each write and before its record. A second write would undo
// what another thread stored meanwhile.
func testCrashAfterAWrite(t *testing.T, open Opener) {
	store := open()
	counts := memory.Of[int](store, "n")
	for name, write := range map[string]func(context.Context) error{
		"put":    func(ctx context.Context) error { return counts.Put(ctx, "k", 1) },
		"delete": func(ctx context.Context) error { return counts.Delete(ctx, "k") },
		"clear":  func(ctx context.Context) error { return store.Clear(ctx) },
	} {
		check(t, counts.Put(t.Context(), "k", 7))
		ctx := context.WithValue(t.Context(), effect.Key{}, &recorder{records: map[string][]byte{}, left: 2})
		err := write(ctx)
		if !errors.Is(err, errCrash) {
			t.Fatalf("%s: the first attempt returned %v", name, err)
		}
		item, _ := counts.Get(t.Context(), "k")
		same(t, name+": the write was made", item.Value != 7, true)
		check(t, counts.Put(t.Context(), "k", 100))
		check(t, write(ctx))
		same(t, name+": after the resume", get(t, counts, "k").Value, 100)
	}
}

// A runner stalls in an update and loses its lease. It goes on after another has finished.
func testStalledRunner(t *testing.T, open Opener) {
	counts := memory.Of[int](open())
	ctx := context.WithValue(t.Context(), effect.Key{}, &recorder{records: map[string][]byte{}})
	stalled := false
	_, _ = counts.Update(ctx, "n", func(n int, _ bool) (int, error) {
		if !stalled {
			stalled = true
			_, err := counts.Update(ctx, "n", add(1))
			check(t, err)
		}
		return n + 1, nil
	})
	same(t, "the count", get(t, counts, "n").Value, 1)
}
