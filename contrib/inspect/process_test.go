package inspect_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/superstep/superstep/internal/expect"
)

// runnerVariable holds the path of the store in which TestRunnerProcess runs a thread.
const runnerVariable = "SUPERSTEP_TEST_RUNNER"

func threeQueries() *searcher {
	return &searcher{queries: []string{`{"q":"one"}`, `{"q":"two"}`, `{"q":"three"}`}}
}

// runElsewhere takes thread "r/1" of the research graph to its pause, in a process
// that shares only the database file. It holds at node "read" until released.
func runElsewhere(t *testing.T, path string) (release func()) {
	self, err := os.Executable()
	expect.NoError(t, err)
	var output bytes.Buffer
	cmd := exec.Command(self, "-test.run=^TestRunnerProcess$")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), runnerVariable+"="+path), &output, &output
	input, err := cmd.StdinPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	release = func() { _ = input.Close() } // it may be closed already
	t.Cleanup(func() {
		if release(); cmd.Wait() != nil {
			t.Errorf("the runner failed:\n%s", &output)
		}
	})
	return release
}

func TestRunnerProcess(t *testing.T) {
	path := os.Getenv(runnerVariable)
	if path == "" {
		t.Skip("it is the child process of a browser test")
	}
	release := make(chan struct{})
	go func() {
		defer close(release)
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	g := research(t, openSQLite(t, path), threeQueries()).With(holdAt("read", release))
	equal(t, "questions", len(pause(t, g, "r/1", topic.Write("sodium"))), 3)
}
