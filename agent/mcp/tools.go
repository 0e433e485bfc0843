package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent"
)

// maxTools bounds the tools and the pages of a listing, which need not end.
const maxTools = 2000

// A catalog is the outcome of one listing. It does not change.
type catalog struct {
	names   []string // as the server has them, those skipped included
	tools   []*agent.Tool
	skipped []error
}

// A listedTool is a tool as its server wrote it. The SDK's type lacks Execution, and
// loses the order of a schema's properties, in which models write them.
type listedTool struct {
	Name, Description string
	InputSchema       json.RawMessage
	Execution         struct{ TaskSupport string }
}

func (c *Client) relist(ctx context.Context, s *session) error {
	listing, cancel := c.bounded(ctx)
	defer cancel()
	err := c.turn.Acquire(listing, 1)
	if err == nil {
		defer c.turn.Release(1)
		err = c.list(listing, s)
	}
	if err != nil {
		return fmt.Errorf("listing tools: %w", c.failure(ctx, ErrNoAnswer, err))
	}
	return nil
}

// list replaces the catalog. The caller holds the turn.
func (c *Client) list(ctx context.Context, s *session) error {
	var tools []listedTool
	cursor := ""
	for range maxTools {
		page, next, err := s.page(ctx, cursor)
		if err != nil {
			return err
		}
		tools, cursor = append(tools, page...), next
		if len(tools) > maxTools {
			break
		}
		if cursor == "" {
			c.catalog.Store(c.adopt(tools))
			return nil
		}
	}
	return fmt.Errorf("the server has more than %d tools, or pages of them", maxTools)
}

func (s *session) page(ctx context.Context, cursor string) (tools []listedTool, next string, err error) {
	ctx, r := withReceipt(ctx)
	page, err := s.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
	if err != nil {
		return nil, "", err
	}
	// There is no answer if the SDK had the page in its cache. Its tools are then known.
	if answer := r.answer.Load(); answer != nil {
		var written struct{ Tools []listedTool }
		if err := json.Unmarshal(answer.Result, &written); err != nil {
			return nil, "", err
		}
		for _, t := range slices.Backward(written.Tools) {
			s.listed[t.Name] = t
		}
	}
	for _, t := range page.Tools {
		tools = append(tools, s.listed[t.Name])
	}
	return tools, page.NextCursor, nil
}

func (c *Client) adopt(listed []listedTool) *catalog {
	all := &catalog{}
	for _, t := range listed {
		if slices.Contains(all.names, t.Name) {
			all.skipped = append(all.skipped, fmt.Errorf("tool %q: the server lists it twice", t.Name))
			continue
		}
		all.names = append(all.names, t.Name)
		tool, err := c.newTool(t)
		if err != nil {
			all.skipped = append(all.skipped, err)
			continue
		}
		all.tools = append(all.tools, tool)
	}
	return all
}

var errTaskOnly = errors.New("it runs only as a task, which this client does not support")

func (c *Client) newTool(t listedTool) (*agent.Tool, error) {
	spec := agent.ToolSpec{Name: c.config.Prefix + t.Name, Description: t.Description, Schema: checkable(t.InputSchema)}
	if t.Execution.TaskSupport == "required" {
		return nil, fmt.Errorf("tool %q: %w", spec.Name, errTaskOnly)
	}
	tool, err := agent.NewContentTool(spec, func(ctx context.Context, arguments json.RawMessage) (agent.Content, error) {
		return c.call(ctx, t.Name, arguments)
	})
	if err == nil && slices.Contains(c.config.Unattended, t.Name) {
		tool = tool.Unattended()
	}
	return tool, err
}

func (all *catalog) checkNames(unattended []string) error {
	for _, name := range unattended {
		if !slices.Contains(all.names, name) {
			return fmt.Errorf("the server has no tool %q, which Unattended names: it has %q", name, all.names[:min(len(all.names), 20)])
		}
	}
	return nil
}
