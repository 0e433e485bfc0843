package inspect_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/runner"
)

// These tell TestServerProcess its store, and its role, which is also its user's name:
// a "viewer" runs nothing, and the calls of a "stuck" server never end.
const (
	storeVariable = "SUPERSTEP_TEST_STORE"
	roleVariable  = "SUPERSTEP_TEST_ROLE"
)

func openStore(t *testing.T, where string) checkpoint.Store {
	if strings.HasSuffix(where, ".db") {
		return openSQLite(t, where)
	}
	store, err := postgres.Open(t.Context(), where)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func TestServerProcess(t *testing.T) {
	role := os.Getenv(roleVariable)
	if role == "" {
		t.Skip("it is the child process of a browser test")
	}
	store, s := openStore(t, os.Getenv(storeVariable)), &searcher{queries: []string{`{"q":1}`, `{"q":2}`}}
	var options []runner.Option
	switch role {
	case "viewer":
		options = append(options, runner.WithoutWorkers())
	case "stuck":
		s.during = func(ctx context.Context) { <-ctx.Done() }
	}
	h, err := inspect.ForRunner(startRunner(t, store, []*graph.Graph{searching(t, store, s)}, options...),
		func(*http.Request) (inspect.User, error) { return inspect.User{Name: role}, nil })
	check(t, err)
	fmt.Println(httptest.NewServer(h).URL + "/")
	_, _ = io.Copy(io.Discard, os.Stdin) // It is killed, or ends with its parent.
}

func startServer(t *testing.T, store, role string) (address string, kill func()) {
	self, err := os.Executable()
	check(t, err)
	cmd := exec.Command(self, "-test.run=^TestServerProcess$")
	cmd.Env = append(os.Environ(), storeVariable+"="+store, roleVariable+"="+role)
	_, err = cmd.StdinPipe()
	check(t, err)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		check(t, cmd.Process.Kill())
		_ = cmd.Wait() // It reports the kill.
	})
	t.Cleanup(kill)
	lines := bufio.NewReader(output)
	address, err = lines.ReadString('\n')
	if err != nil || !strings.HasPrefix(address, "http://127.0.0.1:") {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("the server did not start: %v\n%s%s", err, address, rest)
	}
	return strings.TrimSpace(address), kill
}

func TestBrowserDecidesAndWatchesAcrossProcesses(t *testing.T) {
	t.Parallel()
	for name, where := range map[string]func(*testing.T) string{
		"sqlite":   func(t *testing.T) string { return filepath.Join(t.TempDir(), "runs.db") },
		"postgres": func(t *testing.T) string { return pgtest.New(t).DSN(t) },
	} {
		t.Run(name, func(t *testing.T) {
			findChromium(t)
			where := where(t)
			store := openStore(t, where)
			viewer, _ := startServer(t, where, "viewer")
			stuck, kill := startServer(t, where, "stuck")
			b, other := browse(t, viewer), browse(t, stuck)
			b.open("")
			b.click("[data-act=start]")
			b.set("Thread", "t")
			b.click("dialog .primary")
			b.count(open, 2)
			asked := summary(t, store, "t").Interrupts

			b.click(on(asked[0], "accept"))
			b.marked("web", "running")
			b.see(cardOf(asked[0]), "The call has started")
			other.open("#inbox")
			other.click(on(asked[1], "accept"))
			b.see(cardOf(asked[1]), "by stuck")

			kill()
			startServer(t, where, "worker")
			b.see(cardOf(asked[1]), "The call ran.")
			b.see(open, "may have taken effect")
			b.click(open + " [data-act=accept]")
			b.see(".thread > header", "done")
			b.count(".outcome.done", 3)
		})
	}
}
