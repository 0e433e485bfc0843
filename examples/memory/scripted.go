package main

import (
	"encoding/json"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/agent/memorytool"
)

// scripted returns a model that saves every statement, and answers a question with
// the first fact that it recalls.
func scripted() agent.Model {
	return agenttest.New(func(req agent.Request) (agent.Reply, error) {
		last := req.Messages[len(req.Messages)-1]
		switch {
		case len(last.Results) > 0:
			return agenttest.Text(report(last.Results[0].Text)), nil
		case strings.HasSuffix(last.Text, "?"):
			return call("memory_recall", "query", last.Text)
		}
		return call("memory_save", "text", last.Text)
	})
}

func call(tool, argument, value string) (agent.Reply, error) {
	arguments, err := json.Marshal(map[string]string{argument: value})
	return agenttest.Calls(agenttest.Call(tool, string(arguments))), err
}

// report puts a tool's result into words.
func report(result string) string {
	var facts []memorytool.Fact
	err := json.Unmarshal([]byte(result), &facts)
	switch {
	case err != nil: // it is not from a recall
		return result
	case len(facts) == 0:
		return "I know nothing about you yet."
	}
	return "You told me: " + facts[0].Text
}
