package main

import (
	"encoding/json"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/agent/memorytool"
)

// scripted plays all three agents. As the supervisor it saves whatever starts with "I",
// and takes anything else for a wish to go home.
func scripted(req agent.Request) (agent.Reply, error) {
	last := req.Messages[len(req.Messages)-1]
	if len(last.Results) > 0 {
		return afterCall(req.Messages[len(req.Messages)-2].Calls[0].Name, last.Results[0].Text), nil
	}
	switch {
	case req.Tools[0].Name == "find_trains":
		return call("find_trains", "city", last.Text), nil
	case req.Tools[0].Name == "book_seat":
		return call("book_seat", "train", last.Text), nil
	case strings.HasPrefix(last.Text, "I "):
		return call("memory_save", "text", last.Text), nil
	}
	return call("memory_recall", "query", "live"), nil
}

func afterCall(tool, result string) agent.Reply {
	switch tool {
	case "memory_save":
		return agenttest.Text("Noted.")
	case "memory_recall":
		var facts []memorytool.Fact
		if json.Unmarshal([]byte(result), &facts) != nil || len(facts) == 0 {
			return agenttest.Text("Where do you live?")
		}
		return call("scout", "task", strings.TrimSuffix(strings.TrimPrefix(facts[0].Text, "I live in "), "."))
	case "scout":
		train, _, _ := strings.Cut(result, " ")
		return call("booker", "task", train)
	}
	return agenttest.Text(result)
}

func call(tool, argument, value string) agent.Reply {
	arguments, _ := json.Marshal(map[string]string{argument: value}) // Strings always marshal.
	return agenttest.Calls(agenttest.Call(tool, string(arguments)))
}
