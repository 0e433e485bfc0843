package codec_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/internal/codec"
)

// BenchmarkCodec sets encoding and decoding beside package encoding/json alone.
func BenchmarkCodec(b *testing.B) {
	type message struct {
		Role, Text string
		Tags       []string `json:",omitempty"`
	}
	type order struct {
		ID     int
		Placed time.Time
		Items  []string
	}
	b.Run("messages", beside(func(int) message { return message{Role: "user", Text: strings.Repeat("word ", 40)} }))
	b.Run("local times", beside(func(i int) order { return order{i, time.Now(), []string{"kettle", "cup"}} }))
	b.Run("ints in any", beside(func(i int) map[string]any {
		return map[string]any{"id": i, "status": "paid", "note": "left at the door"}
	}))
}

func beside[E any](item func(int) E) func(*testing.B) {
	return func(b *testing.B) {
		list := make([]E, 1000)
		for i := range list {
			list[i] = item(i)
		}
		typ := codec.Analyze(reflect.TypeFor[[]E]())
		stored, _ := typ.Encode(&list)
		text, _ := codec.Split(stored)
		measure := func(name string, run func() error) {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					if err := run(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		measure("Marshal", func() error { _, err := json.Marshal(&list); return err })
		measure("Encode", func() error { _, err := typ.Encode(&list); return err })
		measure("Unmarshal", func() error { return json.Unmarshal(text, new([]E)) })
		measure("Decode", func() error { return codec.Decode(stored, new([]E)) })
	}
}
