// Package testenv finds what tests need from the machine: programs and ports.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of the first of names that can be run. If there is
// none the test is skipped, or fails if CI=true.
func Program(tb testing.TB, names ...string) string {
	tb.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	why := names[0] + " is not installed; install it, or put it on the PATH"
	if os.Getenv("CI") == "true" {
		tb.Fatal(why)
	}
	tb.Skip(why)
	return ""
}

// FreePort returns a port that nothing listens on. It lies below the range that systems
// give to outgoing connections, one of which could otherwise take it before the
// server starts, or while it restarts.
func FreePort(tb testing.TB) int {
	tb.Helper()
	var err error
	for range 100 {
		port := 10_000 + rand.IntN(22_000)
		var l net.Listener
		if l, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			_ = l.Close() // it had no connections
			return port
		}
	}
	tb.Fatalf("no free port: %v", err)
	return 0
}
