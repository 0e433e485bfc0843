package server

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// This file is the only way from a graph's state to a client.

// values are channels by name, as clients see them.
type values map[string]json.RawMessage

// shows reports whether clients may see a channel of the graph at path. Inside a
// subgraph that needs every level to share it. A called graph shares nothing.
func (a *assistant) shows(path []string, name string) bool {
	t := &a.topology
	for _, node := range path {
		t = subgraphOf(t, node)
		if t == nil || !slices.Contains(t.Channels, name) {
			return false
		}
	}
	return a.outputs[name] != nil
}

func subgraphOf(t *graph.Topology, node string) *graph.Topology {
	for _, n := range t.Nodes {
		if n.Name == node {
			return n.Subgraph
		}
	}
	return nil
}

// showValues returns the outputs in the state of the graph at path.
func (a *assistant) showValues(path []string, s state.Snapshot) (values, error) {
	shown := values{}
	for name, entry := range s.Entries() {
		if !a.shows(path, name) {
			continue
		}
		var data []byte
		var err error
		if a.outputs.isConversation(name) {
			data, err = json.Marshal(a.showMessages(wire.CallNames{}, entry.View().([]agent.Message)...))
		} else {
			data, err = entry.MarshalJSON()
		}
		if err != nil {
			return nil, err
		}
		shown[name] = emptyIfNull(data, a.outputs[name])
	}
	return shown, nil
}

// showMessages converts messages, with their tools' errors as the host words them.
func (a *assistant) showMessages(names wire.CallNames, messages ...agent.Message) []wire.Message {
	shown := names.Messages(messages...)
	for i, m := range shown {
		cause := agent.ToolResult{Text: m.Content.Text, IsError: m.Status == wire.Failed}.Cause()
		if cause != "" {
			shown[i].Content.Text = strings.TrimSuffix(m.Content.Text, cause) + a.toolErrorText(cause)
		}
	}
	return shown
}

// emptyIfNull spares front ends the null that Go writes for an empty list or map.
func emptyIfNull(data json.RawMessage, t reflect.Type) json.RawMessage {
	switch {
	case !wire.IsNull(data):
	case t.Kind() == reflect.Map:
		return json.RawMessage("{}")
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return json.RawMessage("[]")
	}
	return data
}

// showUpdate returns a task's writes to outputs, and the messages among them. The
// protocol has one write for each channel, so lists are joined, and otherwise the
// last stands.
func (a *assistant) showUpdate(path []string, update json.RawMessage, names wire.CallNames) (values, []agent.Message, error) {
	var writes []struct {
		Channel string          `json:"channel"`
		Value   json.RawMessage `json:"value"`
		Replace bool            `json:"replace"`
	}
	if err := parse(update, &writes); err != nil {
		return nil, nil, err
	}
	shown := values{}
	var added []agent.Message
	for _, w := range writes {
		if !a.shows(path, w.Channel) {
			continue
		}
		if a.outputs.isConversation(w.Channel) {
			var messages []agent.Message
			err := json.Unmarshal(w.Value, &messages)
			if err == nil {
				w.Value, err = json.Marshal(a.showMessages(names, messages...))
			}
			if err != nil {
				return nil, nil, err
			}
			if !w.Replace {
				added = append(added, messages...)
			}
		}
		if w.Replace {
			delete(shown, w.Channel)
		}
		shown[w.Channel] = joinLists(shown[w.Channel], emptyIfNull(w.Value, a.outputs[w.Channel]))
	}
	return shown, added, nil
}

// joinLists returns both as one if they are compact JSON lists, and otherwise the second.
func joinLists(first, second json.RawMessage) json.RawMessage {
	switch {
	case len(first) <= len("[]") || first[0] != '[' || len(second) == 0 || second[0] != '[':
		return second
	case len(second) == len("[]"):
		return first
	}
	return append(append(first[:len(first)-1], ','), second[1:]...)
}
