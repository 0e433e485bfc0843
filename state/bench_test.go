package state_test

import (
	"fmt"
	"testing"

	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// BenchmarkRead shows what the copy that Get makes costs beside View.
func BenchmarkRead(b *testing.B) {
	type message struct {
		Text  string
		Calls []string
	}
	messages, index := make([]message, 1000), map[string]int64{}
	for i := range messages {
		messages[i].Calls = make([]string, i%2)
	}
	for i := range 100_000 {
		index[fmt.Sprint(i)] = int64(i)
	}
	b.Run("int", reads(count, 1))
	b.Run("1000 messages", reads(state.Value[[]message]("messages"), messages))
	b.Run("100000 keys", reads(state.Reduced("index", reducer.Merge[string, int64]()), index))
}

func reads[T any](c state.Channel[T], value T) func(*testing.B) {
	return func(b *testing.B) {
		s := state.NewSnapshot(c.Replace(value))
		b.Run("View", func(b *testing.B) {
			for b.Loop() {
				c.View(s)
			}
		})
		b.Run("Get", func(b *testing.B) {
			for b.Loop() {
				c.Get(s)
			}
		})
	}
}
