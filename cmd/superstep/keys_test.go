package main

import (
	"strings"
	"testing"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

var firstKey, secondKey = strings.Repeat("0123456789abcdef", 4), strings.Repeat("fedcba9876543210", 4)

// withKeys returns a shell in the same folder, with these keys.
func (s *shell) withKeys(keys string) *shell {
	other := newShell(s.T, "SUPERSTEP_STORE_KEY="+keys)
	other.dir = s.dir
	return other
}

func TestAKeyKeepsARunOutOfTheFolder(t *testing.T) {
	keyless := newShell(t)
	sh := keyless.withKeys(firstKey)
	r := sh.report(3, "graph", "run", example(t, "web_research_blog"), "--task", "the secret task", "--model", "rehearsal")
	sh.run(0, "approve", "reject", "--run-id", r.RunID, "--item", "1", "--reason", "the secret reason")
	sh.run(0, "approve", "accept", "--run-id", r.RunID, "--item", "2", "--edit-params", `{"query": "the secret query"}`, "--execute")
	expect.Contains(t, sh.run(0, "runs", "show", r.RunID).stdout, "the secret task", "the secret query")
	expect.Equal(t, len(sh.events(r.RunID, yamlgraph.EventToolCall)), 1)
	sh.keeps(firstKey)

	expect.Contains(t, keyless.run(1, "runs", "list").stderr, "no key was given", "$SUPERSTEP_STORE_KEY")
	keyless.keeps("the secret")
	expect.Contains(t, sh.withKeys(secondKey).run(1, "runs", "show", r.RunID).stderr, "wrong key")
	expect.Contains(t, sh.withKeys("").run(2, "runs", "list").stderr, "the key is empty")
}

func TestRekey(t *testing.T) {
	sh := newShell(t)
	r := sh.report(3, "graph", "run", example(t, "web_research_blog"), "--task", "the secret task", "--model", "rehearsal")
	sh.run(2, "runs", "rekey")
	expect.Contains(t, sh.withKeys(firstKey).run(1, "runs", "list").stderr, "not encrypted", "rekey")

	sh.withKeys(firstKey+",plaintext").run(0, "runs", "rekey")
	expect.Equal(t, strings.Contains(sh.read(".superstep/runs.db"), "the secret task"), false)
	sh.withKeys(secondKey+", "+firstKey).run(0, "runs", "rekey")
	sh.withKeys(firstKey).run(1, "runs", "list")
	expect.Contains(t, sh.withKeys(secondKey).run(0, "runs", "show", r.RunID).stdout, "the secret task")
}
