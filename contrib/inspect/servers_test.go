package inspect_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/runner"
)

// These tell TestServerProcess its store, and its role, which is also its user's name. A
// "viewer" runs nothing, and the calls of a "stuck" server never end. The model of a
// "speaker" says each line of the process's input.
const (
	storeVariable = "SUPERSTEP_TEST_STORE"
	roleVariable  = "SUPERSTEP_TEST_ROLE"
)

func openStore(t *testing.T, where string) checkpoint.Store {
	if strings.HasSuffix(where, ".db") {
		return openSQLite(t, where)
	}
	store, err := postgres.Open(t.Context(), where)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, store.Close()) })
	return store
}

// A leaseNoter keeps the last lease that its process took.
type leaseNoter struct {
	checkpoint.Store
	last atomic.Pointer[checkpoint.Lease]
}

func (s *leaseNoter) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	previous, err := s.Store.Acquire(ctx, lease, create)
	if err == nil {
		s.last.Store(&lease)
	}
	return previous, err
}

func TestServerProcess(t *testing.T) {
	role := os.Getenv(roleVariable)
	if role == "" {
		t.Skip("it is the child process of a browser test")
	}
	store := &leaseNoter{Store: openStore(t, os.Getenv(storeVariable))}
	s, tokens := &searcher{queries: []string{`{"q":1}`, `{"q":2}`}}, make(chan string)
	g := searching(t, store, s)
	var options []runner.Option
	switch role {
	case "viewer":
		options = append(options, runner.WithoutWorkers())
	case "stuck":
		s.during = func(ctx context.Context) { <-ctx.Done() }
	case "speaker":
		g = dictated(t, store, tokens)
	}
	h, err := inspect.ForRunner(startRunner(t, store, []*graph.Graph{g}, options...),
		func(*http.Request) (inspect.User, error) { return inspect.User{Name: role}, nil })
	expect.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/", h)
	mux.HandleFunc("/lease", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(store.last.Load()) })
	fmt.Println(httptest.NewServer(mux).URL + "/")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); { // It is killed, or ends with its parent.
		tokens <- lines.Text()
	}
}

// A serverProcess runs TestServerProcess.
type serverProcess struct {
	address string
	input   io.Writer
	kill    func()
}

func startServer(t *testing.T, store, role string) serverProcess {
	self, err := os.Executable()
	expect.NoError(t, err)
	cmd := exec.Command(self, "-test.run=^TestServerProcess$")
	cmd.Env = append(os.Environ(), storeVariable+"="+store, roleVariable+"="+role)
	cmd.Stderr = t.Output()
	input, err := cmd.StdinPipe()
	expect.NoError(t, err)
	output, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	kill := sync.OnceFunc(func() {
		expect.NoError(t, cmd.Process.Kill())
		_ = cmd.Wait() // It reports the kill.
	})
	t.Cleanup(kill)
	lines := bufio.NewReader(output)
	address, err := lines.ReadString('\n')
	if err != nil || !strings.HasPrefix(address, "http://127.0.0.1:") {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("the server did not start: %v\n%s%s", err, address, rest)
	}
	return serverProcess{strings.TrimSpace(address), input, kill}
}

// crash kills the server, and then ends its lease as time would have.
func (s serverProcess) crash(t *testing.T, store checkpoint.Store) {
	var lease checkpoint.Lease
	_, _, body := fetch(t, s.address+"lease")
	expect.NoError(t, json.Unmarshal([]byte(body), &lease))
	s.kill()
	expect.NoError(t, store.Commit(t.Context(), lease, checkpoint.Batch{Release: true}))
}

func TestBrowserShowsTokensFromAnotherProcess(t *testing.T) {
	t.Parallel()
	findChromium(t)
	where := pgtest.New(t).DSN(t)
	store := openStore(t, where)
	speaker := startServer(t, where, "speaker")
	h, err := inspect.ForRunner(startRunner(t, store, []*graph.Graph{dictated(t, store, nil)}, runner.WithoutWorkers()), asReviewer, inspect.WithLogger(quiet))
	expect.NoError(t, err)
	address := serve(t, h)
	t.Cleanup(h.Close)
	browse(t, address).followsDictation(func(token string) {
		_, err := fmt.Fprintln(speaker.input, token)
		expect.NoError(t, err)
	})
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
			viewer, stuck := startServer(t, where, "viewer"), startServer(t, where, "stuck")
			b, other := browse(t, viewer.address), browse(t, stuck.address)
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

			stuck.crash(t, store)
			startServer(t, where, "worker")
			b.see(cardOf(asked[1]), "The call ran.")
			b.see(open, "may have taken effect")
			b.click(open + " [data-act=accept]")
			b.see(".thread > header", "done")
			b.count(".outcome.done", 3)
		})
	}
}
