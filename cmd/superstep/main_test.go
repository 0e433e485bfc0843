package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/yamlgraph"
)

// binaryEnv carries the path of the built command from TestMain to the tests.
const binaryEnv = "SUPERSTEP_TEST_BINARY"

// With the argument "mcp", the test binary is an MCP server.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "mcp" {
		if os.Getenv("LEVEL") == "broken" {
			log.Fatal("the token ", os.Getenv("TOKEN"), " has expired")
		}
		if err := mcpServer().Run(context.Background(), &sdk.StdioTransport{}); err != nil {
			log.Print(err)
		}
		return
	}
	dir, err := os.MkdirTemp("", "superstep")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "superstep.exe")
	output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".").CombinedOutput()
	if err = errors.Join(err, os.Setenv(binaryEnv, binary)); err != nil {
		log.Panicf("%v\n%s", err, output)
	}
	m.Run()
}

// A shell runs the command, a process each time, in a folder of its own and with
// no environment but env.
type shell struct {
	*testing.T
	dir     string
	env     []string
	printed strings.Builder // all output so far
}

func newShell(t *testing.T, env ...string) *shell {
	return &shell{T: t, dir: t.TempDir(), env: append(env, "SYSTEMROOT="+os.Getenv("SYSTEMROOT"))}
}

func (s *shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), os.Getenv(binaryEnv), args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

type output struct{ stdout, stderr string }

// run runs the command, which must exit with that status.
func (s *shell) run(status int, args ...string) output {
	s.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	s.printed.WriteString(stdout.String() + stderr.String())
	if cmd.ProcessState.ExitCode() != status {
		s.Fatalf("superstep %q: want status %d, got %v\n%s\n%s", args, status, err, &stderr, &stdout)
	}
	return output{stdout.String(), stderr.String()}
}

// A report is the JSON that commands give about a run.
type report struct {
	RunID                  string `json:"run_id"`
	Status, Project, Model string
	Result, Error          string
	LimitReached           bool `json:"limit_reached"`
	FailedCalls            int  `json:"failed_calls"`
	Items                  []struct {
		Item       int
		Tool       string
		Doubt      string
		BudgetLeft map[string]int `json:"budget_left"`
	}
	Used         map[string]int
	State        map[string]any
	NextCommands []string `json:"next_commands"`
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func (s *shell) report(status int, args ...string) report {
	s.Helper()
	return decode[report](s, s.run(status, append(args, "--format", "json")...).stdout)
}

func (s *shell) runs(args ...string) []report {
	s.Helper()
	return decode[[]report](s, s.run(0, append(append([]string{"runs"}, args...), "--format", "json")...).stdout)
}

func (s *shell) write(name, text string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		s.Fatal(err)
	}
}

func (s *shell) read(name string) string { return readFile(s, filepath.Join(s.dir, name)) }

func (s *shell) events(run string, name yamlgraph.EventName) (found []yamlgraph.Event) {
	s.Helper()
	for line := range strings.Lines(s.read(".superstep/runs/" + run + "/pattern_events.jsonl")) {
		if e := decode[yamlgraph.Event](s, line); e.Name == name {
			found = append(found, e)
		}
	}
	return found
}

// completions counts how often each node has finished.
func (s *shell) completions(run string) map[string]int {
	counts := map[string]int{}
	for _, e := range s.events(run, yamlgraph.EventNodeComplete) {
		counts[e.Node]++
	}
	return counts
}

// keeps fails if a secret was printed, or is in any file of the folder.
func (s *shell) keeps(secrets ...string) {
	s.Helper()
	all := s.printed.String()
	err := filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all += readFile(s, path)
		}
		return err
	})
	for _, secret := range secrets {
		if err != nil || strings.Contains(all, secret) {
			s.Errorf("%q was printed or stored (%v)", secret, err)
		}
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func absolute(t testing.TB, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func example(t testing.TB, name string) string {
	return absolute(t, "../../examples/workflows/"+name+".yaml")
}

// shared returns a path among the format's own files, which are read where they are.
func shared(t testing.TB, name string) string {
	dir := os.Getenv("SUPERSTEP_SHARED")
	if dir == "" {
		t.Skip("SUPERSTEP_SHARED does not name a folder with EulerAgent's files in yaml/outside")
	}
	return absolute(t, filepath.Join(dir, "yaml", name))
}

// oneNode is a workflow whose node, called only, has these fields.
func oneNode(fields string) string {
	return fmt.Sprintf(`id: t.one
version: 1
category: t
description: One node.
nodes:
  - {id: only, kind: llm, artifacts: {primary: out.md}, %s}
edges:
  - {from: only, to: finalize, when: approvals_resolved}
finalize: {artifact: out.md}
`, fields)
}
