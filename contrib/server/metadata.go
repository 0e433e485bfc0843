package server

import (
	"bytes"
	"encoding/json"
	"strings"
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

// decodeAny takes valid JSON, and keeps its numbers exact.
func decodeAny(value json.RawMessage) (decoded any) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	return decoded
}

// canonical returns the same text for JSON that differs only in spacing, escapes and
// the order of keys.
func canonical(value json.RawMessage) string {
	if len(value) == 0 {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(decodeAny(value)) // it came from JSON
	return strings.TrimSpace(text.String())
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

func metadataOf(t *thread) metadata {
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
	if t.assistant != nil {
		m[graphKey], m[assistantKey] = quote(t.assistant.name), quote(t.assistant.id)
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

func (m metadata) size() (size int) {
	for key, value := range m {
		size += len(key) + len(value)
	}
	return size
}
