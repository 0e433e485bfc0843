// Package testport finds loopback ports for servers that tests start as programs.
package testport

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Free returns a port that nothing listens on. It lies below the range that systems
// give to outgoing connections, one of which could otherwise take it before the
// server starts, or while it restarts.
func Free(tb testing.TB) int {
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
