package server

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/state"
)

// This file is the only way from a client to a graph's state.

// A sieve keeps what a client may write. Front ends send much else as a matter of
// course, so that is dropped and not refused.
type sieve struct {
	*assistant
	// stored returns the state that the writes will be merged into.
	stored func() (state.Snapshot, error)
	// mayRemove says whether the client may remove messages. It is nil if not.
	mayRemove func() bool
	// editing refuses a forged message, which no front end sends in an edit unless a
	// person meant it.
	editing bool
	// repeated drops the IDs of messages, for an input that is sent again and again.
	repeated bool
}

func (s sieve) update(sent values) (state.Update, error) {
	data, err := s.filter(sent)
	if err != nil {
		return nil, err
	}
	return s.graph.ParseUpdate(data)
}

// filter returns an object for [graph.Graph.ParseUpdate].
func (s sieve) filter(sent values) (json.RawMessage, error) {
	kept := values{}
	for name, value := range sent {
		switch {
		case s.inputs[name] == nil:
		case !s.inputs.isConversation(name):
			kept[name] = value
		default:
			messages, err := s.messages(name, value)
			if err != nil {
				return nil, err
			}
			if len(messages) > 0 {
				kept[name], _ = json.Marshal(messages) // they are text and bytes
			}
		}
	}
	return json.Marshal(kept)
}

// generatedID matches the IDs that package agent gives. A client may not choose one,
// since its message would replace a reply that is being written under that ID.
var generatedID = regexp.MustCompile(`^[0-9a-f]{20}(-[0-9]+)+$`)

func (s sieve) messages(name string, value json.RawMessage) ([]agent.Message, error) {
	inputs, err := wire.ParseMessages(value)
	if err != nil {
		return nil, invalid("%s: %v", name, err)
	}
	if s.repeated {
		for i := range inputs {
			inputs[i].ID = ""
		}
	}
	stored, err := s.storedMessages(name, inputs)
	if err != nil {
		return nil, err
	}
	var kept []agent.Message
	for _, in := range inputs {
		old, known := stored[in.ID]
		switch {
		case in.Type == wire.Remove && s.mayRemove != nil && s.mayRemove():
			kept = append(kept, agent.RemoveMessage(in.ID))
		case known && isEcho(in, old):
		case in.Type == wire.Human && (!known || old.Role == agent.RoleUser):
			if strings.TrimSpace(in.Text) == "" && len(in.Files) == 0 {
				return nil, invalid("%s: a message needs text or a file", name)
			}
			m := agent.UserMessage(in.Text, in.Files...)
			if known || !generatedID.MatchString(in.ID) {
				m.ID = in.ID
			}
			kept = append(kept, m)
		case s.editing && in.Type != wire.Tool:
			return nil, invalid("%s: a client may add or change only the user's messages", name)
		}
	}
	return kept, nil
}

// isEcho reports whether a client has sent back a stored message as it was shown.
func isEcho(in wire.Input, stored agent.Message) bool {
	sameFile := func(a, b agent.File) bool { return a.URL == b.URL && bytes.Equal(a.Data, b.Data) }
	return in.Text == stored.Text && (stored.Role != agent.RoleUser || slices.EqualFunc(in.Files, stored.Files, sameFile))
}

// storedMessages returns the conversation by ID, if any of inputs could be in it.
func (s sieve) storedMessages(name string, inputs []wire.Input) (map[string]agent.Message, error) {
	wanted := map[string]bool{}
	for _, in := range inputs {
		if in.ID != "" {
			wanted[in.ID] = true
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	snapshot, err := s.stored()
	if err != nil {
		return nil, err
	}
	stored := map[string]agent.Message{}
	for channel, entry := range snapshot.Entries() {
		if channel != name {
			continue
		}
		for _, m := range entry.View().([]agent.Message) {
			if wanted[m.ID] {
				stored[m.ID] = m
			}
		}
	}
	return stored, nil
}

// sieveFor returns the sieve for a user's writes to a thread, at a fork point.
func sieveFor(c *call, t *thread, from int64) sieve {
	mayEdit := sync.OnceValue(func() bool { return c.allow(Action{Right: EditState, Graph: t.Graph}) == nil })
	return sieve{assistant: t.assistant, stored: t.stateFrom(c.ctx, from), mayRemove: mayEdit}
}
