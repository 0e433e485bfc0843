package agent

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Role says who a message is from.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
	// RoleSystem marks a note from the program, such as why a reply was sent back.
	// An [Agent] shows it to the model in its place, as a user's message, so a
	// [Request] never holds one. Standing instructions go in [Agent.System].
	RoleSystem Role = "system"
)

// Message is one turn of a conversation. It is plain data, and comes back
// unchanged from a checkpoint.
//
// A [Messages] channel gives an ID, an Author and a Time to each message that is
// written without them. Models see none of the three, nor Metadata or Stamp.
type Message struct {
	// ID identifies the message in its conversation. One that is generated is the
	// same in every attempt of the write.
	ID   string `json:"id,omitzero" graphtest:"generated"`
	Role Role   `json:"role"`
	// Author is the agent or node that wrote the message. For input, the default
	// is the name of its Role.
	Author string    `json:"author,omitzero" graphtest:"generated"`
	Time   time.Time `json:"time,omitzero" graphtest:"ignore"`
	// Text is what the user or the assistant said.
	Text string `json:"text,omitzero"`
	// Files are the images, PDFs and other files of a user message. The model
	// is shown them before Text.
	Files []File `json:"files,omitzero"`
	// Reasoning is what an assistant thought before it spoke, or a summary of
	// that, if its provider shows any. It is for people: models are sent Opaque.
	Reasoning string `json:"reasoning,omitzero"`
	// Citations are the sources that the provider gives for an assistant's Text, as
	// after a search of its own. They are for people too.
	Citations []Citation `json:"citations,omitzero"`
	// Calls are the tool calls that an assistant message asks for.
	Calls []ToolCall `json:"calls,omitzero"`
	// Results are the content of a tool message. Every call needs one result,
	// in the tool messages that directly follow it.
	Results []ToolResult `json:"results,omitzero"`
	// Opaque is what the provider needs back with an assistant message, in
	// order: its signed or encrypted reasoning.
	Opaque []Opaque `json:"opaque,omitzero"`
	// Metadata is for the program's own use.
	Metadata map[string]string `json:"metadata,omitzero"`
	// Stamp is set on the messages that an agent adds.
	Stamp *Stamp `json:"stamp,omitzero" graphtest:"generated"`
}

// A Stamp is what an agent notes on a message that it adds. Besides saying what a
// reply cost, it carries what the agent needs to know in a later run.
type Stamp struct {
	// After is the ID of the message that this one followed when it was made. It
	// keeps that place if messages from the user have arrived since.
	After string `json:"after,omitzero"`

	// The rest is set on a model's reply. Usage is as the provider reported it, and
	// Cost is what was charged to [budget.Cost], if the agent has a Price.
	Usage Usage `json:"usage,omitzero"`
	Cost  int64 `json:"cost,omitzero"`
	// Size is the weight of the prompt, in bytes, for which Usage counts tokens.
	Size int `json:"size,omitzero"`
	// Cut is set if the agent's window moved for this reply.
	Cut *Cut `json:"cut,omitzero"`
	// Refused has the IDs of messages that an abandoned run left unanswered, and with
	// which the model would not give this reply. It is shown a note in their place.
	Refused []string `json:"refused,omitzero"`
	// Prompt lets the record of the next prompt build on that of this one.
	Prompt PromptRef `json:"prompt,omitzero"`
}

// UserMessage returns a message from the user.
func UserMessage(text string, files ...File) Message {
	return Message{Role: RoleUser, Text: text, Files: files}
}

// SystemMessage returns a note from the program. See [RoleSystem].
func SystemMessage(text string) Message { return Message{Role: RoleSystem, Text: text} }

// ToolMessage returns a message that answers tool calls.
func ToolMessage(results ...ToolResult) Message { return Message{Role: RoleTool, Results: results} }

// A Citation is a source for a part of a reply. It comes from the web or from the
// model, so check a URL's scheme before making a link of it.
type Citation struct {
	URL   string `json:"url,omitzero"` // empty for a file
	Title string `json:"title,omitzero"`
	// Quote is the passage of the source, if the provider gives it.
	Quote string `json:"quote,omitzero"`
	// Start and End are the bytes of the message's Text that it goes with. They are
	// equal if the provider does not say.
	Start int `json:"start,omitzero"`
	End   int `json:"end,omitzero"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is the text that the model wrote. It should be a JSON object
	// but may be anything.
	Arguments string `json:"arguments"`
}

// ToolResult answers one [ToolCall].
type ToolResult struct {
	CallID string `json:"call_id"`
	Text   string `json:"text"`
	// Files are what the tool returned besides text.
	Files []File `json:"files,omitzero"`
	// IsError marks a call that failed or was not run. Text says why.
	IsError bool `json:"is_error,omitzero"`
}

// A File is an image, a PDF or another file in a conversation. It has either Data
// or a URL. One that a model cannot take is a [*FileError].
type File struct {
	Name string `json:"name,omitzero"`
	// MediaType is needed. It is a name such as "image/png" or "application/pdf".
	MediaType string `json:"media_type"`
	Data      []byte `json:"data,omitzero"`
	// URL is an http or https address from which the provider fetches the file.
	URL string `json:"url,omitzero"`
}

// Opaque is a piece of a reply that only the adapter that made it can read.
// Other adapters skip it, so a conversation can move between providers.
type Opaque struct {
	Provider string `json:"provider"`
	Data     string `json:"data"`
}

// checkContent refuses a message that no model could make use of.
func (m Message) checkContent() error {
	if m.Role == RoleSystem {
		m.Role = RoleUser
	}
	if err := m.checkShape(); err != nil {
		return err
	}
	if m.Role == RoleUser && strings.TrimSpace(m.Text) == "" && len(m.Files) == 0 {
		return errors.New("it is blank; give it text or a file")
	}
	for _, r := range m.Results {
		if err := checkFiles(r.Files); err != nil {
			return err
		}
	}
	return checkFiles(m.Files)
}

func checkFiles(files []File) error {
	for _, f := range files {
		switch {
		case !strings.Contains(f.MediaType, "/"):
			return fmt.Errorf(`the file %q needs a MediaType such as "image/png", not %q`, f.Name, f.MediaType)
		case (len(f.Data) == 0) == (f.URL == ""):
			return fmt.Errorf("the file %q needs either Data or a URL", f.Name)
		}
	}
	return nil
}

// cloneMessages returns a copy that shares nothing which can be changed.
func cloneMessages(messages []Message) []Message {
	messages = slices.Clone(messages)
	for i := range messages {
		m := &messages[i]
		m.Files = cloneFiles(m.Files)
		m.Citations = slices.Clone(m.Citations)
		m.Calls = slices.Clone(m.Calls)
		m.Opaque = slices.Clone(m.Opaque)
		m.Metadata = maps.Clone(m.Metadata)
		m.Results = slices.Clone(m.Results)
		for j, r := range m.Results {
			m.Results[j].Files = cloneFiles(r.Files)
		}
		if m.Stamp != nil {
			m.Stamp = m.Stamp.clone()
		}
	}
	return messages
}

func cloneFiles(files []File) []File {
	files = slices.Clone(files)
	for i, f := range files {
		files[i].Data = slices.Clone(f.Data)
	}
	return files
}

func (s Stamp) clone() *Stamp {
	if s.Cut != nil {
		s.Cut = new(*s.Cut)
	}
	s.Refused = slices.Clone(s.Refused)
	s.Prompt.Prefixes = maps.Clone(s.Prompt.Prefixes)
	return &s
}

// validText makes s fit for providers, which take only UTF-8.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
