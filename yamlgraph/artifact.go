package yamlgraph

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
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
			if err := h.save(ctx, map[string]string{name: a.Content}); err != nil {
				return "", err
			}
			return fmt.Sprintf("saved %d bytes as %s", len(a.Content), name), nil
		})
}

// save writes files to the run's folder, if it has one.
func (h Host) save(ctx context.Context, files map[string]string) error {
	if h.Artifacts == nil || len(files) == 0 {
		return nil
	}
	root, err := h.Artifacts(ctx)
	if err != nil {
		return fmt.Errorf("open the artifacts folder: %w", err)
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := replaceFile(root, name, files[name]); err != nil {
			return fmt.Errorf("save the artifact %q: %w", name, err)
		}
	}
	return nil
}

// replaceFile renames a new file into place, so that a reader never sees half of
// it, and a link of that name is replaced and not followed.
func replaceFile(root *os.Root, name, text string) error {
	dir := path.Dir(name)
	if err := root.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	draft := path.Join(dir, "."+rand.Text())
	err := root.WriteFile(draft, []byte(text), 0o644)
	if err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft) // it may never have been made
	}
	return err
}

// finalize names the result. It saves every artifact again, from the state: so
// the folder is right whichever of two parallel writers was last, after a fork,
// and on a machine that ran only the end.
func (c *compiler) finalize(ctx context.Context, s state.Snapshot) (state.Update, error) {
	if rejectedChannel.Get(s) != "" {
		return nil, nil
	}
	update := state.Update{resultChannel.Write(c.w.Artifact)}
	if _, written := filesChannel.Get(s)[c.w.Artifact]; !written {
		text := c.lastText(outputsChannel.Get(s))
		update = append(update, filesChannel.Write(map[string]string{c.w.Artifact: text}))
	}
	return update, c.host.save(ctx, filesChannel.Get(s.Apply(update)))
}

// lastText returns the last output of an llm node, or failing that of a func.
func (c *compiler) lastText(outputs []Output) string {
	for _, kind := range []Kind{KindLLM, KindFunc} {
		for _, output := range slices.Backward(outputs) {
			if c.nodes[output.Node].Kind == kind {
				return output.Text
			}
		}
	}
	return ""
}
