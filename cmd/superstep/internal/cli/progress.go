package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/yamlgraph"
)

// progress prints a line for each event of a run. The engine delivers events one at
// a time, so it needs no lock.
type progress struct {
	printer
	workflow *yamlgraph.Workflow
	model    string
	began    time.Time
	width    int // of the column of nodes
	used     budget.Amounts
}

func newProgress(out io.Writer, w *yamlgraph.Workflow, model string) *progress {
	p := &progress{printer: printer{out}, workflow: w, model: model, began: time.Now()}
	for _, n := range w.Nodes {
		p.width = max(p.width, min(len(n.ID), 24))
	}
	return p
}

func (p *progress) observe(e graph.Event) {
	if spent, ok := e.Data.(budget.Event); ok {
		p.used = realUse(spent.Usage.Used, p.model)
	}
}

func (p *progress) show(e yamlgraph.Event) {
	switch e.Name {
	case yamlgraph.EventRunStart:
		p.linef("Run %s of %s, with %s", e.Run, p.workflow.ID, describeModel(p.model))
	case yamlgraph.EventRunResume:
		p.linef("Resuming run %s of %s, with %s", e.Run, p.workflow.ID, describeModel(p.model))
	case yamlgraph.EventRunPause, yamlgraph.EventRunEnd:
		p.blank()
	case yamlgraph.EventParallelStart:
		p.linef("%6.1fs  %-*s  the branches of %s start", time.Since(p.began).Seconds(), p.width, "", e.Group)
	default:
		if text := p.describe(e); text != "" {
			p.linef("%6.1fs  %-*s  %s", time.Since(p.began).Seconds(), p.width, e.Node, text)
		}
	}
}

func describeModel(model string) string {
	if model == settings.Rehearsal {
		return "a rehearsal's stand-in model and tools"
	}
	return model
}

func (p *progress) describe(e yamlgraph.Event) string {
	call := e.Tool + " " + brief(string(e.Args), 80)
	switch e.Name {
	case yamlgraph.EventNodeStart:
		if e.Visit > 1 {
			return fmt.Sprintf("started, visit %d", e.Visit)
		}
		return "started"
	case yamlgraph.EventNodeComplete:
		if used := describeUse(p.used, p.workflow.Caps()); used != "" {
			return "done; used " + used
		}
		return "done"
	case yamlgraph.EventNodeSkip:
		return "passed over, having reached its " + e.Reason
	case yamlgraph.EventNodeError:
		return "failed"
	case yamlgraph.EventJudgeResult:
		return fmt.Sprintf("score %.2f, route %s: %s", *e.Score, e.Route, brief(e.Reason, 100))
	case yamlgraph.EventLoopLimit:
		return "the loop ends here, at " + e.Reason
	case yamlgraph.EventApprovalRequest:
		return fmt.Sprintf("item %d waits: %s", e.Item, e.Tool)
	case yamlgraph.EventApprovalEdit:
		return fmt.Sprintf("item %d was edited", e.Item)
	case yamlgraph.EventApprovalReject:
		return fmt.Sprintf("item %d was rejected", e.Item)
	case yamlgraph.EventToolCall:
		return "calls " + call
	case yamlgraph.EventToolResult:
		if e.Error != "" {
			return fmt.Sprintf("%s failed: %s", e.Tool, brief(e.Error, 200))
		}
	case yamlgraph.EventToolRefused:
		return fmt.Sprintf("%s was refused: %s", brief(e.Tool, 60), brief(e.Reason, 200))
	case yamlgraph.EventArtifactKept:
		return fmt.Sprintf("a file that was edited by hand is kept as %s; the run has not read it", e.Artifact)
	case yamlgraph.EventToolDedupe:
		return fmt.Sprintf("%s skipped, as a repeat: %s", e.Tool, brief(e.Query, 80))
	}
	return ""
}

// describeUse words what has been used, as in "3 of 10 web.search".
func describeUse(used, caps budget.Amounts) string {
	var parts []string
	for _, unit := range slices.Sorted(maps.Keys(used)) {
		limit, capped := caps[unit]
		switch {
		case used[unit] == 0:
		case capped:
			parts = append(parts, fmt.Sprintf("%d of %d %s", used[unit], limit, unitName(unit)))
		default:
			parts = append(parts, fmt.Sprintf("%d %s", used[unit], unitName(unit)))
		}
	}
	return strings.Join(parts, ", ")
}

// realUse leaves out a rehearsal's tokens, which say nothing of a real model's.
func realUse(used budget.Amounts, model string) budget.Amounts {
	amounts := budget.Amounts{}
	maps.Copy(amounts, used)
	if model == settings.Rehearsal {
		delete(amounts, budget.Tokens)
	}
	return amounts
}

func unitName(unit string) string {
	if unit == budget.Calls {
		return "tool calls"
	}
	return strings.TrimPrefix(unit, budget.CallsTo(""))
}
