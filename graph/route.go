package graph

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// Start and End are the two ends of every graph. No node may take their names.
const (
	Start = "__start__"
	End   = "__end__"
)

// Exit is a target that ends the whole run, from any depth of subgraph. The tasks of
// its superstep finish first and their writes are merged, but those that wait for an
// answer are dropped. In a called graph it ends that call.
const Exit = "__exit__"

// InParent returns the name by which a subgraph's nodes can route to a node of the
// graph around it. The subgraph ends with that superstep, and the route adds to the
// edges of its own node. Declare it like any other target.
func InParent(node string) string { return topo.ParentPrefix + node }

func isOutward(name string) bool { return name == Exit || strings.HasPrefix(name, topo.ParentPrefix) }

// A Route schedules a node for the next superstep. A fan-out returns routes, and
// a node that has declared its [Targets] may put them in its update. They add
// to the node's edges, and never replace them.
type Route struct {
	notChannel //nolint:unused // its method makes a Route a state.Write
	to         string
	send       bool
	args       state.Update
}

type notChannel = channel.Other //nolint:unused // it hides the embedded field

// Goto triggers a node as an edge would. Goto(End) triggers nothing.
func Goto(node string) Route { return Route{to: node} }

// Send starts a task of its own for the node. That task sees the writes in place
// of the channels' values, and they are never written back. A Send to a subgraph
// starts a private instance, and may set the subgraph's own channels.
func Send(node string, writes ...state.Write) Route {
	return Route{to: node, send: true, args: slices.Clone(writes)}
}

// Node returns the route's target.
func (r Route) Node() string { return r.to }

// Equal reports whether both routes do the same. go-cmp uses it.
func (r Route) Equal(other Route) bool { return reflect.DeepEqual(r, other) }

// String shows the route as it was written.
func (r Route) String() string {
	if r.send {
		return fmt.Sprintf("Send(%q, %v)", r.to, r.args)
	}
	return fmt.Sprintf("Goto(%q)", r.to)
}

// MarshalJSON returns an object with "goto", or with "send" and "writes".
func (r Route) MarshalJSON() ([]byte, error) {
	if !r.send {
		return json.Marshal(map[string]string{"goto": r.to})
	}
	return json.Marshal(struct {
		Send   string       `json:"send"`
		Writes state.Update `json:"writes,omitempty"`
	}{r.to, r.args})
}
