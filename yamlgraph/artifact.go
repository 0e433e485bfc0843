package yamlgraph

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

const fileWrite = "file.write"

type writeArgs struct {
	Path    string `json:"path" jsonschema:"a relative path such as report.md, with no .. part"`
	Content string `json:"content" jsonschema:"the whole text of the file"`
}

// checkWrite refuses a bad path before anyone is asked to approve it.
func checkWrite(call hitl.Call) error {
	if call.Name != fileWrite {
		return nil
	}
	var a writeArgs
	if err := json.Unmarshal(call.Args, &a); err != nil {
		return err
	}
	if unsafePath.MatchString(a.Path) {
		return fmt.Errorf("%w: %s is not inside the run's artifacts folder; give a relative path such as report.md", CodeUnsafeArtifactPath, quoted(a.Path))
	}
	return nil
}

// writeTool is the format's own file.write.
func (h Host) writeTool() *agent.Tool {
	return agent.NewTool(fileWrite, "Save a text file among the run's artifacts, replacing any of that name.",
		func(ctx context.Context, a writeArgs) (string, error) {
			name := path.Clean(a.Path)
			if err := h.save(ctx, map[string]string{name: a.Content}, moveEdits); err != nil {
				return "", err
			}
			return fmt.Sprintf("saved %d bytes as %s", len(a.Content), name), nil
		})
}

// finalize names the result, and brings the folder up to date with the state: so
// it is right whichever of two parallel writers was last, after a fork, and on a
// machine that ran only the end.
func (c *compiler) finalize(ctx context.Context, s state.Snapshot) (state.Update, error) {
	update, files := state.Update{resultChannel.Write(c.w.Artifact)}, filesChannel.Get(s)
	if err := c.host.save(ctx, files, leaveEdits); err != nil {
		return nil, err
	}
	if _, written := files[c.w.Artifact]; written {
		return update, nil
	}
	return c.writeArtifact(ctx, update, c.w.Artifact, c.lastOutput(outputsChannel.Get(s)))
}

// writeArtifact saves an output, which for a judge is its verdict as JSON, and adds
// the file to update.
func (c *compiler) writeArtifact(ctx context.Context, update state.Update, name string, output Output) (state.Update, error) {
	file := map[string]string{name: output.Text}
	if output.Verdict != nil {
		text, err := json.MarshalIndent(output.Verdict, "", "  ")
		if err != nil {
			return nil, err
		}
		file[name] = string(text) + "\n"
	}
	return append(update, filesChannel.Write(file)), c.host.save(ctx, file, moveEdits)
}

// lastOutput returns that of an llm node, or failing that of a func or a judge.
func (c *compiler) lastOutput(outputs []Output) Output {
	for _, kind := range []Kind{KindLLM, KindFunc, KindJudge} {
		for _, output := range slices.Backward(outputs) {
			if c.nodes[output.Node].Kind == kind {
				return output
			}
		}
	}
	return Output{}
}
