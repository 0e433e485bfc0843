package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// roleRemove marks a write that [RemoveMessage] made. It is never in a channel.
const roleRemove Role = "remove"

// Messages declares a channel that holds a conversation. A message that is written
// replaces the one with its ID, if there is one, and otherwise goes on the end.
// A checkpoint stores only the messages that changed.
//
// A message that is blank or malformed is refused with [graph.ErrInvalid] before
// anything is stored. The others get an ID, an Author and a Time if they lack them.
func Messages(name string) state.Channel[[]Message] {
	return state.Reduced(name, messageReducer()).Prepared(prepareMessages)
}

// RemoveMessage returns what to write to a [Messages] channel to take out the
// message with that ID, if there is one. Remove calls and their results together.
func RemoveMessage(id string) Message { return Message{ID: id, Role: roleRemove} }

func prepareMessages(written []Message, origin state.Origin) ([]Message, error) {
	prepared := slices.Clone(written)
	for i := range prepared {
		if err := prepared[i].prepare(origin, i); err != nil {
			return nil, fmt.Errorf("%w: message %d of %d: %w", graph.ErrInvalid, i+1, len(written), err)
		}
	}
	return prepared, nil
}

func (m *Message) prepare(origin state.Origin, index int) error {
	if m.Role == roleRemove {
		if m.ID == "" {
			return errors.New("RemoveMessage needs an ID; to give one to messages that lack it, Replace the conversation with itself")
		}
		return nil
	}
	if err := m.checkContent(); err != nil {
		return err
	}
	if m.ID == "" {
		m.ID = fmt.Sprintf("%s-%d", digest(origin.Key), index+1)
	}
	m.Author = cmp.Or(m.Author, origin.Node, string(m.Role))
	if m.Time.IsZero() {
		m.Time = origin.Time.UTC()
	}
	return nil
}

// messageReducer keeps messages by ID, and an agent's in the order that it saw them.
func messageReducer() reducer.Reducer[[]Message] {
	r := reducer.Keyed(func(m Message) (string, reducer.Action) {
		switch {
		case m.Role == roleRemove:
			return m.ID, reducer.Delete
		case m.ID == "":
			return "", reducer.Add
		}
		return m.ID, reducer.Put
	})
	byID := r.Batch
	r.Batch = func(list []Message, memo any, writes [][]Message) ([]Message, any) {
		for _, write := range writes {
			list, memo = byID(list, memo, [][]Message{aheadOfLate(list, write)})
		}
		return list, memo
	}
	return r
}

// aheadOfLate returns write, unless messages have arrived at the end of list since
// an agent made it. Then it returns a write that also moves those to their places.
func aheadOfLate(list, write []Message) []Message {
	first := slices.IndexFunc(write, func(m Message) bool { return placeOf(list, &m) < len(list) })
	if first < 0 {
		return write
	}
	at := placeOf(list, &write[first])
	moves := slices.Clone(write[:first])
	for _, late := range list[at:] {
		moves = append(moves, RemoveMessage(late.ID))
	}
	tail := slices.Clone(list[at-1:])
	for _, m := range write[first:] {
		tail = slices.Insert(tail, placeOf(tail, &m), m)
	}
	return append(moves, tail[1:]...)
}

// placeOf returns the index at which m belongs. That is the end of list, unless only
// messages from the user have come since the one that m followed.
func placeOf(list []Message, m *Message) int {
	if m.Stamp == nil || m.Stamp.After == "" {
		return len(list)
	}
	for i := len(list) - 1; i >= 0; i-- {
		if list[i].ID == m.Stamp.After {
			return i + 1
		}
		if list[i].Role != RoleUser || list[i].ID == "" {
			break
		}
	}
	return len(list)
}
