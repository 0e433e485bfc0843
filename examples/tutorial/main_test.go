package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const asProgram = "TUTORIAL_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) == "" {
		os.Exit(m.Run())
	}
	main()
}

// program returns the command for a step, as a process of its own in dir.
func program(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), asProgram+"=1")
	return cmd
}

func page(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestEachStepPrintsWhatThePageShows(t *testing.T) {
	const prompt = "$ go run ./examples/tutorial "
	transcripts := regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page(t), -1)
	if len(transcripts) != 6 {
		t.Fatalf("the page has %d transcripts, want 6", len(transcripts))
	}
	dir := t.TempDir()
	for _, transcript := range transcripts {
		for _, entry := range strings.Split(transcript[1], prompt)[1:] {
			args, want, _ := strings.Cut(entry, "\n")
			out, err := program(t, dir, strings.Fields(args)...).CombinedOutput()
			got := string(out)
			if err != nil {
				got += err.Error() + "\n" // as go run reports it
			}
			if got != want {
				t.Errorf("%s%s printed\n%swant\n%s", prompt, args, got, want)
			}
		}
	}
}
