package server_test

import (
	"bufio"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/server/internal/samples"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/internal/temporaltest"
	"github.com/superstep/superstep/internal/testenv"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/runner"
)

var database pgtest.Server

func TestMain(m *testing.M) {
	defer database.Close()
	m.Run()
}

// protocolDir returns a copy of testdata/protocol that has its Node packages: those in
// $SUPERSTEP_NODE_MODULES, where .ci/run puts them, or else those installed in place.
func protocolDir(t *testing.T) string {
	modules := os.Getenv("SUPERSTEP_NODE_MODULES")
	if modules == "" {
		modules = "testdata/protocol/node_modules"
	}
	modules, err := filepath.Abs(modules)
	expect.NoError(t, err)
	if _, err := os.Stat(filepath.Join(modules, "@langchain", "langgraph-sdk")); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(`run "npm install --ignore-scripts --no-package-lock" in testdata/protocol`)
	}
	dir := t.TempDir()
	scripts, err := filepath.Glob("testdata/protocol/*.mjs")
	expect.NoError(t, err)
	for _, script := range scripts {
		text, err := os.ReadFile(script)
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(script)), text, 0o600))
	}
	expect.NoError(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	return dir
}

// acceptance returns a func that runs all 40 scenarios against a server.
func acceptance(t *testing.T) func(base string) { return scenarios(t, "accept.mjs", 40) }

// scenarios returns a func that runs a script against a server, and wants count to pass.
func scenarios(t *testing.T, script string, count int) func(base string) {
	node, dir := testenv.Program(t, "node"), protocolDir(t)
	return func(base string) {
		cmd := exec.CommandContext(t.Context(), node, "--test", "--test-force-exit", "--test-reporter=tap", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "BASE_URL="+base, "SKIP=none")
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), fmt.Sprintf("# pass %d\n", count)) {
			t.Fatalf("%v\n%s", err, out)
		}
	}
}

func buildFixtures(t testing.TB) string {
	program := filepath.Join(t.TempDir(), "fixtures.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./internal/fixtures").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// startFixtures runs the program until the test ends.
func startFixtures(t testing.TB, program, store string) (client, *os.Process) {
	cmd := exec.Command(program, "-addr", "127.0.0.1:0", "-store", store)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may be dead already
		_ = cmd.Wait()
	})
	line := readUntil(t, bufio.NewReader(stdout), "listening on ")
	return client{tb: t, base: strings.TrimSpace(strings.TrimPrefix(line, "listening on "))}, cmd.Process
}

func TestAcceptanceOnSQLite(t *testing.T) {
	t.Parallel()
	accept := acceptance(t)
	site, _ := startFixtures(t, buildFixtures(t), filepath.Join(t.TempDir(), "threads.db"))
	accept(site.base)
}

func TestDistantClientHearsAllOfAQuickRun(t *testing.T) {
	t.Parallel()
	run := scenarios(t, "distant.mjs", 2)
	site, _ := startFixtures(t, buildFixtures(t), filepath.Join(t.TempDir(), "threads.db"))
	run(site.base)
}

func TestAcceptanceOnPostgreSQL(t *testing.T) {
	t.Parallel()
	accept := acceptance(t)
	site, _ := startFixtures(t, buildFixtures(t), database.DSN(t))
	accept(site.base)
}

func TestAcceptanceOnTemporal(t *testing.T) {
	t.Parallel()
	accept := acceptance(t)
	store, err := postgres.Open(t.Context(), database.DSN(t))
	expect.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	engine, err := temporal.New(temporaltest.New(t).Dial(t), "server", store)
	expect.NoError(t, err)
	graphs, err := samples.Graphs()
	expect.NoError(t, err)
	r, err := engine.Start(graphs, runner.WithLogger(quiet))
	expect.NoError(t, err)
	h, err := samples.Handler(r, memory.New())
	expect.NoError(t, err)
	site := httptest.NewServer(h)
	defer site.Close()
	defer stopAtOnce(r)
	accept(site.URL)
}

func TestTwoServersShareOnePostgreSQL(t *testing.T) {
	t.Parallel()
	dsn, program := database.DSN(t), buildFixtures(t)
	first, process := startFixtures(t, program, dsn)
	// These are at work in the first before there is a second to take them.
	cancelled := startSlow(first, "cancelled", `"input":{"ms":600000}`)
	first.wait(200, "asked", "approval", `"input":{"messages":"bob"}`)
	orphan := startSlow(first, "orphan", `"input":{"ms":4000}`)
	second, _ := startFixtures(t, program, dsn)

	second.want(204, "POST "+cancelled+"/cancel?wait=1", "")
	same(t, "the cancelled run", at(t, first.ok("GET "+cancelled, ""), "status"), "interrupted")

	same(t, "the chat", transcript(t, second.wait(200, "asked", "approval", approve)), "human:bob|ai:|tool:sent to bob|ai:Done.")

	talk := at(t, first.ok("POST /threads/talk/runs", runBody("chat", `"input":{"messages":"slowly a b c d"}`)), "run_id")
	tokens := second.watch("GET /threads/talk/runs/"+talk+"/stream?stream_mode=messages", "")
	readUntil(t, tokens, `"content":"You said: slowly a "`)
	readUntil(t, tokens, `"status":"success"`)

	stream := second.watch("GET "+orphan+"/stream?stream_mode=updates", "")
	same(t, "the run before the kill", at(t, second.ok("GET "+orphan, ""), "status"), "running")
	expect.NoError(t, process.Kill())
	readUntil(t, stream, `"status":"success"`)
	same(t, "the log", at(t, second.ok("GET "+orphan+"/join", ""), "log"), `["one","two","three"]`)
}
