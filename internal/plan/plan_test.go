package plan_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/topo"
)

var rewrite = flag.Bool("rewrite", false, "replace the outputs in testdata with what the planner now says")

// TestTranscripts runs each script in testdata. A script is paragraphs, each of which is
// a comment, or a command, a line "----" and its output. The commands are:
//
//	graph          its further lines are "edges a b c" for a chain, "may a b c" for the
//	               targets of a's router, "join to a b", "deferred a" and "each a"
//	step TASK...   those tasks finish. "a>b" routes to b, "a>>b" sends to it, "a!" took
//	               its error route, and "+a" was started by a Send
//	unroute NODE   takes back what the last step's lone node triggered
//
// In both, ^ is Start and $ is End. Each script runs twice: straight through, and with the
// frontier rebuilt before each command from what a checkpoint would hold.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob(filepath.Join("testdata", "*.txt"))
	if err != nil || len(files) == 0 {
		t.Fatalf("there are no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.ReplaceAll(string(data), "\r\n", "\n")
			if *rewrite {
				want = play(t, want, false)
				if err := os.WriteFile(file, []byte(want), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			for _, restored := range []bool{false, true} {
				if diff := cmp.Diff(want, play(t, want, restored)); diff != "" {
					t.Errorf("restored=%v (-want +got):\n%s", restored, diff)
				}
			}
		})
	}
}

// play returns the script with the outputs that its commands give.
func play(t *testing.T, script string, restored bool) string {
	p := &player{t: t}
	paragraphs := strings.Split(strings.TrimSpace(script), "\n\n")
	for i, paragraph := range paragraphs {
		command, _, isCommand := strings.Cut(paragraph, "\n----")
		if !isCommand {
			continue
		}
		if restored && p.graph != nil {
			p.restore()
		}
		paragraphs[i] = command + "\n----\n" + p.do(command)
	}
	return strings.Join(paragraphs, "\n\n") + "\n"
}

type player struct {
	t        *testing.T
	graph    *topo.Graph
	frontier plan.Frontier
	ready    []plan.Ready
}

func (p *player) do(command string) string {
	words := strings.Fields(command)
	switch words[0] {
	case "graph":
		p.build(strings.Split(command, "\n")[1:])
		return "ok"
	case "step":
		var done []plan.Finished
		for _, task := range words[1:] {
			done = append(done, p.finished(task))
		}
		p.ready = slices.Clone(p.frontier.Advance(done))
	case "unroute":
		p.frontier.Unroute(p.node(words[1]), p.ready)
		p.ready = nil
	default:
		p.t.Fatalf("unknown command %q", command)
	}
	return p.show()
}

// node returns the index of a name, adding its node at the first mention.
func (p *player) node(name string) int32 {
	switch name {
	case "^":
		return topo.Start
	case "$":
		return topo.End
	}
	if index, ok := p.graph.Index(name); ok {
		return index
	}
	return p.graph.Add(topo.Node{Name: name})
}

func (p *player) build(lines []string) {
	g := topo.New(0)
	p.graph = g
	for _, line := range lines {
		words := strings.Fields(line)
		var nodes []int32
		for _, name := range words[1:] {
			nodes = append(nodes, p.node(name))
		}
		for i, node := range nodes[1:] {
			switch words[0] {
			case "edges":
				g.Link(nodes[i], node, true)
				if node != topo.End {
					g.AddEdge(nodes[i], node)
				}
			case "may":
				g.Link(nodes[0], node, false)
			case "join":
				g.Link(node, nodes[0], true)
			}
		}
		switch words[0] {
		case "join":
			g.AddJoin(nodes[1:], nodes[0])
		case "deferred":
			g.Nodes[nodes[0]].Deferred = true
		case "each":
			g.Nodes[nodes[0]].EachArrival = true
		}
	}
	g.Seal()
	p.frontier = plan.New(g)
}

func (p *player) finished(task string) plan.Finished {
	parts := strings.Split(strings.ReplaceAll(task, ">>", ">+"), ">")
	done := plan.Finished{Node: p.node(strings.Trim(parts[0], "+!")), Send: task[0] == '+', Caught: strings.HasSuffix(parts[0], "!")}
	for _, route := range parts[1:] {
		name, send := strings.CutPrefix(route, "+")
		done.Routes = append(done.Routes, plan.Route{To: p.node(name), Send: send})
	}
	return done
}

func (p *player) restore() {
	next := plan.New(p.graph)
	for _, held := range p.frontier.Held() {
		next.Hold(held)
	}
	for _, join := range p.frontier.Joins() {
		if !next.Arrive(join.ID, join.Arrived) {
			p.t.Fatalf("join %d refuses its own arrivals", join.ID)
		}
	}
	p.frontier = next
}

func (p *player) show() string {
	text := "run:"
	for _, r := range p.ready {
		text += " " + p.graph.Name(r.Node)
	}
	if len(p.ready) == 0 {
		text += " none"
	}
	for _, held := range p.frontier.Held() {
		text += fmt.Sprintf("\nheld: %s, fired by %v", p.graph.Name(held.Node), p.graph.Names(held.Fired))
	}
	for _, j := range p.frontier.Joins() {
		text += fmt.Sprintf("\njoin: %s has %v, lacks %v", p.graph.Name(p.graph.Joins[j.ID].To), p.graph.Names(j.Arrived), p.graph.Names(j.Missing))
	}
	return strings.NewReplacer(topo.StartName, "^", topo.EndName, "$").Replace(text)
}
