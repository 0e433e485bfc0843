package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// An assistant is a graph as clients know it. It never changes.
type assistant struct {
	name, id        string // as clients know it
	graph           *graph.Graph
	topology        graph.Topology
	inputs, outputs channelTypes
	toolErrorText   func(cause string) string
}

type channelTypes map[string]reflect.Type

func typesOf(channels []state.AnyChannel) channelTypes {
	types := channelTypes{}
	for _, c := range channels {
		types[c.Name()] = state.TypeOf(c)
	}
	return types
}

func (t channelTypes) isConversation(name string) bool {
	return t[name] == reflect.TypeFor[[]agent.Message]()
}

func newAssistant(name string, g *graph.Graph) (*assistant, error) {
	if g.Inputs() == nil || g.Outputs() == nil {
		return nil, errors.New("declare what clients may write and see with Builder.Inputs and Builder.Outputs, or leave it out with server.WithGraphs")
	}
	a := &assistant{name: name, id: wire.AssistantID(name), graph: g, topology: g.Topology(), inputs: typesOf(g.Inputs()), outputs: typesOf(g.Outputs())}
	for input, t := range a.inputs {
		if !a.inputs.isConversation(input) && holdsMessage(t, map[reflect.Type]bool{}) {
			return nil, fmt.Errorf("a client could forge a message in the input %q; take messages through a channel from agent.Messages", input)
		}
	}
	return a, nil
}

func holdsMessage(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsMessage(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsMessage(field.Type, seen) {
				return true
			}
		}
	}
	return t == reflect.TypeFor[agent.Message]()
}

// findAssistant takes a UUID or a name, and returns nil if none is served.
func (h *Handler) findAssistant(id string) *assistant {
	for _, a := range h.assistants {
		if a.id == id || a.name == id {
			return a
		}
	}
	return nil
}

// assistantOf returns nil if the runner's graph of that name is not served.
func (h *Handler) assistantOf(graphName string) *assistant {
	for _, a := range h.assistants {
		if a.graph.Name() == graphName {
			return a
		}
	}
	return nil
}

func (h *Handler) needAssistant(id string) (*assistant, error) {
	if id == "" {
		return nil, invalid("assistant_id is needed")
	}
	a := h.findAssistant(id)
	if a == nil {
		return nil, notFound("assistant", id)
	}
	return a, nil
}

type shownAssistant struct {
	ID       string    `json:"assistant_id"`
	Graph    string    `json:"graph_id"`
	Name     string    `json:"name"`
	Config   struct{}  `json:"config"`
	Context  struct{}  `json:"context"`
	Metadata metadata  `json:"metadata"`
	Version  int       `json:"version"`
	Created  time.Time `json:"created_at"`
	Updated  time.Time `json:"updated_at"`
}

// show gives fixed times: an assistant is code, and is the same on every server.
func (a *assistant) show() shownAssistant {
	epoch := time.Unix(0, 0).UTC()
	return shownAssistant{ID: a.id, Graph: a.name, Name: a.name, Metadata: metadata{"created_by": quote("system")}, Version: 1, Created: epoch, Updated: epoch}
}

func matchAssistants(c *call) ([]shownAssistant, page, error) {
	var query struct {
		Graph    string   `json:"graph_id"`
		Name     string   `json:"name"`
		Metadata metadata `json:"metadata"`
		page
	}
	if err := c.decode(&query); err != nil {
		return nil, page{}, err
	}
	if err := query.check(); err != nil {
		return nil, page{}, err
	}
	var found []shownAssistant
	for _, a := range c.assistants {
		shown := a.show()
		named := strings.Contains(strings.ToLower(a.name), strings.ToLower(query.Name))
		matches := named && (query.Graph == "" || query.Graph == a.name) && shown.Metadata.contains(query.Metadata)
		if matches && c.allow(Action{Graph: a.graph.Name()}) == nil {
			found = append(found, shown)
		}
	}
	return found, query.page, nil
}

func searchAssistants(c *call) error {
	found, page, err := matchAssistants(c)
	if err != nil {
		return err
	}
	return c.reply(cut(found, page))
}

func countAssistants(c *call) error {
	found, _, err := matchAssistants(c)
	if err != nil {
		return err
	}
	return c.reply(len(found))
}

func getAssistant(c *call) error {
	a, err := c.needAssistant(c.r.PathValue("assistant"))
	if err != nil {
		return err
	}
	return c.reply(a.show())
}

func getGraph(c *call) error {
	a, err := c.needAssistant(c.r.PathValue("assistant"))
	if err != nil {
		return err
	}
	type node struct {
		ID string `json:"id"`
	}
	type edge struct {
		Source      string `json:"source"`
		Target      string `json:"target"`
		Conditional bool   `json:"conditional"`
	}
	shown := struct {
		Nodes []node `json:"nodes"`
		Edges []edge `json:"edges"`
	}{Nodes: []node{{graph.Start}}}
	for _, n := range a.topology.Nodes {
		shown.Nodes = append(shown.Nodes, node{n.Name})
	}
	shown.Nodes = append(shown.Nodes, node{graph.End})
	for _, e := range a.topology.Edges {
		shown.Edges = append(shown.Edges, edge{e.From, e.To, e.Kind == graph.ConditionalEdge || e.Kind == graph.ErrorEdge})
	}
	return c.reply(shown)
}

func getSchemas(c *call) error {
	a, err := c.needAssistant(c.r.PathValue("assistant"))
	if err != nil {
		return err
	}
	input, inputErr := withWireMessages(a.graph.InputSchema(), a.inputs)
	output, outputErr := withWireMessages(a.graph.OutputSchema(), a.outputs)
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	open := json.RawMessage(`{"type":"object","properties":{}}`)
	return c.reply(map[string]json.RawMessage{
		"graph_id": quote(a.name), "input_schema": input, "output_schema": output, "state_schema": output,
		"config_schema": open, "context_schema": open,
	})
}

const conversationSchema = `{"type":"array","items":{"type":"object","required":["type","content"],"properties":{` +
	`"type":{"enum":["human","ai","tool","system"]},"id":{"type":"string"},"content":{"type":["string","array"]}}}}`

// withWireMessages has a schema describe conversations as clients see them.
func withWireMessages(schema json.RawMessage, channels channelTypes) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(schema, &members); err != nil {
		return nil, err
	}
	properties := map[string]json.RawMessage{}
	if err := parse(members["properties"], &properties); err != nil {
		return nil, err
	}
	for name := range properties {
		if channels.isConversation(name) {
			properties[name] = json.RawMessage(conversationSchema)
		}
	}
	var err error
	members["properties"], err = json.Marshal(properties)
	if err != nil {
		return nil, err
	}
	return json.Marshal(members)
}

// hasBreakpoints reports whether a graph, or any inside it, pauses for a person.
func hasBreakpoints(t *graph.Topology) bool {
	inside := slices.ContainsFunc(t.Nodes, func(n graph.TopologyNode) bool { return n.Subgraph != nil && hasBreakpoints(n.Subgraph) })
	return inside || len(t.PauseBefore)+len(t.PauseAfter) > 0
}
