package main

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	// chat is the supervisor's conversation, and in each researcher that one's own.
	chat = agent.Messages("chat")
	// findings is a researcher's answer, once its citations have been checked.
	findings = state.Value[string]("findings")
	// sources gathers the citations that exist, from all the researchers.
	sources = state.Reduced("sources", reducer.Union[string]())
)

const (
	supervisorRole = "You lead research into a folder of files. Split the question into two to four topics, and call research " +
		"for all of them in one reply. Ask again if something is missing. Then call report.save with a short report in Markdown, " +
		"which keeps the citations and says nothing that the findings do not."
	researcherRole = "You research one topic in a folder of files. Search, and read what looks useful. Then answer in a few " +
		"sentences. Cite each claim as [path:line]. If the files do not say, answer that they do not."
)

// A team is what the graph is built from.
type team struct {
	model agent.Model
	price agent.Price
	files fs.FS
	save  func(markdown string) error
}

type topic struct {
	Topic string `json:"topic" minLength:"1" jsonschema:"what to find out, in full"`
}

type report struct {
	Markdown string `json:"markdown" minLength:"1"`
}

// build returns the supervisor's graph.
func (t team) build(options ...graph.Option) (*graph.Graph, error) {
	researcher, err := t.researcher()
	if err != nil {
		return nil, err
	}
	// Sources has a reducer, so the calls of one reply run in parallel.
	research := agent.NewGraphTool("research", "Have one topic researched in the files.", researcher,
		func(t topic) state.Update { return ask(t.Topic) }, findings.Get, sources)
	// A person approves each save. It writes the same file each time, so it may be repeated.
	save := agent.NewTool("report.save", "Save the final report.", func(_ context.Context, r report) (string, error) {
		return "saved", t.save(r.Markdown)
	})
	supervisor := t.member("supervisor", supervisorRole, research.Unattended(), save.Repeatable().Final())
	return graph.New(chat, sources).
		AddNode("supervisor", supervisor.Node(chat), supervisor.NodeOptions(chat)...).
		AddEdge(graph.Start, "supervisor").
		AddEdge("supervisor", graph.End).
		Compile(options...)
}

// researcher returns a graph that looks into a topic, and then checks its citations.
func (t team) researcher() (*graph.Graph, error) {
	reader := t.member("researcher", researcherRole, searchTool(t.files), readTool(t.files))
	return graph.New(chat, findings, sources).
		AddNode("read", reader.Node(chat), reader.NodeOptions(chat)...).
		AddNode("check", t.check).
		AddEdge(graph.Start, "read").
		AddEdge("read", "check").
		AddEdge("check", graph.End).
		Compile()
}

func (t team) member(name, role string, tools ...*agent.Tool) agent.Agent {
	return agent.Agent{Name: name, Model: t.model, Price: &t.price, System: role, Tools: tools, Window: agent.Window{Tokens: 40_000}}
}

// check keeps the citations that name a real line, and marks the others.
func (t team) check(_ context.Context, s state.Snapshot) (state.Update, error) {
	messages := chat.View(s)
	var found []string
	checked := citation.ReplaceAllStringFunc(messages[len(messages)-1].Text, func(cited string) string {
		place := strings.Trim(cited, "[]")
		if !exists(t.files, place) {
			return fmt.Sprintf("(unverified: there is no %s)", place)
		}
		found = append(found, place)
		return cited
	})
	return state.Update{findings.Write(checked), sources.Write(found)}, nil
}

func ask(text string) state.Update {
	return state.Update{chat.Write([]agent.Message{agent.UserMessage(text)})}
}
