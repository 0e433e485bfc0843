package yamlgraph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/state"
)

// spareTurns is how many replies a visit may take besides one for each call that
// the run's cap allows.
const spareTurns = 25

// An llmNode runs an agent.
type llmNode struct {
	boundNode
	agent agent.Agent
}

func newLLMNode(base boundNode) *llmNode {
	n := &llmNode{boundNode: base}
	n.agent = agent.Agent{
		Model:     n.host.Model,
		System:    systemPrompt(n.w, n.Node, llmDuty(n.w, n.Node)),
		Tools:     n.offeredTools(),
		Plan:      n.Mode == ModePlan,
		ForceTool: n.ForceTool,
		MustRun:   n.isGate(),
		MaxTurns:  spareTurns,
		MaxTokens: n.MaxTokens,
		Policy:    gateAlways,
		Check:     n.checkReply,
	}
	if n.agent.Plan && len(n.agent.Tools) > 0 {
		n.agent.MinProposals = n.MinProposals
	}
	if limit := n.w.Defaults.MaxTotalToolCalls; limit != Unlimited {
		n.agent.MaxTurns += min(limit, Unlimited-spareTurns)
	}
	if !n.host.suppliesWrite() {
		n.agent.Validate = func(call hitl.Call) error { return checkWrite(call, n.paths) }
	}
	return n
}

// offeredTools returns the tools that the node may use.
func (n *llmNode) offeredTools() []*agent.Tool {
	var offered []*agent.Tool
	for _, tool := range n.tools {
		name := tool.Spec().Name
		if !n.mayCall(name) {
			continue
		}
		if name == webSearch && n.w.Defaults.DedupeWebSearch {
			tool = tool.Deduped(searchQuery)
		}
		// A gate that has only a file to write has nothing more to say.
		if name == fileWrite && n.ForceTool == fileWrite && len(n.Writes) == 0 {
			tool = tool.Final()
		}
		offered = append(offered, tool)
	}
	return offered
}

func (n *llmNode) mayCall(tool string) bool {
	own, capped := n.ToolBudgets[tool]
	switch {
	case capped && own == 0:
		return false
	case n.w.Defaults.MaxTotalToolCalls == 0:
		return false
	case tool == webSearch && n.w.Defaults.MaxWebSearchCalls == 0:
		return false
	case n.Group != "" && hasSideEffect(tool):
		return false
	}
	return !slices.Contains(n.ExcludeTools, tool)
}

func (n *llmNode) produce(ctx context.Context, s state.Snapshot, in FuncInput) (product, error) {
	// Stored runs have their replies recorded under this key.
	result, err := n.agent.Run(ctx, "llm", s, []agent.Message{agent.UserMessage(briefing(n.Node, in))})
	if errors.Is(err, agent.ErrRejected) {
		return product{rejected: true}, nil
	}
	if err != nil {
		return product{}, err
	}
	var made product
	if len(result.Final) == 0 {
		made, err = n.parseReply(result.Text)
		if err != nil {
			return product{}, err
		}
	}
	// A tool's writes and routes go to the engine, which refuses them by name. No tool
	// can have a channel of the workflow's, and to drop them would hide that.
	made.update = append(made.update, result.Update...)
	files := map[string]string{}
	for _, file := range writtenFiles(result.Calls) {
		files[file.Path] = file.Content
		// What a person accepted is never replaced by the model's last word on it.
		if n.ForceTool == fileWrite || file.Path == n.Artifact {
			made.text = file.Content
		}
	}
	// The host's own file.write saves elsewhere, so its files are no artifacts.
	if len(files) > 0 && !n.host.suppliesWrite() {
		made.update = append(made.update, filesChannel.Write(files))
	}
	return made, nil
}

// checkReply says why the model has to answer again, if it has.
func (n *llmNode) checkReply(reply string) error {
	made, err := n.parseReply(reply)
	if err != nil {
		return err
	}
	if n.Artifact != "" && n.ForceTool != fileWrite && strings.TrimSpace(made.text) == "" {
		return errors.New("the output is empty; it should be the whole text of " + n.Artifact)
	}
	return nil
}

// parseReply splits the model's final reply into the node's output and its writes.
func (n *llmNode) parseReply(reply string) (product, error) {
	if len(n.Writes) == 0 {
		return product{text: reply}, nil
	}
	var parsed struct {
		Content *string `json:"content"`
		State   State   `json:"state"`
	}
	if err := codec.Parse([]byte(unfence(reply)), &parsed); err != nil {
		return product{}, fmt.Errorf(`the reply must be one JSON object with "content" and "state": %w`, err)
	}
	if parsed.Content == nil {
		return product{}, errors.New(`the reply has no "content"`)
	}
	update, err := n.w.channels.writeState(n.Node, parsed.State.writes())
	return product{text: *parsed.Content, update: update}, err
}

// unfence returns what a Markdown code fence holds, if text is one.
func unfence(text string) string {
	text = strings.TrimSpace(text)
	start := strings.IndexByte(text, '{')
	if strings.HasPrefix(text, "```") && strings.HasSuffix(text, "```") && start >= 0 {
		return strings.TrimRight(text[start:], "`")
	}
	return text
}

func searchQuery(call hitl.Call) string { return agent.SameField("query")(call) }

// gateAlways asks about the tools that the format gates, whatever the host thinks of them.
func gateAlways(call hitl.Call, usual hitl.Permission) hitl.Permission {
	if hasSideEffect(call.Name) || call.Name == webSearch || call.Name == "web.fetch" || call.Name == "llm.external_call" {
		return hitl.Ask
	}
	return usual
}
