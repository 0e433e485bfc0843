package yamlgraph

import "testing"

func TestNamesThatOnlyWindowsRefuses(t *testing.T) {
	w, err := Load("flow.yaml", []byte(`{id: t, version: 1, category: t, description: t, finalize: {artifact: "why?.md"},
nodes: [{id: a, kind: llm, artifacts: {primary: notes/a.md}}], edges: [{from: a, to: finalize, when: true}]}`))
	if err != nil {
		t.Fatal(err)
	}
	for system, want := range map[string]int{"windows": 1, "linux": 0, "darwin": 0} {
		c := newCollector("flow.yaml")
		checkHostPaths(c, w, system)
		if len(c.report.Errors) != want {
			t.Errorf("on %s, want %d errors and got %v", system, want, c.report.Errors)
		}
	}
}
