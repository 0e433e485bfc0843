package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/superstep/superstep/agent"
)

// The types of message.
const (
	Human  = "human"
	AI     = "ai"
	Tool   = "tool"
	System = "system"
	Remove = "remove"
)

// Failed is the status of a tool message whose call failed or was not run.
const Failed = "error"

// A Message is a message, or a chunk of one, as clients read it.
type Message struct {
	Type    string  `json:"type"`
	ID      string  `json:"id"`
	Content Content `json:"content"`
	Name    string  `json:"name,omitzero"`

	Calls        []Call      `json:"tool_calls,omitzero"`
	InvalidCalls []CallChunk `json:"invalid_tool_calls,omitzero"`
	CallChunks   []CallChunk `json:"tool_call_chunks,omitzero"`
	Extra        Extra       `json:"additional_kwargs"`
	Response     Response    `json:"response_metadata"`

	CallID string `json:"tool_call_id,omitzero"`
	Status string `json:"status,omitzero"`
}

// Extra is where clients look for a model's reasoning.
type Extra struct {
	Reasoning string `json:"reasoning_content,omitzero"`
}

// Response marks the last chunk of a reply.
type Response struct {
	FinishReason string `json:"finish_reason,omitzero"`
}

// A Call is a tool call whose arguments are a JSON object.
type Call struct {
	Type string          `json:"type"`
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// A CallChunk is a tool call, or a piece of one, whose arguments are text.
type CallChunk struct {
	Type  string `json:"type"`
	Index int    `json:"index"`
	ID    string `json:"id,omitzero"`
	Name  string `json:"name,omitzero"`
	Args  string `json:"args"`
}

// Content is a string, or a list of blocks if there are files.
type Content struct {
	Text  string
	Files []agent.File
}

type block struct {
	Type      string   `json:"type"`
	Text      string   `json:"text,omitzero"`
	Source    string   `json:"source_type,omitzero"`
	MediaType string   `json:"mime_type,omitzero"`
	CamelType string   `json:"mimeType,omitzero"` // what LangChain 1 for JavaScript calls it
	Data      string   `json:"data,omitzero"`
	URL       string   `json:"url,omitzero"`
	Metadata  fileName `json:"metadata,omitzero"`
}

type fileName struct {
	Name     string `json:"name,omitzero"`
	Filename string `json:"filename,omitzero"`
}

// MarshalJSON implements [json.Marshaler].
func (c Content) MarshalJSON() ([]byte, error) {
	if len(c.Files) == 0 {
		return json.Marshal(c.Text)
	}
	var blocks []block
	if c.Text != "" {
		blocks = append(blocks, block{Type: "text", Text: c.Text})
	}
	for _, f := range c.Files {
		b := block{Type: "file", Source: "url", URL: f.URL, MediaType: f.MediaType, CamelType: f.MediaType, Metadata: fileName{f.Name, f.Name}}
		if strings.HasPrefix(f.MediaType, "image/") {
			b.Type = "image"
		}
		if f.URL == "" {
			b.Source, b.Data = "base64", base64.StdEncoding.EncodeToString(f.Data)
		}
		blocks = append(blocks, b)
	}
	return json.Marshal(blocks)
}

// CallNames has the tool's name for each call ID, since a result does not hold it.
type CallNames map[string]string

// Messages converts a conversation, and adds its calls to names. A tool message
// becomes one for each result. Metadata, costs and providers' opaque data stay behind.
func (names CallNames) Messages(messages ...agent.Message) []Message {
	shown := make([]Message, 0, len(messages))
	for _, m := range messages {
		one := Message{ID: m.ID, Content: Content{m.Text, m.Files}}
		switch m.Role {
		case agent.RoleTool:
			shown = append(shown, names.results(m)...)
			continue
		case agent.RoleAssistant:
			one = Reply(m)
			for _, c := range m.Calls {
				names[c.ID] = c.Name
			}
		case agent.RoleUser:
			one.Type = Human
		case agent.RoleSystem:
			one.Type = System
		default:
			one.Type = Remove
		}
		shown = append(shown, one)
	}
	return shown
}

func (names CallNames) results(m agent.Message) []Message {
	shown := make([]Message, len(m.Results))
	for i, r := range m.Results {
		shown[i] = Message{Type: Tool, ID: m.ID, Content: Content{r.Text, r.Files}, Name: names[r.CallID], CallID: r.CallID, Status: "success"}
		if i > 0 {
			shown[i].ID += "-" + strconv.Itoa(i+1)
		}
		if r.IsError {
			shown[i].Status = Failed
		}
	}
	return shown
}

// Reply converts an assistant's message, which may be unfinished.
func Reply(m agent.Message) Message {
	shown := Message{Type: AI, ID: m.ID, Content: Content{Text: m.Text}, Calls: []Call{}, Extra: Extra{m.Reasoning}}
	for i, c := range m.Calls {
		args, ok := Arguments(c.Arguments)
		if ok {
			shown.Calls = append(shown.Calls, Call{"tool_call", c.ID, c.Name, args})
		} else {
			shown.InvalidCalls = append(shown.InvalidCalls, CallChunk{"invalid_tool_call", i, c.ID, c.Name, c.Arguments})
		}
	}
	return shown
}

// Arguments returns a call's arguments, and whether they are a JSON object.
func Arguments(text string) (json.RawMessage, bool) {
	args := bytes.TrimSpace([]byte(text))
	if len(args) == 0 {
		return json.RawMessage("{}"), true
	}
	return args, args[0] == '{' && json.Valid(args)
}

// FinishReason says why a whole reply ended.
func FinishReason(m agent.Message) string {
	if len(m.Calls) > 0 {
		return "tool_calls"
	}
	return "stop"
}

// IsNull reports whether a member is absent or null.
func IsNull(member json.RawMessage) bool { return len(member) == 0 || string(member) == "null" }
