package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/cmd/superstep/internal/cli"
)

// The times are those of whole processes, so compare each with that of help.
func BenchmarkCommands(b *testing.B) {
	home := b.TempDir()
	for _, file := range []string{"competitor_positioning", "human_gate"} {
		put(b, filepath.Join(home, "patterns", file+".yaml"), readFile(b, example(b, file)))
	}
	b.Run("help", func(b *testing.B) { measure(b, home, 0, "--help") })
	b.Run("list", func(b *testing.B) { measure(b, home, 0, "graph", "list") })
	for _, name := range []string{"validate", "compile", "show", "draw"} {
		b.Run(name, func(b *testing.B) { measure(b, home, 0, "graph", name, example(b, "competitor_positioning")) })
	}
}

// Each command runs on a fresh copy of a store that holds some completed runs, and
// one that is paused with some open items. Filling the stores takes a while.
func BenchmarkStoredRuns(b *testing.B) {
	b.Setenv("SUPERSTEP_POSTGRES", "") // never prune a real database
	for _, size := range []struct{ runs, items int }{{1, 1}, {1000, 1}, {1, 1000}} {
		b.Run(fmt.Sprintf("runs=%d/items=%d", size.runs, size.items), func(b *testing.B) {
			home, accepted, files := b.TempDir(), b.TempDir(), b.TempDir()
			plain, asking := filepath.Join(files, "plain.yaml"), filepath.Join(files, "asking.yaml")
			put(b, plain, oneNode(""))
			put(b, asking, oneNode(fmt.Sprintf("runner: {mode: plan, min_proposals: %d}", size.items)))
			start := func(file string) []string {
				return []string{"graph", "run", file, "--task", "t", "--model", "rehearsal", "--format", "json"}
			}
			for range size.runs {
				prepare(b, home, 0, start(plain)...)
			}
			id := decode[report](b, prepare(b, home, 3, start(asking)...)).RunID
			copyStore(b, home, accepted)
			prepare(b, accepted, 0, "approve", "accept-all", "--run-id", id)

			b.Run("help", func(b *testing.B) { measure(b, home, 0, "--help") })
			b.Run("run", func(b *testing.B) { measure(b, home, 3, start(asking)...) })
			b.Run("resume", func(b *testing.B) { measure(b, accepted, 0, "graph", "resume", id, "--execute") })
			for _, c := range [][2]string{
				{"approve-list", "approve list --run-id RUN"},
				{"accept", "approve accept --run-id RUN --item 1"},
				{"reject", "approve reject --run-id RUN --item 1"},
				{"accept-all", "approve accept-all --run-id RUN"},
				{"reject-all", "approve reject-all --run-id RUN"},
				{"runs-list", "runs list"},
				{"runs-list-paused", "runs list --status paused"},
				{"runs-list-all", "runs list --limit 0"},
				{"runs-show", "runs show RUN"},
				{"prune-one", "runs prune RUN"},
				{"prune-none", "runs prune --older-than 30d"},
				{"prune-all", "runs prune --older-than 0"},
			} {
				b.Run(c[0], func(b *testing.B) { measure(b, home, 0, strings.Fields(strings.ReplaceAll(c[1], "RUN", id))...) })
			}
		})
	}
}

// prepare runs a command in this process, which is quicker.
func prepare(b *testing.B, home string, status int, args ...string) string {
	var out strings.Builder
	if got := cli.Main(append(args, "--dir", home), &out, io.Discard); got != status {
		b.Fatalf("%q: status %d", args, got)
	}
	return out.String()
}

func measure(b *testing.B, home string, status int, args ...string) {
	for b.Loop() {
		b.StopTimer()
		dir := home
		if _, err := os.Stat(filepath.Join(home, "runs.db")); err == nil {
			dir = b.TempDir()
			copyStore(b, home, dir)
		}
		cmd := exec.Command(os.Getenv(binaryEnv), append(args, "--dir", dir)...)
		b.StartTimer()
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
			b.Fatalf("%q: %v", args, err)
		}
	}
}

func copyStore(b *testing.B, from, to string) {
	put(b, filepath.Join(to, "runs.db"), readFile(b, filepath.Join(from, "runs.db")))
}

// put syncs the file, or the command's first commit would pay for that.
func put(b *testing.B, path, text string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		b.Fatal(err)
	}
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		b.Fatal(err)
	}
}
