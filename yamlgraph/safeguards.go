package yamlgraph

import (
	"slices"

	"github.com/superstep/superstep/internal/suggest"
)

// checkSafeguards reports each exclusion and limit that was surely meant for one of the
// host's tools, and would not hold it. A name that is like none of them is no fault: a
// file may guard against tools that this host lacks.
func checkSafeguards(c *collector, root *value, tools []string) {
	spellings := map[string][]string{}
	for _, tool := range tools {
		key := suggest.Fold(tool)
		spellings[key] = append(spellings[key], tool)
	}
	// meant returns the tool that name misspells, unless guarded has that one too.
	meant := func(name string, guarded map[string]bool) (string, bool) {
		alike := spellings[suggest.Fold(name)]
		i := slices.IndexFunc(alike, func(tool string) bool { return !guarded[tool] })
		if i < 0 || slices.Contains(alike, name) {
			return "", false
		}
		return alike[i], true
	}

	for _, n := range root.get("nodes").all() {
		id := n.get("id").text
		for field, names := range guardedTools(n) {
			guarded := map[string]bool{}
			for _, name := range names {
				guarded[name.text] = true
			}
			for _, name := range names {
				if tool, ok := meant(name.text, guarded); ok {
					c.errorf(CodeMisspeltTool, name.at, id, "%s has %s in %s, which would not hold the tool %s", quoted(id), quoted(name.text), field, quoted(tool)).
						fix("write %s, or if this is another tool, list both", quoted(tool))
				}
			}
		}
	}
	limit := root.get("defaults", "max_web_search_calls")
	if tool, ok := meant(webSearch, nil); ok && limit != nil {
		c.errorf(CodeMisspeltTool, limit.keyAt, "", "max_web_search_calls counts the tool %s, and would not hold the tool %s", webSearch, quoted(tool)).
			fix("supply that tool under the name %s", webSearch)
	}
}

// A toolName is a tool as the file spells it.
type toolName struct {
	text string
	at   position
}

// guardedTools returns the tools that a node's safeguards name, by field.
func guardedTools(node *value) map[string][]toolName {
	names := map[string][]toolName{}
	for _, v := range node.get("runner", "exclude_tools").all() {
		names["exclude_tools"] = append(names["exclude_tools"], toolName{v.text, v.valueAt})
	}
	for _, v := range budgetsOf(node) {
		names["tool_call_budget"] = append(names["tool_call_budget"], toolName{v.key, v.keyAt})
	}
	return names
}
