package agent

// Role says who a message is from.
type Role string

// The roles. Instructions for the model are not a message: see [Request.System].
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one turn of a conversation. It is plain data, and comes back
// unchanged from a checkpoint.
type Message struct {
	// ID identifies the message in its conversation. Models neither set nor see it.
	// An [Agent] gives one to each message that it adds.
	ID   string `json:"id,omitzero"`
	Role Role   `json:"role"`
	// Text is what the user or the assistant said.
	Text string `json:"text,omitzero"`
	// Files are the images, PDFs and other files of a user message. The model
	// is shown them before Text.
	Files []File `json:"files,omitzero"`
	// Reasoning is what an assistant thought before it spoke, or a summary of
	// that, if its provider shows any. It is for people: models are sent Opaque.
	Reasoning string `json:"reasoning,omitzero"`
	// Calls are the tool calls that an assistant message asks for.
	Calls []ToolCall `json:"calls,omitzero"`
	// Results are the content of a tool message. Every call needs one result,
	// in the tool messages that directly follow it.
	Results []ToolResult `json:"results,omitzero"`
	// Opaque is what the provider needs back with an assistant message, in
	// order: its signed or encrypted reasoning.
	Opaque []Opaque `json:"opaque,omitzero"`
}

// UserMessage returns a message from the user.
func UserMessage(text string) Message { return Message{Role: RoleUser, Text: text} }

// ToolMessage returns a message that answers tool calls.
func ToolMessage(results ...ToolResult) Message { return Message{Role: RoleTool, Results: results} }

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
