package durability

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/superstep/superstep/graph"
)

const diskVariable = "SUPERSTEP_TEST_DISK"

// The disk is filled in a process of its own: a private mount goes when that
// process does, and a limit on file size would hit other tests.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	if dir := os.Getenv(diskVariable); dir != "" {
		runOnFullDisk(t, dir)
		return
	}
	self, err := os.Executable()
	must(t, err)
	run := func(attr *syscall.SysProcAttr, mode string) (*exec.Cmd, []byte, error) {
		cmd := exec.CommandContext(t.Context(), self, "-test.run=^TestFullDisk$", "-test.v", mode)
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), diskVariable+"="+t.TempDir()), attr
		out, err := cmd.CombinedOutput()
		return cmd, out, err
	}
	cmd, out, err := run(&syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}, "mount")
	if cmd.Process == nil { // it takes root
		_, out, err = run(nil, "limit")
	}
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}

// smallDisk returns funcs that take away the room in dir, and give it back.
func smallDisk(t *testing.T, dir string) (fill, free func()) {
	if os.Args[len(os.Args)-1] == "mount" && syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m") == nil {
		t.Log("on a tmpfs")
		ballast := filepath.Join(dir, "ballast")
		return func() { wantError(t, os.WriteFile(ballast, make([]byte, 16<<20), 0o600), syscall.ENOSPC) },
			func() { must(t, os.Remove(ballast)) }
	}
	t.Log("under a limit on file size")
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	return func() {
			log, err := os.Stat(filepath.Join(dir, "runs.db-wal"))
			must(t, err)
			must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(log.Size()) + 1000, Max: limit.Max}))
		},
		func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }
}

func runOnFullDisk(t *testing.T, dir string) {
	fill, free := smallDisk(t, dir)
	store, w := open(t, filepath.Join(dir, "runs.db")), newWitness(t)
	marks := map[string]func(){"#plan.0.0#": fill, "#ticket.0.0#": fill, "#stamp.0.0#": fill, "#close.1.0#": fill}
	stops, j := len(marks), disturbedJob(w, marks)
	for range stops {
		_, err := persist(t.Context(), j.thread(t, store, "t", j.watch(), graph.WithLease(shortLease)), 2)
		if err == nil || !strings.Contains(err.Error(), "free space") {
			t.Fatalf("on a full disk: %v", err)
		}
		w.inspect(dump(t, store, "t"))
		free()
	}
	got, err := persist(t.Context(), j.thread(t, store, "t"), 2)
	must(t, err)
	same(t, "the final state", cleanRun(t, 2), got)
}
