package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	sendArg     = state.Value[string]("{arg}")
	question    = hitl.NewQuestion[string, string]("ask")
	errScripted = errors.New("scripted failure")
	word        = regexp.MustCompile(`\{\w+\}`)
)

// A channel is a typed handle, with what the format does to one of any type.
type channel struct {
	handle   state.AnyChannel
	get      func(state.Snapshot) any
	constant func(json.RawMessage) state.Write
	text     func(key, text string) state.Write
}

func newChannel[T any](name, how string, reducers map[string]reducer.Reducer[T], of func(key, text string) T) channel {
	c := state.Value[T](name)
	if how != "none" {
		c = state.Reduced(name, reducers[how])
	}
	return channel{
		handle: c,
		get:    func(s state.Snapshot) any { return c.Get(s) },
		text:   func(key, text string) state.Write { return c.Write(of(key, text)) },
		constant: func(data json.RawMessage) state.Write {
			var v T
			if err := json.Unmarshal(data, &v); err != nil {
				panic(err)
			}
			return c.Write(v)
		},
	}
}

func declare(name, kind, how string) channel {
	switch kind {
	case "int":
		return newChannel(name, how, map[string]reducer.Reducer[int]{"sum": reducer.Sum[int](), "max": reducer.Max[int]()},
			func(_, text string) int { return len(text) })
	case "string":
		return newChannel(name, how, map[string]reducer.Reducer[string]{"concat": reducer.Concat()},
			func(_, text string) string { return text })
	case "list":
		return newChannel(name, how, map[string]reducer.Reducer[[]string]{"append": reducer.Append[string]()},
			func(_, text string) []string { return []string{text} })
	}
	return newChannel(name, how, map[string]reducer.Reducer[map[string]string]{"merge": reducer.Merge[string, string]()},
		func(key, text string) map[string]string { return map[string]string{key: text} })
}

// A scope is one graph's channels, by name.
type scope map[string]channel

func (sc scope) size(s state.Snapshot, name string) int {
	switch v := sc[name].get(s).(type) {
	case int:
		return v
	case string:
		return len(v)
	case []string:
		return len(v)
	default:
		return len(v.(map[string]string))
	}
}

func (sc scope) render(s state.Snapshot, template, ans string) string {
	return word.ReplaceAllStringFunc(template, func(w string) string {
		switch name := w[1 : len(w)-1]; name {
		case "ans":
			return ans
		case "arg":
			return sendArg.Get(s)
		default:
			if text, ok := sc[name].get(s).(string); ok {
				return text
			}
			return strconv.Itoa(sc.size(s, name))
		}
	})
}

func (sc scope) routes(s state.Snapshot, r *routeSpec, ans string) (routes []graph.Route) {
	branch := r.Branches[0]
	if r.Mod != nil {
		branch = r.Branches[sc.size(s, r.On)%*r.Mod]
	} else if r.Below != nil && sc.size(s, r.On) >= *r.Below {
		branch = r.Branches[1]
	}
	for _, to := range branch.To {
		routes = append(routes, graph.Goto(nodeName(to)))
	}
	for _, send := range branch.Send {
		args := []string{sc.render(s, send.Arg, ans)}
		if send.Each != "" {
			args = sc[send.Each].get(s).([]string)
		}
		for _, arg := range args {
			routes = append(routes, graph.Send(send.Node, sendArg.Write(arg)))
		}
	}
	return routes
}

func (r *routeSpec) targets() (names []string) {
	for _, branch := range r.Branches {
		for _, to := range branch.To {
			names = append(names, nodeName(to))
		}
		for _, send := range branch.Send {
			names = append(names, send.Node)
		}
	}
	return names
}

func nodeName(name string) string {
	switch name {
	case "START":
		return graph.Start
	case "END":
		return graph.End
	}
	return name
}

// A world is what outlasts a case's operations, apart from its store.
type world struct {
	eachArrival bool
	mu          sync.Mutex
	calls       map[*nodeSpec]int
}

func (w *world) body(sc scope, n *nodeSpec) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (update state.Update, _ error) {
		ans := ""
		for _, template := range n.Ask {
			answer, err := question.Ask(ctx, sc.render(s, template, ans))
			if err != nil {
				return nil, err
			}
			ans += answer
		}
		w.mu.Lock()
		w.calls[n]++
		failing := w.calls[n] <= n.Fail
		w.mu.Unlock()
		if failing {
			return nil, errScripted
		}
		for _, write := range n.Writes {
			switch to := sc[write.To]; {
			case write.Text != nil:
				update = append(update, to.text(sc.render(s, write.Key, ans), sc.render(s, *write.Text, ans)))
			case write.From != "":
				update = append(update, to.constant(fmt.Append(nil, sc.size(s, write.From)+write.Add)))
			default:
				update = append(update, to.constant(write.Value))
			}
		}
		if n.Goto != nil {
			for _, route := range sc.routes(s, n.Goto, ans) {
				update = append(update, route)
			}
		}
		return update, nil
	}
}

// build compiles spec. A subgraph shares the handles of the graphs around it.
func (w *world) build(spec *graphSpec, outer scope, options ...graph.Option) (*graph.Graph, error) {
	sc, handles := scope{}, []state.AnyChannel{sendArg}
	for name, c := range outer {
		sc[name] = c
	}
	for _, c := range spec.Channels {
		if _, shared := sc[c.Name]; !shared {
			sc[c.Name] = declare(c.Name, c.Type, c.Reducer)
		}
		handles = append(handles, sc[c.Name].handle)
	}
	b, leaves := graph.New(handles...), map[string]bool{}
	for _, e := range spec.Edges {
		b.AddEdge(nodeName(e[0]), nodeName(e[1]))
		leaves[e[0]] = true
	}
	for _, barrier := range spec.Barriers {
		b.AddJoin(barrier.From, nodeName(barrier.To))
		for _, from := range barrier.From {
			leaves[from] = true
		}
	}
	for _, r := range spec.Routers {
		b.AddFanOut(nodeName(r.From), func(s state.Snapshot) []graph.Route { return sc.routes(s, &r, "") }, r.targets()...)
		leaves[r.From] = true
	}
	var before, after []string
	for i := range spec.Nodes {
		n := &spec.Nodes[i]
		if err := w.addNode(b, sc, n); err != nil {
			return nil, err
		}
		if !leaves[n.Name] && n.Goto == nil {
			b.AddEdge(n.Name, graph.End) // which LangGraph takes as read
		}
		if n.PauseBefore {
			before = append(before, n.Name)
		}
		if n.PauseAfter {
			after = append(after, n.Name)
		}
	}
	return b.Compile(append(options, graph.WithPauseBefore(before...), graph.WithPauseAfter(after...))...)
}

func (w *world) addNode(b *graph.Builder, sc scope, n *nodeSpec) error {
	var options []graph.NodeOption
	if w.eachArrival {
		options = append(options, graph.EachArrival())
	}
	if n.Defer {
		options = append(options, graph.Deferred())
	}
	if n.Goto != nil {
		options = append(options, graph.Targets(n.Goto.targets()...))
	}
	if n.Graph == nil {
		b.AddNode(n.Name, w.body(sc, n), options...)
		return nil
	}
	sub, err := w.build(n.Graph, sc)
	b.AddSubgraph(n.Name, sub, options...)
	return err
}
