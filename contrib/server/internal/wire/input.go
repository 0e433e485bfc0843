package wire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
)

// maxMessageID is the most bytes in the ID that a client gives to a message.
const maxMessageID = 256

// An Input is a message that a client sent. Only a human one has files.
type Input struct {
	Type string
	ID   string
	Content
}

var messageTypes = map[string]string{
	"human": Human, "user": Human, "HumanMessage": Human, "HumanMessageChunk": Human,
	"ai": AI, "assistant": AI, "AIMessage": AI, "AIMessageChunk": AI,
	"tool": Tool, "function": Tool, "ToolMessage": Tool, "ToolMessageChunk": Tool,
	"system": System, "developer": System, "SystemMessage": System,
	"remove": Remove, "RemoveMessage": Remove,
}

// ParseMessages reads what a client wrote to a conversation: a message, or a list
// of them. Each is an object, a pair of role and content, or the user's text.
func ParseMessages(data json.RawMessage) ([]Input, error) {
	var list []json.RawMessage
	if json.Unmarshal(data, &list) != nil {
		list = []json.RawMessage{data}
	}
	inputs := make([]Input, len(list))
	for i, item := range list {
		var err error
		inputs[i], err = parseMessage(item)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	return inputs, nil
}

type sentMessage struct {
	Type    string          `json:"type"`
	Role    string          `json:"role"`
	ID      string          `json:"id"`
	Content json.RawMessage `json:"content"`
}

func parseMessage(data json.RawMessage) (Input, error) {
	sent, err := splitMessage(data)
	if err != nil {
		return Input{}, errors.New("it must be a string, a [role, content] pair, or an object with a type and content")
	}
	input := Input{Type: cmp.Or(messageTypes[sent.Type], messageTypes[sent.Role]), ID: sent.ID}
	switch {
	case input.Type == "":
		return Input{}, fmt.Errorf("its type or role is %.40q, and must be human, ai, tool, system or remove", cmp.Or(sent.Type, sent.Role))
	case len(input.ID) > maxMessageID:
		return Input{}, fmt.Errorf("its ID is over %d bytes", maxMessageID)
	}
	input.Content, err = parseContent(sent.Content, input.Type == Human)
	return input, err
}

func splitMessage(data json.RawMessage) (sent sentMessage, err error) {
	if strings.HasPrefix(string(data), `"`) {
		return sentMessage{Type: Human, Content: data}, nil
	}
	var pair []json.RawMessage
	if json.Unmarshal(data, &pair) == nil && len(pair) == 2 {
		sent.Content = pair[1]
		err = json.Unmarshal(pair[0], &sent.Role)
		return sent, err
	}
	// LangChain's own classes serialise as a call of their constructor.
	var call struct {
		Class  []string     `json:"id"`
		Fields *sentMessage `json:"kwargs"`
	}
	if json.Unmarshal(data, &call) == nil && call.Fields != nil && len(call.Class) > 0 {
		call.Fields.Type = call.Class[len(call.Class)-1]
		return *call.Fields, nil
	}
	err = json.Unmarshal(data, &sent)
	return sent, err
}

// parseContent reads a string or a list of blocks. Unless the message is going to be
// stored, which whole says, only its text is wanted and no block is refused.
func parseContent(data json.RawMessage, whole bool) (c Content, _ error) {
	if IsNull(data) || json.Unmarshal(data, &c.Text) == nil {
		return c, nil
	}
	var blocks []json.RawMessage
	if json.Unmarshal(data, &blocks) != nil && whole {
		return c, errors.New("its content must be a string or a list of blocks")
	}
	var texts []string
	for i, item := range blocks {
		var b sentBlock
		err := b.parse(item)
		switch {
		case err == nil && b.Type == "text":
			texts = append(texts, b.Text)
			continue
		case !whole:
			continue
		case err != nil:
			return c, fmt.Errorf("block %d: %w", i+1, err)
		}
		file, err := b.file()
		if err != nil {
			return c, fmt.Errorf("block %d: %w", i+1, err)
		}
		c.Files = append(c.Files, file)
	}
	c.Text = strings.Join(texts, "")
	return c, nil
}

// A sentBlock has the members of every dialect in which front ends send a file.
type sentBlock struct {
	block
	Base64   string          `json:"base64"`
	ImageURL json.RawMessage `json:"image_url"`
	File     struct {
		Data string `json:"file_data"`
		Name string `json:"filename"`
	} `json:"file"`
}

func (b *sentBlock) parse(data json.RawMessage) error {
	if json.Unmarshal(data, &b.Text) == nil {
		b.Type = "text"
		return nil
	}
	if json.Unmarshal(data, b) != nil {
		return errors.New("it must be a string, or an object with a type")
	}
	if IsNull(b.ImageURL) || json.Unmarshal(b.ImageURL, &b.URL) == nil {
		return nil
	}
	if json.Unmarshal(b.ImageURL, &b.block) != nil {
		return errors.New("its image_url must be a string, or an object with a url")
	}
	return nil
}

func (b *sentBlock) file() (agent.File, error) {
	if !slices.Contains([]string{"image", "image_url", "file", "audio", "video"}, b.Type) {
		return agent.File{}, fmt.Errorf("the type %.40q is not supported; send text, image, image_url or file", b.Type)
	}
	f := agent.File{Name: cmp.Or(b.Metadata.Filename, b.Metadata.Name, b.File.Name), MediaType: cmp.Or(b.MediaType, b.CamelType)}
	encoded, address := cmp.Or(b.Data, b.Base64), cmp.Or(b.URL, b.File.Data)
	if inline, ok := strings.CutPrefix(address, "data:"); ok {
		f.MediaType, encoded, _ = strings.Cut(inline, ";base64,")
		address = ""
	}
	if address == "" {
		var err error
		f.Data, err = base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(f.Data) == 0 {
			return f, errors.New("it needs data in base64, or a URL")
		}
		return f, nil
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" {
		return f, errors.New("it needs an https or data URL")
	}
	f.URL = address
	f.MediaType = cmp.Or(f.MediaType, mime.TypeByExtension(path.Ext(parsed.Path)))
	if f.MediaType == "" && strings.HasPrefix(b.Type, "image") {
		f.MediaType = "image/jpeg" // providers look at what they fetch, and need only know that it is an image
	}
	return f, nil
}

// Names is a member that is a string or a list of strings.
type Names []string

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Names) UnmarshalJSON(data []byte) error {
	var one string
	if !IsNull(data) && json.Unmarshal(data, &one) == nil {
		*n = Names{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(n))
}
