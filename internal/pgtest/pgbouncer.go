package pgtest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/superstep/superstep/internal/testenv"
)

// With few server connections, taken in turn, a client that relies on session
// state fails at once.
const bouncerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = %s
default_pool_size = 3
server_round_robin = 1
server_login_retry = 1
max_client_conn = 200
logfile = server.log
`

// PgBouncer puts a pooler in transaction mode before the database at direct,
// which came from [Server.DSN], until the test ends. It returns the URL to use.
func PgBouncer(tb testing.TB, direct string) string {
	tb.Helper()
	return startPgBouncer(tb, direct, "transaction")
}

// SessionPgBouncer is like [PgBouncer], but in session mode, for three clients at most.
func SessionPgBouncer(tb testing.TB, direct string) string {
	tb.Helper()
	return startPgBouncer(tb, direct, "session")
}

func startPgBouncer(tb testing.TB, direct, mode string) string {
	tb.Helper()
	program := find(tb, "pgbouncer", "/usr/sbin")
	target, err := pgconn.ParseConfig(direct)
	check(tb, err)
	h := newHome(tb, `read _ && { "$1" -q pgbouncer.ini & read _; kill -KILL $!; wait; }`, program)
	tb.Cleanup(h.remove)
	port := testenv.FreePort(tb)
	check(tb, h.write("users", fmt.Sprintf("%q %q\n", superuser, password)))
	check(tb, h.write("pgbouncer.ini", fmt.Sprintf(bouncerConfig, target.Port, port, mode)))
	_, err = fmt.Fprintln(h.lifeline) // the files are ready
	check(tb, err)
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err == nil {
			check(tb, conn.Close())
			return dsn(port, target.Database)
		}
		if time.Since(start) > 30*time.Second {
			log, _ := os.ReadFile(filepath.Join(h.dir, "server.log"))
			tb.Fatalf("pgtest: PgBouncer did not start: %v\n%s", err, log)
		}
	}
}
