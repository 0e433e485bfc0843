package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/superstep/superstep/cmd/superstep/internal/rehearsal"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/cmd/superstep/internal/tools"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/yamlgraph"
)

// checkEdit refuses now an edit that the next resume would refuse. Whoever decides
// may lack the run's tools; the run checks every edit again in any case.
func (a *app) checkEdit(ctx context.Context, r *runs.Run, f *hostFlags, edited hitl.Request) error {
	if edited.Attempts > 0 {
		return fmt.Errorf("nothing was changed, as item %d may have run, and so keeps its arguments; accept or reject it", edited.Number)
	}
	err := yamlgraph.Host{}.ValidateCall(ctx, edited.Call) // the built-in tool needs no connection
	if errors.Is(err, yamlgraph.CodeMissingTool) {
		err = a.validateWithTools(ctx, r, f, edited.Call)
	}
	if errors.Is(err, yamlgraph.CodeMissingTool) {
		a.warn(fmt.Errorf("the edit cannot be checked until the next resume: %w", err))
	} else if err != nil {
		return fmt.Errorf("nothing was changed, as the edit of item %d is refused: %w", edited.Number, err)
	}
	return nil
}

func (a *app) validateWithTools(ctx context.Context, r *runs.Run, f *hostFlags, call hitl.Call) error {
	choice, err := a.choose(f, r.Origin.Labels)
	if err != nil {
		return fmt.Errorf("%w: %w", yamlgraph.CodeMissingTool, err)
	}
	if choice.Model == settings.Rehearsal {
		w, err := r.Load()
		if err != nil {
			return err
		}
		return rehearsal.Host(w).ValidateCall(ctx, call)
	}
	conn, err := choice.ConnectTools(ctx, runs.Private(a.dir)...)
	if err != nil {
		return fmt.Errorf("%w: %w", yamlgraph.CodeMissingTool, err)
	}
	defer a.disconnect(conn)
	return yamlgraph.Host{Tools: conn.Tools}.ValidateCall(ctx, call)
}

// edit returns the call's arguments with the changes that the flags ask for.
func (f *approveFlags) edit(request hitl.Request) (json.RawMessage, error) {
	args := map[string]json.RawMessage{}
	if err := json.Unmarshal(request.Call.Args, &args); err != nil {
		return nil, err
	}
	if f.editParams != "" {
		var changes map[string]json.RawMessage
		if err := codec.Parse([]byte(f.editParams), &changes); err != nil || changes == nil {
			return nil, usagef(`--edit-params must be a JSON object, as in '{"query": "new words"}'`)
		}
		for name, value := range changes {
			if args[name] = value; string(value) == "null" {
				delete(args, name)
			}
		}
	}
	if f.contentFile != "" {
		if args["content"] == nil {
			return nil, usagef("item %d, a call of %s, has no content to replace; use --edit-params", request.Number, request.Call.Name)
		}
		file, err := os.Open(f.contentFile)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		text, err := tools.ReadText(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.contentFile, err)
		}
		if args["content"], err = codec.Marshal(text); err != nil {
			return nil, err
		}
	}
	return codec.Marshal(args)
}
