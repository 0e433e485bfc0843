// Package pgtest runs a real PostgreSQL on loopback, from the installed
// programs. A test that needs a missing program is skipped, or fails if CI=true.
//
// A package's tests share one server, and each gets a database of its own:
//
//	var server pgtest.Server
//
//	func TestMain(m *testing.M) {
//		defer server.Close()
//		m.Run()
//	}
//
//	func TestSomething(t *testing.T) {
//		store, err := postgres.Open(t.Context(), server.DSN(t))
//
// A test that stops the server takes a private one from [New].
package pgtest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/internal/testenv"
)

// A Server is a PostgreSQL with its default durability. The zero value is ready:
// it starts on first use, and keeps no goroutine. If the test process dies, the
// server stops and its files are removed.
type Server struct {
	// Pgvector, if set, asks for the PostgreSQL under $SUPERSTEP_PGVECTOR, which has
	// that extension beside it. .ci/run installs both there from conda-forge.
	Pgvector bool

	mu        sync.Mutex
	home      *home
	pgCtl     string
	port      int
	running   bool
	databases int
}

// New returns a server that is closed when the test ends.
func New(tb testing.TB) *Server {
	s := new(Server)
	tb.Cleanup(s.Close)
	return s
}

// DSN makes an empty database and returns its URL, which has a query, so more
// settings can follow an "&". The user is a superuser.
func (s *Server) DSN(tb testing.TB) string {
	tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.start(tb)
	conn, err := pgx.Connect(tb.Context(), dsn(s.port, "postgres"))
	check(tb, err)
	defer conn.Close(tb.Context())
	s.databases++
	name := "test" + strconv.Itoa(s.databases)
	_, err = conn.Exec(tb.Context(), "CREATE DATABASE "+name)
	check(tb, err)
	return dsn(s.port, name)
}

// Stop ends the server as a crash would: connections drop, and nothing is
// flushed.
func (s *Server) Stop(tb testing.TB) {
	tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop(tb)
}

// Restart stops the server if it is running, and returns once it has recovered
// and is listening on the same port.
func (s *Server) Restart(tb testing.TB) {
	tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop(tb)
	s.start(tb)
}

// Close stops the server and removes its files.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.home != nil {
		s.home.remove()
	}
	s.home, s.port, s.running = nil, 0, false
}

const (
	superuser = "superstep"
	password  = "loopback-only"
)

func dsn(port int, database string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s?sslmode=disable", superuser, password, port, database)
}

func (s *Server) findPgCtl(tb testing.TB) string {
	tb.Helper()
	if !s.Pgvector {
		return find(tb, "pg_ctl", "/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin")
	}
	prefix := cmp.Or(os.Getenv("SUPERSTEP_PGVECTOR"), fmt.Sprint("/var/tmp/superstep-pgvector-", os.Geteuid()))
	return testenv.Program(tb, filepath.Join(prefix, "bin", "pg_ctl"))
}

func (s *Server) create(tb testing.TB) {
	tb.Helper()
	s.pgCtl = s.findPgCtl(tb)
	h := newHome(tb, `read _; "$1" stop -D data -m immediate`, s.pgCtl)
	defer func() {
		if s.home == nil {
			h.remove()
		}
	}()
	check(tb, h.write("password", password))
	check(tb, h.run(s.pgCtl, "init", "-D", "data", "-o",
		"--no-sync --encoding=UTF8 --locale=C --auth=scram-sha-256 --pwfile=password --username="+superuser))
	s.home = h
}

func (s *Server) start(tb testing.TB) {
	tb.Helper()
	if s.running {
		return
	}
	if s.home == nil {
		s.create(tb)
	}
	var err error
	for range 3 { // another process may take a free port first
		port := s.port
		if port == 0 {
			port = testenv.FreePort(tb)
		}
		err = s.home.run(s.pgCtl, "start", "-w", "-D", "data", "-l", "server.log", "-o",
			fmt.Sprintf("-h 127.0.0.1 -p %d -k '' -c shared_buffers=32MB -c max_connections=200", port))
		if err == nil {
			s.port, s.running = port, true
			return
		}
	}
	log, _ := os.ReadFile(filepath.Join(s.home.dir, "server.log"))
	tb.Fatalf("pgtest: %v\n%s", err, log)
}

func (s *Server) stop(tb testing.TB) {
	tb.Helper()
	if s.running {
		check(tb, s.home.run(s.pgCtl, "stop", "-w", "-D", "data", "-m", "immediate"))
		s.running = false
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("pgtest: %v", err)
	}
}
