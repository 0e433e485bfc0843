package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
)

const scriptedNotice = "No model was named, so a script stands in for one. It searches for the question's longest words " +
	"and quotes what it finds, and its costs are made up."

// scriptedPrice gives the cap on cost something to count.
var scriptedPrice = agent.Price{Input: 3_000_000, Output: 15_000_000}

// scripted plays both roles. It answers from the request alone, as a model does.
func scripted() agent.Model {
	return agenttest.New(func(req agent.Request) (agent.Reply, error) {
		if req.System == supervisorRole {
			return supervise(req.Messages), nil
		}
		return research(req.Messages), nil
	})
}

func supervise(messages []agent.Message) agent.Reply {
	question := messages[0].Text
	topics := longestWords(question, 3)
	switch len(messages) {
	case 1:
		var calls []agent.ToolCall
		for _, word := range topics {
			calls = append(calls, call("research", topic{word}))
		}
		return agenttest.Calls(calls...)
	case 3:
		markdown := fmt.Sprintf("# %s\n\n%s\n", question, scriptedNotice)
		for i, result := range messages[2].Results {
			markdown += fmt.Sprintf("\n## %s\n\n%s\n", topics[i], result.Text)
		}
		return agenttest.Calls(call("report.save", report{markdown}))
	}
	return agenttest.Text("The report was not saved.")
}

func research(messages []agent.Message) agent.Reply {
	if len(messages) == 1 {
		return agenttest.Calls(call("files.search", search{[]string{messages[0].Text}}))
	}
	hits := strings.Split(messages[2].Results[0].Text, "\n")
	return agenttest.Text("- " + strings.Join(hits[:min(len(hits), 3)], "\n- "))
}

func call[Args any](tool string, args Args) agent.ToolCall {
	text, _ := json.Marshal(args) // the arguments are plain structs
	return agenttest.Call(tool, string(text))
}

func longestWords(text string, n int) []string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	slices.SortFunc(words, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	words = slices.Compact(words)
	return words[:min(len(words), n)]
}
