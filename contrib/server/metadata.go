package server

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
)

const (
	// metadataPrefix starts the labels that hold a thread's metadata, so that a
	// client can neither see nor set any other.
	metadataPrefix = "metadata/"
	// temporaryLabel marks the thread of a run that was asked for with none.
	temporaryLabel = "server/temporary"

	graphKey     = "graph_id"
	assistantKey = "assistant_id"
)

// metadata is an object whose members are the client's to choose.
type metadata map[string]json.RawMessage

// canonical returns the same text for JSON that differs only in spacing, escapes and
// the order of keys.
func canonical(value json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(decoded) // it came from JSON
	return strings.TrimSpace(text.String())
}

func (m metadata) contains(subset metadata) bool {
	for key, value := range subset {
		if canonical(m[key]) != canonical(value) {
			return false
		}
	}
	return true
}

// text returns a member if it is a string.
func (m metadata) text(key string) (text string) {
	_ = json.Unmarshal(m[key], &text)
	return text
}

// labels leaves out the graph and the assistant, which the thread itself records.
func (m metadata) labels() map[string]string {
	labels := map[string]string{}
	for key, value := range m {
		if key != graphKey && key != assistantKey {
			labels[metadataPrefix+key] = canonical(value)
		}
	}
	return labels
}

func metadataOf(t checkpoint.Thread) metadata {
	m := metadata{}
	for name, value := range t.Labels {
		key, ok := strings.CutPrefix(name, metadataPrefix)
		switch {
		case !ok:
		case json.Valid([]byte(value)):
			m[key] = json.RawMessage(value)
		default:
			m[key] = quote(value)
		}
	}
	if t.Graph != "" {
		m[graphKey], m[assistantKey] = quote(t.Graph), quote(wire.AssistantID(t.Graph))
	}
	return m
}

// orEmpty is for members that clients expect to be an object.
func (m metadata) orEmpty() metadata {
	if m == nil {
		return metadata{}
	}
	return m
}

func quote(text string) json.RawMessage {
	data, _ := json.Marshal(text) // every string can be
	return data
}
