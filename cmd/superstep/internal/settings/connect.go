package settings

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/mcp"
	"github.com/superstep/superstep/cmd/superstep/internal/tools"
	"github.com/superstep/superstep/internal/termtext"
)

// A Connection is a real model and real tools.
type Connection struct {
	Model agent.Model
	Tools []*agent.Tool
	// Warnings say which of a server's tools were left out.
	Warnings []error

	clients []*mcp.Client
}

// Connect is [Choice.ConnectTools] with the chosen model too.
func (c Choice) Connect(ctx context.Context, private ...string) (*Connection, error) {
	model, err := c.model()
	if err != nil {
		return nil, err
	}
	conn, err := c.ConnectTools(ctx, private...)
	if err == nil {
		conn.Model = model
	}
	return conn, err
}

// ConnectTools makes the chosen tools, and starts their MCP servers. The file
// tools never see the settings file, or the files and folders in private.
func (c Choice) ConnectTools(ctx context.Context, private ...string) (*Connection, error) {
	conn := &Connection{}
	if err := c.addTools(ctx, conn, append(private, c.file.path)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Close ends the MCP sessions.
func (conn *Connection) Close() error {
	var errs []error
	for _, client := range conn.clients {
		errs = append(errs, client.Close())
	}
	return errors.Join(errs...)
}

func (c Choice) addTools(ctx context.Context, conn *Connection, private []string) error {
	if info, err := os.Stat(c.Files); c.Files != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("%s is not a folder; name one with --files, or files in the settings", c.Files)
	}
	for _, tool := range tools.Files(cmp.Or(c.Files, c.workDir), private) {
		if c.Files != "" { // only a folder that the user named may be read unasked
			tool = tool.Unattended()
		}
		conn.Tools = append(conn.Tools, tool)
	}
	if c.SearchURL != "" {
		search, err := tools.Search(c.SearchURL)
		if err != nil {
			return err
		}
		conn.Tools = append(conn.Tools, search)
	}
	for _, name := range slices.Sorted(maps.Keys(c.file.Servers)) {
		if c.MCP != nil && !slices.Contains(c.MCP, name) {
			continue
		}
		if err := conn.addServer(ctx, name, c.file.Servers[name], filepath.Dir(c.file.path)); err != nil {
			return fmt.Errorf("MCP server %q: %w", name, err)
		}
	}
	if c.SearchTool != "" {
		return conn.searchWith(c.SearchTool)
	}
	return nil
}

func (conn *Connection) addServer(ctx context.Context, name string, s Server, dir string) error {
	config := mcp.Config{Command: s.Command, URL: s.URL, Prefix: name + ".", Unattended: s.Unattended}
	if s.Prefix != nil {
		config.Prefix = *s.Prefix
	}
	if len(s.Command) > 0 {
		config.Dir = dir
	}
	for _, key := range slices.Sorted(maps.Keys(s.Env)) {
		config.Env = append(config.Env, key+"="+s.Env[key])
	}
	for _, key := range append(slices.Clip(s.PassEnv), s.TokenEnv) {
		if key != "" && os.Getenv(key) == "" {
			return fmt.Errorf("it needs the environment variable %s, which is not set", key)
		}
	}
	for _, key := range s.PassEnv {
		config.Env = append(config.Env, key+"="+os.Getenv(key))
	}
	if s.TokenEnv != "" {
		config.Header = http.Header{"Authorization": {"Bearer " + os.Getenv(s.TokenEnv)}}
	}
	var stderr tail
	if len(s.Command) > 0 {
		config.Stderr = &stderr
	}
	client, err := mcp.Connect(ctx, config)
	if said := stderr.without(s.secrets()); err != nil && said != "" {
		return fmt.Errorf("%w; it wrote:\n%s", err, termtext.Block(said, "| "))
	} else if err != nil {
		return err
	}
	conn.clients = append(conn.clients, client)
	conn.Warnings = append(conn.Warnings, client.Skipped()...)
	for _, tool := range client.Tools() {
		if conn.index(tool.Spec().Name) >= 0 {
			return fmt.Errorf("there is already a tool called %q; give the server another prefix", tool.Spec().Name)
		}
		conn.Tools = append(conn.Tools, tool)
	}
	return nil
}

func (conn *Connection) index(name string) int {
	return slices.IndexFunc(conn.Tools, func(t *agent.Tool) bool { return t.Spec().Name == name })
}

// searchWith renames a tool to web.search. Its old name goes, or a model could
// search past the budgets and exclusions.
func (conn *Connection) searchWith(name string) error {
	i := conn.index(name)
	if i < 0 {
		var names []string
		for _, tool := range conn.Tools {
			names = append(names, tool.Spec().Name)
		}
		return fmt.Errorf("the search tool %q is not among the tools: %s", name, strings.Join(names, ", "))
	}
	if other := conn.index(tools.WebSearch); other >= 0 && other != i {
		return fmt.Errorf("there is already a tool called %s; name no search tool", tools.WebSearch)
	}
	tool := conn.Tools[i]
	spec := tool.Spec()
	spec.Name = tools.WebSearch
	var err error
	conn.Tools[i], err = agent.NewContentTool(spec, func(ctx context.Context, args json.RawMessage) (agent.Content, error) {
		return tool.RunContent(ctx, string(args))
	})
	return err
}
