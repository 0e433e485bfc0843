package provider

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/superstep/superstep/agent"
)

// Part is one block of an assistant message: text, a call, or, with neither,
// reasoning or the work of a provider's tool. Data is that block, or what the
// provider attached to the text or call.
type Part struct {
	Text string
	Call *agent.ToolCall
	Data string
}

// slot is a Part as [agent.Opaque] keeps it. It marks the place of text and
// calls without holding them a second time.
type slot struct {
	TextBytes int    `json:"text,omitzero"`
	Call      bool   `json:"call,omitzero"`
	Data      string `json:"data,omitzero"`
}

func assemble(parts []Part, owner string) agent.Message {
	msg := agent.Message{Role: agent.RoleAssistant}
	keepOrder := slices.ContainsFunc(parts, func(p Part) bool { return p.Data != "" })
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(p.Text)
		if p.Call != nil {
			msg.Calls = append(msg.Calls, *p.Call)
		}
		if keepOrder && p != (Part{}) {
			msg.Opaque = append(msg.Opaque, agent.Opaque{Provider: owner, Data: JSON(slot{len(p.Text), p.Call != nil, p.Data})})
		}
	}
	msg.Text = text.String()
	return msg
}

// Parts returns the blocks of an assistant message in the order they came in.
// A message that no longer fits its reasoning, having been edited, goes without.
func Parts(m agent.Message) []Part {
	if parts, ok := recordedParts(m); ok {
		return parts
	}
	var parts []Part
	if m.Text != "" {
		parts = append(parts, Part{Text: m.Text})
	}
	for i := range m.Calls {
		parts = append(parts, Part{Call: &m.Calls[i]})
	}
	return parts
}

func recordedParts(m agent.Message) (parts []Part, ok bool) {
	text, calls := m.Text, m.Calls
	for _, o := range m.Opaque {
		var s slot
		if json.Unmarshal([]byte(o.Data), &s) != nil || s == (slot{}) || s.TextBytes < 0 || s.TextBytes > len(text) || s.Call && len(calls) == 0 {
			return nil, false
		}
		p := Part{Text: text[:s.TextBytes], Data: s.Data}
		if !utf8.ValidString(p.Text) || p.Data != "" && !json.Valid([]byte(p.Data)) {
			return nil, false
		}
		text = text[s.TextBytes:]
		if s.Call {
			p.Call, calls = &calls[0], calls[1:]
		}
		parts = append(parts, p)
	}
	// Reasoning that leads to nothing is rejected.
	return parts, text == "" && len(calls) == 0 && (strings.TrimSpace(m.Text) != "" || len(m.Calls) > 0)
}

// JSON encodes a value whose type always encodes.
func JSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// Arguments returns a call's arguments for a history. Servers parse those, so
// anything but a JSON object is wrapped in one, where the model can still see it.
func Arguments(c *agent.ToolCall) string {
	switch args := strings.TrimSpace(c.Arguments); {
	case args == "":
		return "{}"
	case args[0] == '{' && json.Valid([]byte(args)):
		return args
	}
	return JSON(map[string]string{"invalid_json": c.Arguments})
}
