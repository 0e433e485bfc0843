package yamlgraph

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// spareTurns is how many replies a visit may take besides one for each call that
// the run's cap allows.
const spareTurns = 25

func (c *compiler) llmWork(n Node) worker {
	a := c.agentFor(n)
	return func(ctx context.Context, s state.Snapshot, in FuncInput) (work, error) {
		result, err := a.Run(ctx, "llm", s, []agent.Message{agent.UserMessage(briefing(n, in))})
		if errors.Is(err, agent.ErrRejected) {
			return work{rejected: true}, nil
		} else if err != nil {
			return work{}, err
		}
		done := work{files: map[string]string{}}
		if len(result.Final) == 0 {
			if done.text, done.update, err = c.w.parseReply(n, result.Text); err != nil {
				return work{}, err
			}
		}
		for _, call := range result.Calls {
			var args writeArgs
			if call.Name != fileWrite || call.Status != hitl.Done || json.Unmarshal(call.Args, &args) != nil {
				continue
			}
			name := path.Clean(args.Path)
			if !c.host.suppliesWrite() {
				done.files[name] = args.Content
			}
			// What a person accepted is never replaced by the model's last word on it.
			if n.ForceTool == fileWrite || name == n.Artifact {
				done.text = args.Content
			}
		}
		return done, nil
	}
}

func (c *compiler) agentFor(n Node) agent.Agent {
	a := agent.Agent{
		Model:     c.host.Model,
		System:    c.w.systemPrompt(n, c.w.llmDuty(n)),
		Tools:     c.toolsFor(n),
		Plan:      n.Mode == ModePlan,
		ForceTool: n.ForceTool,
		MustRun:   hasSideEffect(n.ForceTool),
		MaxTurns:  spareTurns,
		Policy:    gateAlways,
		Check: func(reply string) error {
			text, _, err := c.w.parseReply(n, reply)
			if err == nil && n.Artifact != "" && n.ForceTool != fileWrite && strings.TrimSpace(text) == "" {
				return errors.New("the output is empty; it should be the whole text of " + n.Artifact)
			}
			return err
		},
	}
	if a.Plan && len(a.Tools) > 0 {
		a.MinProposals = n.MinProposals
	}
	if limit := c.w.Defaults.MaxTotalToolCalls; limit != Unlimited {
		a.MaxTurns += min(limit, Unlimited-spareTurns)
	}
	if !c.host.suppliesWrite() {
		a.Validate = checkWrite
	}
	return a
}

// toolsFor returns the tools that n may be offered.
func (c *compiler) toolsFor(n Node) (tools []*agent.Tool) {
	limits := c.w.Defaults
	for _, tool := range c.tools {
		name := tool.Spec().Name
		own, capped := n.ToolBudgets[name]
		unaffordable := capped && own == 0 || limits.MaxTotalToolCalls == 0 || name == webSearch && limits.MaxWebSearchCalls == 0
		if unaffordable || slices.Contains(n.ExcludeTools, name) || n.Group != "" && hasSideEffect(name) {
			continue
		}
		switch {
		case name == webSearch && limits.DedupeWebSearch:
			tool = tool.Deduped(searchQuery)
		case name == fileWrite && n.ForceTool == fileWrite && len(n.Writes) == 0:
			tool = tool.Final()
		}
		tools = append(tools, tool)
	}
	return tools
}

func searchQuery(call hitl.Call) string { return agent.SameField("query")(call) }

// gateAlways asks about the tools that the format gates, whatever the host thinks of them.
func gateAlways(call hitl.Call, usual hitl.Permission) hitl.Permission {
	if hasSideEffect(call.Name) || call.Name == webSearch || call.Name == "web.fetch" || call.Name == "llm.external_call" {
		return hitl.Ask
	}
	return usual
}
