package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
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

func TestTheServedDeskWaitsForTheManager(t *testing.T) {
	cmd := program(t, t.TempDir(), "serve")
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it.
	var printed []string
	for lines := bufio.NewScanner(stdout); len(printed) < 4 && lines.Scan(); {
		printed = append(printed, lines.Text())
	}
	curl := regexp.MustCompile(`X-Api-Key: (\w+)' (\S+) -d '(.*)'`).FindStringSubmatch(strings.Join(printed, "\n"))
	if curl == nil {
		t.Fatalf("it printed %q", printed)
	}
	key, address, body := curl[1], curl[2], curl[3]
	call(t, "POST", address, "guess", body, http.StatusUnauthorized)
	if got := call(t, "POST", address, key, body, http.StatusOK); !strings.Contains(got, "__interrupt__") {
		t.Fatalf("the run did not pause: %s", got)
	}
	ownApproval := `{"assistant_id": "desk", "command": {"resume": {"decisions": [{"type": "approve"}]}}}`
	call(t, "POST", address, key, ownApproval, http.StatusForbidden)

	inspector := printed[3] + "api/%s?thread=ticket-7"
	summary := func() (s graph.Summary) {
		if err := json.Unmarshal([]byte(call(t, "GET", fmt.Sprintf(inspector, "thread"), "", "", http.StatusOK)), &s); err != nil {
			t.Fatal(err)
		}
		return s
	}
	approval := fmt.Sprintf(`{"answers": [{"id": %q, "value": {"action": "accept"}}]}`, summary().Interrupts[0].ID)
	call(t, "POST", fmt.Sprintf(inspector, "answer"), "", approval, http.StatusOK)
	for deadline := time.Now().Add(time.Minute); summary().Status != checkpoint.Done && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	state := call(t, "GET", strings.Replace(address, "runs/wait", "state", 1), key, "", http.StatusOK)
	if !strings.Contains(state, "The refund: order 42 is paid back") {
		t.Errorf("the customer sees %s", state)
	}
}

func call(t *testing.T, method, address, key, body string, want int) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("X-Api-Key", key)
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != want {
		t.Fatalf("%s %s: got %d %s (%v), want %d", address, body, res.StatusCode, text, err, want)
	}
	return string(text)
}
