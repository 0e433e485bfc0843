//go:build linux || darwin

package sqlite

import (
	"bufio"
	"fmt"
	"io"
	"os"
	osexec "os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

const (
	pathVariable   = "SUPERSTEP_TEST_SQLITE_PATH"
	threadVariable = "SUPERSTEP_TEST_SQLITE_THREAD"
)

// child runs the calling test again in a new process. It says "ready" and then
// waits for its input to close, so that several can start at one moment.
func child(t *testing.T, path, thread string) (*osexec.Cmd, io.Closer, *bufio.Scanner) {
	cmd := osexec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), pathVariable+"="+path, threadVariable+"="+thread)
	start, err := cmd.StdinPipe()
	expect.NoError(t, err)
	out, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	lines := bufio.NewScanner(out)
	if lines.Scan(); lines.Text() != "ready" {
		t.Fatalf("the child says %q", lines.Text())
	}
	return cmd, start, lines
}

// inChild opens the store if this is a child process, and else returns nil.
func inChild(t *testing.T) (*Store, checkpoint.Lease) {
	if os.Getenv(pathVariable) == "" {
		return nil, checkpoint.Lease{}
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	expect.NoError(t, err)
	s := open(t, os.Getenv(pathVariable))
	return s, acquire(t, s, os.Getenv(threadVariable))
}

func wantIntact(t *testing.T, s *Store) {
	t.Helper()
	var verdict string
	expect.NoError(t, s.db.QueryRow(`PRAGMA integrity_check`).Scan(&verdict))
	if verdict != "ok" {
		t.Error(verdict)
	}
}

func TestProcessesStartTogetherAndAreKilled(t *testing.T) {
	if s, lease := inChild(t); s != nil {
		for n := 0; ; n++ {
			expect.NoError(t, s.Commit(t.Context(), lease, step(n, message)))
			fmt.Println(n + 1)
		}
	}
	path := tempPath(t)
	type result struct {
		thread       string
		acknowledged int
		last         string
	}
	const processes = 6
	results := make(chan result, processes)
	var starts []io.Closer
	for i := range processes {
		cmd, start, lines := child(t, path, strconv.Itoa(i))
		starts = append(starts, start)
		go func() {
			r := result{thread: strconv.Itoa(i)}
			for lines.Scan() {
				if r.last = lines.Text(); r.last == strconv.Itoa(r.acknowledged+1) {
					r.acknowledged++
				}
				if r.acknowledged == 100+37*i {
					_ = cmd.Process.Kill() // it may have failed already
				}
			}
			_ = cmd.Wait() // it was killed
			results <- r
		}()
	}
	for _, start := range starts {
		expect.NoError(t, start.Close())
	}
	var all []result
	for range processes {
		all = append(all, <-results)
	}
	s := open(t, path)
	wantIntact(t, s)
	for _, r := range all {
		if r.last != strconv.Itoa(r.acknowledged) {
			t.Errorf("process %s failed after %d commits: %s", r.thread, r.acknowledged, r.last)
		} else if n := count(t, s, r.thread); n != r.acknowledged && n != r.acknowledged+1 {
			t.Errorf("process %s was told of %d commits and %d are stored", r.thread, r.acknowledged, n)
		}
	}
}

// A limit on the size of files makes the operating system refuse writes partway,
// as a full disk does, and needs no privilege.
func TestFullDisk(t *testing.T) {
	const more = 10
	if s, lease := inChild(t); s != nil {
		var before syscall.Rlimit
		expect.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
		expect.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 300_000, Max: before.Max}))
		n := 0
		for n < 1000 && s.Commit(t.Context(), lease, step(n, message)) == nil {
			n++
		}
		for _, err := range asGroup(s, 4, func(i int) error { return s.Commit(t.Context(), lease, step(5000+i, make([]byte, 1<<16))) }) {
			if err == nil || !strings.Contains(err.Error(), "free space") {
				t.Fatalf("on a full disk: %v", err)
			}
		}
		if got := count(t, s, lease.Thread); got != n {
			t.Fatalf("%d commits were acknowledged and %d are stored", n, got)
		}
		expect.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
		for range more {
			expect.NoError(t, s.Commit(t.Context(), lease, step(n, message)))
			n++
		}
		fmt.Println(n)
		expect.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	path := tempPath(t)
	cmd, start, lines := child(t, path, "t")
	expect.NoError(t, start.Close())
	var output string
	for lines.Scan() {
		output += lines.Text()
	}
	_ = cmd.Wait() // it was killed
	s := open(t, path)
	wantIntact(t, s)
	if n := count(t, s, "t"); output != strconv.Itoa(n) || n <= more {
		t.Errorf("%d records are stored, and the child says: %s", n, output)
	}
}
