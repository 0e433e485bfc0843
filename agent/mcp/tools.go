package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// maxTools bounds the tools and the pages of a listing, which need not end.
const maxTools = 2000

func (c *Client) list(ctx context.Context) (tools []*sdk.Tool, err error) {
	cursor := ""
	for range maxTools {
		page, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, c.noAnswer(context.Background(), err)
		}
		if tools = append(tools, page.Tools...); len(tools) > maxTools {
			break
		}
		if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("the server has more than %d tools, or pages of them", maxTools)
}

func (c *Client) adopt(listed []*sdk.Tool, config Config) error {
	var names []string
	for _, t := range listed {
		if slices.Contains(names, t.Name) {
			c.skipped = append(c.skipped, fmt.Errorf("tool %q: the server lists it twice", t.Name))
			continue
		}
		names = append(names, t.Name)
		spec := agent.ToolSpec{Name: config.Prefix + t.Name, Description: t.Description, Schema: json.RawMessage(provider.JSON(t.InputSchema))}
		tool, err := agent.NewRawTool(spec, func(ctx context.Context, arguments json.RawMessage) (string, error) {
			return c.call(ctx, t.Name, arguments)
		})
		if err != nil {
			c.skipped = append(c.skipped, err)
			continue
		}
		if slices.Contains(config.Unattended, t.Name) {
			tool = tool.Unattended()
		}
		c.tools = append(c.tools, tool)
	}
	for _, name := range config.Unattended {
		if !slices.Contains(names, name) {
			return fmt.Errorf("the server has no tool %q, which Unattended names: it has %q", name, names[:min(len(names), 20)])
		}
	}
	return nil
}

func (c *Client) call(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
	call, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()
	result, err := c.session.CallTool(call, &sdk.CallToolParams{Name: name, Arguments: arguments})
	switch {
	case refused(err):
		return "", fmt.Errorf("%w: %s", ErrToolFailed, c.redact(err.Error()))
	case err != nil && c.closed.Err() != nil:
		return "", fmt.Errorf("%w: the client is closed", ErrNoAnswer)
	case err != nil:
		return "", c.noAnswer(ctx, err)
	case result.NeedsInput():
		return "", fmt.Errorf("%w: it asks for input from the user, which this client cannot give", ErrToolFailed)
	case result.IsError:
		return "", fmt.Errorf("%w: %s", ErrToolFailed, c.redact(resultText(result)))
	}
	return resultText(result), nil
}

// refused reports whether the server turned a call down. The SDK gives its own
// transport failures the same type, so only these codes prove an answer.
func refused(err error) bool {
	e, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && (e.Code == jsonrpc.CodeInvalidParams || e.Code == jsonrpc.CodeMethodNotFound || e.Code == jsonrpc.CodeInvalidRequest)
}

// resultText joins the text of a result, and names what is not text.
func resultText(result *sdk.CallToolResult) string {
	var lines []string
	hasText := false
	for _, content := range result.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			lines, hasText = append(lines, content.Text), true
		case *sdk.ImageContent:
			lines = append(lines, notShown(content.MIMEType, content.Data))
		case *sdk.AudioContent:
			lines = append(lines, notShown(content.MIMEType, content.Data))
		case *sdk.ResourceLink:
			lines = append(lines, fmt.Sprintf("[%s: %s]", content.Name, content.URI))
		case *sdk.EmbeddedResource:
			if r := content.Resource; r != nil && len(r.Blob) > 0 {
				lines = append(lines, notShown(r.URI, r.Blob))
			} else if r != nil {
				lines = append(lines, r.Text)
			}
		}
	}
	// Text is preferred: it should repeat this, and its numbers are not rounded.
	if !hasText && result.StructuredContent != nil {
		lines = append(lines, provider.JSON(result.StructuredContent))
	}
	return strings.Join(lines, "\n")
}

func notShown(what string, data []byte) string {
	return fmt.Sprintf("[%s, %d bytes, not shown]", what, len(data))
}
