package state

import (
	"iter"
	"reflect"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
)

// An Entry is one channel of a [Snapshot], for code that serves any graph and so has
// no typed handle. Only [Snapshot.Entries] makes one.
type Entry struct {
	def  *channel.Def
	cell Write
}

// Entries visits each channel's name and entry, in the order declared. Unlike
// [Snapshot.All] it copies nothing, so passing over a channel is free.
func (s Snapshot) Entries() iter.Seq2[string, Entry] {
	return func(yield func(string, Entry) bool) {
		for def, cell := range channel.Snapshot(s).All() {
			if !yield(def.Name, Entry{def, cell}) {
				return
			}
		}
	}
}

// View returns the value as [Channel.View] does: the caller must not change it.
func (e Entry) View() any { return e.def.View(e.cell) }

// MarshalJSON returns the value as [Snapshot.MarshalJSON] shows it.
func (e Entry) MarshalJSON() ([]byte, error) {
	stored, err := e.def.Encode(e.cell)
	if err != nil {
		return nil, err
	}
	text, _ := codec.Split(stored)
	return text, nil
}

// TypeOf returns the type that a channel holds, or nil for a [Set].
func TypeOf(c AnyChannel) reflect.Type {
	def := channel.DefOf(c)
	if def == nil {
		return nil
	}
	return def.GoType
}
