package yamlgraph

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// Host is what the program that runs a workflow supplies. A name in a file can
// refer to nothing else.
type Host struct {
	// Model serves every llm and judge node. To give nodes different models,
	// choose by graph.Current inside an [agent.ModelFunc].
	Model agent.Model
	// Tools are offered to the nodes that do not exclude them. Unless one is
	// called file.write, that tool is built in, and saves artifacts.
	Tools []*agent.Tool
	// Funcs are the code of func nodes, by name.
	Funcs map[string]Func
	// Artifacts opens the folder for the artifacts of the run that the context
	// belongs to, and the workflow closes it. Nothing is written outside that
	// folder, and no file that the run did not write is lost. If it is nil,
	// artifacts are kept only in [Run.Files].
	Artifacts func(context.Context) (*os.Root, error)
	// Cache serves the nodes that have cache_seconds, which stands in for its TTL. If it
	// has no Scope, they run every time.
	Cache graph.CachePolicy
	// AllowUnknownFields lets a file with unknown fields run. It is off by
	// default, because such a field may be a misspelt safeguard.
	AllowUnknownFields bool
}

// CheckHost reports whether host can run the workflow. A func that it lacks, a
// forced tool that it lacks, a safeguard that misspells a tool and an unknown field
// are errors. A tool that it
// lacks and that only has a budget is a warning, as the node can do without.
// The report also has the warnings from loading.
func (w *Workflow) CheckHost(host Host) Report {
	c := newCollector(w.Report.File)
	c.text, c.report.Stage, c.report.Omitted = w.text, stageHost, w.Report.Omitted
	for _, f := range w.Report.Warnings {
		if f.Code == CodeUnknownField && !host.AllowUnknownFields {
			f.Stage = stageHost
			c.report.Errors = append(c.report.Errors, f)
		} else {
			c.report.Warnings = append(c.report.Warnings, f)
		}
	}
	var toolNames []string
	for _, tool := range host.tools() {
		toolNames = append(toolNames, tool.Spec().Name)
	}
	nodes := w.root.get("nodes").all()
	checkFuncs(c, nodes, host.Funcs)
	checkTools(c, nodes, toolNames)
	checkCache(c, nodes, host.Cache)
	if !w.underWay {
		checkSafeguards(c, w.root, toolNames)
	}
	checkHostPaths(c, w, runtime.GOOS)
	return c.finish()
}

// ValidateCall reports why a run would refuse a call's arguments, so that an edit can
// be checked before it is recorded. For a tool that h lacks, the error is [CodeMissingTool].
func (h Host) ValidateCall(ctx context.Context, call hitl.Call) error {
	tools := h.tools()
	i := slices.IndexFunc(tools, func(t *agent.Tool) bool { return t.Spec().Name == call.Name })
	if i < 0 {
		return fmt.Errorf("%w: the tool %s is not available", CodeMissingTool, quoted(call.Name))
	}
	// A tool checks its arguments only when it is run, so run a twin that does nothing.
	twin, err := agent.NewRawTool(tools[i].Spec(), func(context.Context, json.RawMessage) (string, error) { return "", nil })
	if err != nil {
		return err
	}
	if _, err := twin.Run(ctx, string(call.Args)); err != nil {
		return err
	}
	if h.suppliesWrite() {
		return nil
	}
	return checkWrite(call, nil)
}

func (h Host) suppliesWrite() bool {
	return slices.ContainsFunc(h.Tools, func(t *agent.Tool) bool { return t.Spec().Name == fileWrite })
}

// tools returns the host's tools and the built-in one.
func (h Host) tools() []*agent.Tool {
	if h.suppliesWrite() {
		return h.Tools
	}
	return append(slices.Clip(h.Tools), writeTool(folder{h.Artifacts}))
}

func checkFuncs(c *collector, nodes []*value, funcs map[string]Func) {
	names := slices.Collect(maps.Keys(funcs))
	for _, n := range nodes {
		id := n.get("id").text
		name := cmp.Or(n.get("func"), n.get("id"))
		if Kind(n.get("kind").text) == KindFunc && funcs[name.text] == nil {
			c.errorf(CodeMissingFunc, name.valueAt, id, "%s runs the func %s, which this program has not registered", quoted(id), quoted(name.text)).
				fix("%sregister Go code under that name in the program that runs the workflow", c.guess(name.text, names))
		}
	}
}

func checkTools(c *collector, nodes []*value, names []string) {
	available := make(map[string]bool, len(names))
	for _, name := range names {
		available[name] = true
	}
	// Errors first: findings of one code share a cap, and a warning must never
	// take the place of an error.
	for _, n := range nodes {
		id, tool := n.get("id").text, n.get("runner", "force_tool")
		if tool != nil && !available[tool.text] {
			c.errorf(CodeMissingTool, tool.valueAt, id, "%s must propose the tool %s, which is not available", quoted(id), quoted(tool.text)).
				fix("%ssupply a tool with that name", c.guess(tool.text, names))
		}
	}
	for _, n := range nodes {
		id, forced := n.get("id").text, n.get("runner", "force_tool").textOr("")
		for _, limit := range budgetsOf(n) {
			if limit.integer > 0 && limit.key != forced && !available[limit.key] {
				c.warnf(CodeMissingTool, limit.keyAt, id, "%s has a budget for the tool %s, which is not available", quoted(id), quoted(limit.key)).
					fix("%ssupply a tool with that name, or remove the budget", c.guess(limit.key, names))
			}
		}
	}
}
