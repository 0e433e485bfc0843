package graph_test

import (
	"regexp"
	"testing"

	"github.com/superstep/superstep/graph"
)

func TestMermaidNameIsNeverADirection(t *testing.T) {
	statement := regexp.MustCompile(`direction[\s\pZ]+(TB|BT|RL|LR|TD)`) // as Mermaid's lexer has it
	for _, name := range []string{"direction TB", "redirection  LR now", "direction\u00a0TD"} {
		drawn := graph.Topology{Nodes: []graph.TopologyNode{{Name: name}}}.Mermaid()
		if statement.MatchString(drawn) {
			t.Errorf("%q is drawn as a statement:\n%s", name, drawn)
		}
	}
}
