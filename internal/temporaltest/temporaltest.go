// Package temporaltest runs a real Temporal development server on loopback, from
// the temporal program on the PATH. A test that lacks the program is skipped, or
// fails if CI=true.
//
// A package's tests share one Server, which TestMain closes, and keep apart by
// task queue. A test that stops the server takes a private one from [New].
package temporaltest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/superstep/superstep/internal/testenv"
)

// A Server keeps its data in a file, so that it outlasts a restart. The zero
// value is ready: it starts on first use. If the test process dies, it stops.
type Server struct {
	mu       sync.Mutex
	dir      string
	address  string
	watcher  *exec.Cmd
	lifeline io.Closer
}

// New returns a server that is closed when the test ends.
func New(tb testing.TB) *Server {
	s := new(Server)
	tb.Cleanup(s.Close)
	return s
}

// Address returns the host and port, once the server is ready for work.
func (s *Server) Address(tb testing.TB) string {
	tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watcher == nil {
		s.start(tb)
	}
	return s.address
}

// Dial returns a connection that is closed when the test ends.
func (s *Server) Dial(tb testing.TB) client.Client {
	tb.Helper()
	conn, err := client.DialContext(tb.Context(), Options(s.Address(tb)))
	check(tb, err)
	tb.Cleanup(conn.Close)
	return conn
}

// Options are those of a connection to address that logs nothing.
func Options(address string) client.Options {
	return client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
}

// Stop kills the server. The next call of Address starts it again, on the same
// port and with the same data.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}

// Close stops the server and removes its files.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	if s.dir != "" {
		_ = os.RemoveAll(s.dir)
	}
	s.dir, s.address = "", ""
}

func (s *Server) stop() {
	if s.watcher != nil {
		_ = s.lifeline.Close()
		_ = s.watcher.Wait() // it reports the kill
		s.watcher = nil
	}
}

// watch runs its arguments until its input ends, as it does when this process dies.
const watch = `"$@" >server.log 2>&1 & read _; kill -9 $!; wait`

var errPortTaken = errors.New("one of its ports was taken")

// start tries again if need be: the server picks several ports of its own, any of
// which may be taken before it listens there.
func (s *Server) start(tb testing.TB) {
	tb.Helper()
	for tries := 1; ; tries++ {
		err := s.launch(tb)
		if err == nil {
			return
		}
		if s.stop(); tries == 5 || !errors.Is(err, errPortTaken) {
			tb.Fatalf("temporaltest: the server did not start: %v\n%s", err, s.output())
		}
	}
}

func (s *Server) output() []byte {
	text, _ := os.ReadFile(filepath.Join(s.dir, "server.log")) // it may not exist yet
	return text
}

func (s *Server) launch(tb testing.TB) error {
	tb.Helper()
	shell, program := testenv.Program(tb, "sh"), testenv.Program(tb, "temporal")
	if s.dir == "" {
		dir, err := os.MkdirTemp("", "temporaltest")
		check(tb, err)
		s.dir, s.address = dir, fmt.Sprint("127.0.0.1:", testenv.FreePort(tb))
	}
	host, port, err := net.SplitHostPort(s.address)
	check(tb, err)
	cmd := exec.Command(shell, "-c", watch, "temporaltest", program, "server", "start-dev",
		"--headless", "--ip", host, "--port", port, "--disable-config-file", "--log-level", "error",
		"--db-filename", "temporal.db", "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF")
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	s.lifeline, err = cmd.StdinPipe()
	check(tb, err)
	check(tb, os.RemoveAll(filepath.Join(s.dir, "server.log")))
	check(tb, cmd.Start())
	s.watcher = cmd
	return s.ready()
}

// ready waits until the server can run workflows, which is later than it listens.
func (s *Server) ready() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := client.DialContext(ctx, Options(s.address))
		if err == nil {
			_, err = conn.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: "ready", WorkflowExecutionTimeout: time.Second}, "ready")
			conn.Close()
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		if bytes.Contains(s.output(), []byte("address already in use")) {
			return errPortTaken
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("temporaltest: %v", err)
	}
}
