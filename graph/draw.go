package graph

import (
	"fmt"
	"strings"
	"unicode"
)

// Mermaid draws the graph as a Mermaid flowchart. Conditional edges are dotted, a
// strict join is a small circle, and a subgraph is a box around its nodes.
func (t Topology) Mermaid() string {
	d := &drawing{dialect: dialect{
		quote:    mermaidText,
		node:     "%s[%s]",
		terminal: "%s([%s])",
		join:     "%s((%s))",
		open:     "subgraph %s[%s]",
		close:    "end",
		edges: map[EdgeKind]string{
			PlainEdge: "%s --> %s", ConditionalEdge: "%s -.-> %s", JoinEdge: "%s ==> %s", ErrorEdge: "%s -. error .-> %s",
		},
	}}
	d.WriteString("flowchart TD\n")
	d.graph(&t, "n", 1)
	return d.String()
}

// DOT draws the graph for Graphviz, in the same way as [Topology.Mermaid].
func (t Topology) DOT() string {
	d := &drawing{dialect: dialect{
		quote:    dotText,
		node:     "%s [label=%s];",
		terminal: "%s [label=%s, shape=oval];",
		join:     "%s [label=%s, shape=circle];",
		open:     "subgraph cluster_%s { label=%s;",
		close:    "}",
		edges: map[EdgeKind]string{
			PlainEdge: "%s -> %s;", ConditionalEdge: "%s -> %s [style=dashed];", JoinEdge: "%s -> %s [style=bold];",
			ErrorEdge: `%s -> %s [style=dashed, label="error"];`,
		},
	}}
	d.WriteString("digraph {\n  node [shape=box, style=rounded];\n")
	d.graph(&t, "n", 1)
	d.WriteString("}\n")
	return d.String()
}

// A dialect has the formats of one drawing language.
type dialect struct {
	quote                             func(string) string
	node, terminal, join, open, close string
	edges                             map[EdgeKind]string
}

// A drawing uses IDs of its own making, so that a name is only ever a label.
type drawing struct {
	strings.Builder
	dialect
}

func (d *drawing) graph(t *Topology, prefix string, depth int) {
	line := func(format string, args ...any) {
		fmt.Fprintf(d, strings.Repeat("  ", depth)+format+"\n", args...)
	}
	// An edge enters a subgraph at its start, and leaves from its end.
	entry, exit := map[string]string{End: prefix + "_end"}, map[string]string{Start: prefix + "_start"}
	line(d.terminal, exit[Start], d.quote("start"))
	for i, n := range t.Nodes {
		id, label := fmt.Sprintf("%s_%d", prefix, i+1), n.Name
		if n.Deferred {
			label += " (deferred)"
		}
		if n.Subgraph == nil {
			entry[n.Name], exit[n.Name] = id, id
			line(d.node, id, d.quote(label))
			continue
		}
		entry[n.Name], exit[n.Name] = id+"_start", id+"_end"
		line(d.open, id, d.quote(label))
		d.graph(n.Subgraph, id, depth+1)
		line(d.close)
	}
	line(d.terminal, entry[End], d.quote("end"))
	joined := map[int]bool{}
	for _, e := range t.Edges {
		to := entry[e.To]
		if e.Kind == JoinEdge {
			join := fmt.Sprintf("%s_join%d", prefix, e.Join)
			if !joined[e.Join] {
				joined[e.Join] = true
				line(d.join, join, d.quote("all"))
				line(d.edges[JoinEdge], join, to)
			}
			to = join
		}
		line(d.edges[e.Kind], exit[e.From], to)
	}
}

// visible spells out the characters that a reader could not see, or that could
// act on a terminal. It cuts a very long name, which Graphviz would refuse.
func visible(name string) string {
	const longest = 1000
	var b strings.Builder
	for i, r := range name {
		if i >= longest {
			return b.String() + "…"
		}
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// mermaidText writes all ASCII punctuation as entities, since Mermaid gives a
// meaning to HTML, Markdown, directives and icon names even inside quotes.
func mermaidText(name string) string {
	var b strings.Builder
	for _, r := range visible(name) {
		plain := r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || r == ' '
		switch {
		case unicode.IsSpace(r) && strings.HasSuffix(b.String(), "direction"):
			plain = false // "direction TB" anywhere in a line makes it a statement
		case r == '_':
			plain = !strings.HasPrefix(name, "_") && !strings.Contains(name, " ") // inside a word it starts no emphasis
		}
		if plain {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return `"` + b.String() + `"`
}

func dotText(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`).Replace(visible(name)) + `"`
}
