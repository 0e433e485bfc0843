//go:build !unix

package pgtest

import "testing"

func unprivileged(tb testing.TB) account {
	tb.Helper()
	tb.Skip("pgtest: servers are started on Unix only")
	return account{}
}
