//go:build unix

package pgtest

import (
	"os"
	"os/user"
	"strconv"
	"syscall"
	"testing"
)

// unprivileged avoids root, which both servers refuse. A process group of their
// own keeps Ctrl-C from ending the watcher before it has cleaned up.
func unprivileged(tb testing.TB) account {
	tb.Helper()
	a := account{attr: &syscall.SysProcAttr{Setpgid: true}, uid: -1, gid: -1}
	if os.Geteuid() != 0 {
		return a
	}
	nobody, err := user.Lookup("nobody")
	check(tb, err)
	a.uid, err = strconv.Atoi(nobody.Uid)
	check(tb, err)
	a.gid, err = strconv.Atoi(nobody.Gid)
	check(tb, err)
	a.attr.Credential = &syscall.Credential{Uid: uint32(a.uid), Gid: uint32(a.gid)}
	return a
}
