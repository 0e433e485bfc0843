//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/superstep/superstep/internal/expect"
)

// fetch returns the body of a response, which must have that status. The key may be empty.
func fetch(t *testing.T, status int, method, address, key, body string) string {
	t.Helper()
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	expect.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("X-Api-Key", key)
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	expect.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s: %s %s %v", address, response.Status, text, err)
	}
	return string(text)
}

func TestServeRunsWorkflowsAsChats(t *testing.T) {
	sh := newShell(t)
	cmd := sh.command("serve", example(t, "human_gate"), example(t, "web_research_blog"), "--model", "rehearsal", "--addr", "127.0.0.1:0", "--format", "json")
	stdout, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	cmd.Stderr = t.Output()
	expect.NoError(t, cmd.Start())
	defer func() {
		expect.NoError(t, cmd.Process.Signal(os.Interrupt))
		expect.NoError(t, cmd.Wait())
	}()
	var site struct{ URL, Token, Inspector string }
	expect.NoError(t, json.NewDecoder(stdout).Decode(&site))
	fetch(t, http.StatusUnauthorized, "POST", site.URL+"/assistants/search", "", "")
	fetch(t, http.StatusForbidden, "GET", site.URL+"/inspect/wrong/api/threads", "", "")
	fetch(t, http.StatusForbidden, "POST", site.URL+"/threads", site.Token, `{"thread_id":"a/b"}`)

	var assistants []struct{ Name string }
	expect.NoError(t, json.Unmarshal([]byte(fetch(t, http.StatusOK, "POST", site.URL+"/assistants/search", site.Token, "")), &assistants))
	expect.Equal(t, len(assistants), 2)
	for _, a := range assistants {
		thread := strings.ReplaceAll(a.Name, ".", "-")
		members, pauses := `"input":{"messages":"Why SQLite?"}`, 0
		for ; ; pauses++ {
			answer := fetch(t, http.StatusOK, "POST", site.URL+"/threads/"+thread+"/runs/wait", site.Token, `{"assistant_id":"`+a.Name+`","if_not_exists":"create",`+members+`}`)
			var result struct {
				Messages   []struct{ Type, Content string }
				Interrupts []struct {
					Value struct {
						Actions []json.RawMessage `json:"action_requests"`
					}
				} `json:"__interrupt__"`
			}
			expect.NoError(t, json.Unmarshal([]byte(answer), &result))
			if len(result.Interrupts) == 0 {
				if pauses == 0 || len(result.Messages) != 2 || result.Messages[1].Content == "" {
					t.Fatalf("%s ended after %d pauses with %s", a.Name, pauses, answer)
				}
				break
			}
			decisions := strings.Repeat(`,{"type":"approve"}`, len(result.Interrupts[0].Value.Actions))
			members = `"command":{"resume":{"decisions":[` + strings.TrimPrefix(decisions, ",") + `]}}`
		}
		expect.Contains(t, fetch(t, http.StatusOK, "GET", site.Inspector+"api/threads", "", ""), thread)
	}
	expect.Equal(t, len(sh.runs("list")), 0)
}
