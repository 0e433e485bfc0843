package mcp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

type result struct {
	ResultType        string
	IsError           bool
	Content           json.RawMessage
	StructuredContent json.RawMessage
}

// A block is an item of a result's content, or the resource inside one.
type block struct {
	Type, Text, Name, URI, MimeType string
	Data, Blob                      string // in base64
	Resource                        *block
}

func (c *Client) readResult(raw json.RawMessage) (agent.Content, error) {
	var r result
	var blocks []block
	err := json.Unmarshal(raw, &r)
	if err == nil && provider.Present(r.Content) {
		err = json.Unmarshal(r.Content, &blocks)
	}
	if err != nil {
		return agent.Content{}, fmt.Errorf("%w: it ran, but its result cannot be read: %w", ErrToolFailed, err)
	}
	if r.ResultType == "input_required" {
		return agent.Content{}, fmt.Errorf("%w: it asks for input from the user, which this client cannot give", ErrToolFailed)
	}
	var lines []string
	var files []agent.File
	for _, b := range blocks {
		line, file := b.read()
		lines = append(lines, line)
		if file != nil {
			files = append(files, *file)
		}
	}
	if more := r.structuredText(blocks); more != "" {
		lines = append(lines, more)
	}
	text := strings.Join(lines, "\n")
	if r.IsError {
		return agent.Content{}, fmt.Errorf("%w: %s", ErrToolFailed, c.redact(text))
	}
	return agent.Content{Text: text, Files: files}, nil
}

// read returns a block's text, or its file and a line that marks the place of that.
func (b block) read() (string, *agent.File) {
	if b.Resource != nil {
		b = *b.Resource
	}
	encoded := cmp.Or(b.Data, b.Blob)
	switch {
	case b.Type == "resource_link":
		return fmt.Sprintf("[%s: %s]", b.Name, b.URI), nil
	case encoded == "" && (b.Type == "text" || b.Type == ""):
		return b.Text, nil
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	file := agent.File{Name: b.URI, MediaType: b.MimeType, Data: data}
	label := strings.TrimSpace(b.URI + " " + cmp.Or(b.MimeType, b.Type))
	readable := provider.IsImage(file) || provider.IsText(file) || provider.MediaType(file) == provider.PDF || strings.HasPrefix(b.MimeType, "audio/")
	if err != nil || len(data) == 0 || !readable {
		return fmt.Sprintf("[%s, %d bytes, not shown: models cannot read it]", label, len(data)), nil
	}
	return fmt.Sprintf("[%s, %d bytes]", label, len(data)), &file
}

// structuredText returns the structured content, unless it only repeats the blocks, as
// it usually does. Long text or a file that it does repeat is not shown twice.
func (r result) structuredText(blocks []block) string {
	const long = 200
	if !provider.Present(r.StructuredContent) {
		return ""
	}
	shown := map[any]bool{}
	remember := func(leaf any) any {
		shown[leaf] = true
		return leaf
	}
	mapLeaves(decode(r.Content), remember)
	for _, b := range blocks {
		mapLeaves(decode([]byte(b.Text)), remember)
	}
	adds, shortened := len(blocks) == 0, false
	value := mapLeaves(decode(r.StructuredContent), func(leaf any) any {
		adds = adds || !shown[leaf]
		if text, ok := leaf.(string); ok && shown[leaf] && len(text) > long {
			shortened = true
			return "(as above)"
		}
		return leaf
	})
	var text bytes.Buffer
	switch {
	case !adds:
	case shortened:
		enc := json.NewEncoder(&text)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(value) // it was decoded from JSON
	default:
		_ = json.Compact(&text, r.StructuredContent) // this keeps the order of fields
	}
	return strings.TrimSpace(text.String())
}

// decode reads JSON with its numbers exact. Other text is nil.
func decode(data []byte) (value any) {
	if json.Valid(data) {
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		_ = dec.Decode(&value) // it is valid
	}
	return value
}

// mapLeaves replaces, in place, each value that is neither an object nor a list.
func mapLeaves(value any, replace func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = mapLeaves(child, replace)
		}
		return value
	case []any:
		for i, child := range value {
			value[i] = mapLeaves(child, replace)
		}
		return value
	}
	return replace(value)
}
