package agent

import (
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// roleRemove marks a write that [RemoveMessage] made. It is never in a channel.
const roleRemove Role = "remove"

// Messages declares a channel that holds a conversation. A message that is written
// replaces the one with its ID, if there is one, and otherwise goes on the end.
// A checkpoint stores only the messages that changed.
func Messages(name string) state.Channel[[]Message] {
	return state.Reduced(name, reducer.Keyed(func(m Message) (string, reducer.Action) {
		switch {
		case m.Role == roleRemove:
			return m.ID, reducer.Delete
		case m.ID == "":
			return "", reducer.Add
		}
		return m.ID, reducer.Put
	}))
}

// RemoveMessage returns what to write to a [Messages] channel to take out the
// message with that ID, if there is one. Remove calls and their results together.
func RemoveMessage(id string) Message { return Message{ID: id, Role: roleRemove} }
