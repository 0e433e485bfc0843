package yamlgraph

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"runtime"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

const fileWrite = "file.write"

type writeArgs struct {
	Path    string `json:"path" jsonschema:"a relative path such as report.md, with no .. part"`
	Content string `json:"content" jsonschema:"the whole text of the file"`
}

// checkWrite refuses a bad path, or one that clashes with those declared, before anyone
// is asked to approve it.
func checkWrite(call hitl.Call, declared pathUses) error {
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
	file := path.Clean(a.Path)
	return unusable(cmp.Or(declared.admits(file), checkPathOn(runtime.GOOS, file)))
}

// claimPath refuses a path that clashes with one that the tool has saved in this run,
// and otherwise records it. The journal knows of branches that the state does not yet.
func claimPath(ctx context.Context, file string) error {
	uses := usesOf(file)
	return graph.Journal(ctx, func(tx *graph.Tx) error {
		for folded, use := range uses {
			entry := graph.RunEntry[pathUse]("yamlgraph/path/" + entryName(ctx, folded))
			earlier, taken := entry.Get(tx)
			if !taken {
				entry.Put(tx, use)
			} else if err := use.clash(earlier); err != nil {
				return unusable(err) // which discards the entries that were put
			}
		}
		return nil
	})
}

// unusable words the fault of a path, if there is one, for the model or an editor.
func unusable(fault error) error {
	if fault == nil {
		return nil
	}
	return fmt.Errorf("%w: %w; choose another path", CodeUnusableArtifactPath, fault)
}

// writeTool is the format's own file.write.
func writeTool(f folder) *agent.Tool {
	return agent.NewTool(fileWrite, "Save a text file among the run's artifacts, replacing any of that name.",
		func(ctx context.Context, a writeArgs) (string, error) {
			graph.NoCache(ctx, "it saved a file")
			name := path.Clean(a.Path)
			if err := claimPath(ctx, name); err != nil {
				return "", err
			}
			if err := f.save(ctx, map[string]string{name: a.Content}, moveEdits); err != nil {
				return "", err
			}
			return fmt.Sprintf("saved %d bytes as %s", len(a.Content), name), nil
		})
}

// writtenFiles returns what the successful calls of file.write saved, in order, with
// the paths cleaned.
func writtenFiles(calls []hitl.Result[string]) []writeArgs {
	var files []writeArgs
	for _, call := range calls {
		if call.Name != fileWrite || call.Status != hitl.Done {
			continue
		}
		var args writeArgs
		if err := json.Unmarshal(call.Args, &args); err != nil {
			continue // the host's own tool may take other arguments
		}
		args.Path = path.Clean(args.Path)
		files = append(files, args)
	}
	return files
}
