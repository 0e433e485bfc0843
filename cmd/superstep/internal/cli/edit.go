package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/rehearsal"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/cmd/superstep/internal/tools"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/yamlgraph"
)

// editFlags change the arguments of the call that is being accepted.
type editFlags struct {
	params      string
	contentFile string
}

func (f *editFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.params, "edit-params", "", "a `JSON` object of the arguments to change; null removes one")
	cmd.Flags().StringVar(&f.contentFile, "content-file", "", "the `path` of a file whose text replaces the content argument")
}

func (f *editFlags) given() bool { return f.params != "" || f.contentFile != "" }

// apply returns the call's arguments with the changes that the flags ask for.
func (f *editFlags) apply(request hitl.Request) (json.RawMessage, error) {
	args := map[string]json.RawMessage{}
	if err := json.Unmarshal(request.Call.Args, &args); err != nil {
		return nil, err
	}
	if f.params != "" {
		var changes map[string]json.RawMessage
		err := codec.Parse([]byte(f.params), &changes)
		if err != nil || changes == nil {
			return nil, usagef(`--edit-params must be a JSON object, as in '{"query": "new words"}'`)
		}
		for name, value := range changes {
			if string(value) == "null" {
				delete(args, name)
			} else {
				args[name] = value
			}
		}
	}
	if f.contentFile != "" {
		if args["content"] == nil {
			return nil, usagef("item %d, a call of %s, has no content to replace; use --edit-params", request.Number, request.Call.Name)
		}
		content, err := readContent(f.contentFile)
		if err != nil {
			return nil, err
		}
		args["content"] = content
	}
	return codec.Marshal(args)
}

// readContent returns the text of a file as a JSON string.
func readContent(path string) (json.RawMessage, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := tools.ReadText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return codec.Marshal(text)
}

// checkEdit refuses now an edit that the next resume would refuse. Whoever decides
// may lack the run's tools; the run checks every edit again in any case.
func checkEdit(ctx context.Context, c connector, r *runs.Run, f *hostFlags, edited hitl.Request) error {
	if edited.Attempts > 0 {
		return fmt.Errorf("nothing was changed, as item %d may have run, and so keeps its arguments; accept or reject it", edited.Number)
	}
	err := yamlgraph.Host{}.ValidateCall(ctx, edited.Call) // the built-in tool needs no connection
	if errors.Is(err, yamlgraph.CodeMissingTool) {
		err = validateWithTools(ctx, c, r, f, edited.Call)
	}
	if errors.Is(err, yamlgraph.CodeMissingTool) {
		c.warn(fmt.Errorf("the edit cannot be checked until the next resume: %w", err))
	} else if err != nil {
		return fmt.Errorf("nothing was changed, as the edit of item %d is refused: %w", edited.Number, err)
	}
	return nil
}

func validateWithTools(ctx context.Context, c connector, r *runs.Run, f *hostFlags, call hitl.Call) error {
	choice, err := c.choose(f, r.Origin.Labels)
	if err != nil {
		return fmt.Errorf("%w: %w", yamlgraph.CodeMissingTool, err)
	}
	if choice.Model == settings.Rehearsal {
		w, err := r.Origin.Load()
		if err != nil {
			return err
		}
		return rehearsal.Host(w).ValidateCall(ctx, call)
	}
	conn, err := choice.ConnectTools(ctx, runs.Private(c.dir)...)
	if err != nil {
		return fmt.Errorf("%w: %w", yamlgraph.CodeMissingTool, err)
	}
	defer c.disconnect(conn)
	return yamlgraph.Host{Tools: conn.Tools}.ValidateCall(ctx, call)
}
