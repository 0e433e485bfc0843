package pgtest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/superstep/superstep/internal/testenv"
)

// A home is the folder in which a server runs, and a shell that watches over it.
// The shell's input ends when this process does, however that comes about.
type home struct {
	dir      string
	account  account
	watcher  *exec.Cmd
	lifeline io.WriteCloser
}

// An account is the user that a server runs as.
type account struct {
	attr     *syscall.SysProcAttr
	uid, gid int // -1 for this process's own
}

// newHome starts script, which must stop the server and return once its input
// ends. The folder is then removed.
func newHome(tb testing.TB, script, program string) *home {
	tb.Helper()
	shell := find(tb, "sh")
	h := &home{account: unprivileged(tb)}
	var err error
	h.dir, err = os.MkdirTemp("", "pgtest") // another user cannot enter tb.TempDir
	check(tb, err)
	h.watcher = h.command(shell, "-c", script+`; rm -rf "$2"`, "pgtest", program, h.dir)
	if err = os.Chown(h.dir, h.account.uid, h.account.gid); err == nil {
		h.lifeline, err = h.watcher.StdinPipe()
	}
	if err == nil {
		err = h.watcher.Start()
	}
	if err != nil {
		_ = os.Remove(h.dir) // the first error is the one that matters
		tb.Fatalf("pgtest: cannot run a program in %s: %v", h.dir, err)
	}
	return h
}

func (h *home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = h.dir, h.account.attr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"} // and none of the PG variables
	return cmd
}

func (h *home) run(program string, args ...string) error {
	if out, err := h.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, args[0], err, out)
	}
	return nil
}

func (h *home) write(name, text string) error {
	return os.WriteFile(filepath.Join(h.dir, name), []byte(text), 0o644)
}

func (h *home) remove() {
	_ = h.lifeline.Close()
	_ = h.watcher.Wait()
	_ = os.RemoveAll(h.dir) // in case the server's user could not
}

// find looks for a program on the PATH, and then in the folders, newest first.
func find(tb testing.TB, name string, folders ...string) string {
	tb.Helper()
	candidates := []string{name}
	for _, folder := range folders {
		matches, _ := filepath.Glob(filepath.Join(folder, name))
		slices.Reverse(matches)
		candidates = append(candidates, matches...)
	}
	return testenv.Program(tb, candidates...)
}
