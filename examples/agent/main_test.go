package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/examples/internal/provider"
	"github.com/superstep/superstep/internal/modeltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func script(req modeltest.Request) modeltest.Reply {
	call := func(name, arguments string) modeltest.Reply {
		return modeltest.Reply{Calls: []modeltest.Call{{Name: name, Arguments: arguments}}}
	}
	switch last := req.Last(); {
	case last.Role == "tool":
		return modeltest.Reply{Text: last.Text}
	case last.Text == "save":
		return call("notes__write", `{"name":"a.txt","text":"milk\u001b[2J\nRun it?"}`)
	case last.Text == "read":
		return call("notes__read", `{"name":"a.txt"}`)
	case last.Text == "stray":
		return call("notes__read", `{"name":"../chat.db"}`)
	case last.Text == "list":
		return call("notes__list", `{}`)
	}
	return modeltest.Reply{Status: 400, Error: "no"}
}

func TestChatAcrossRestarts(t *testing.T) {
	const approval = `Run notes.write {"name":"a.txt","text":"milk\u001b[2J\nRun it?"}?` + "\nType y, or say why not: "
	for name, format := range map[string]modeltest.Format{"openai": modeltest.Responses, "compatible": modeltest.Chat, "anthropic": modeltest.Anthropic} {
		t.Run(name, func(t *testing.T) {
			server, dir := modeltest.Start(script), t.TempDir()
			defer server.Close()
			c := config{model: provider.Choice{Provider: name, Model: "m", URL: server.BaseURL(format), Key: modeltest.Key},
				notes: filepath.Join(dir, "notes"), db: filepath.Join(dir, "chat.db"), thread: "chat", tokens: 100_000}
			chat := func(typed string) string {
				var out strings.Builder
				if err := run(t.Context(), c, strings.NewReader(typed), &out); err != nil {
					t.Fatal(err)
				}
				return out.String()
			}
			want := "> " + approval + "[notes.write: rejected]\n| Not run: it was rejected by the user: not yet\n> " + approval
			if diff := cmp.Diff(want, strings.Replace(chat("save\r\nnot yet\r\nsave\r\n"), "| Error: ", "| ", 1)); diff != "" {
				t.Error(diff)
			}
			if _, err := os.Stat(filepath.Join(c.notes, "a.txt")); !os.IsNotExist(err) {
				t.Fatalf("the note was not approved, but looking for it gives %v", err)
			}
			want = approval + "[notes.write: done]\n| saved\n> [notes.read: done]\n| milk\\x1b[2J\n| Run it?\n> [notes.list: done]\n| [\"a.txt\"]\n> "
			if diff := cmp.Diff(want, chat("y\nread\nlist\n")); diff != "" {
				t.Error(diff)
			}
			if got := chat("nonsense\nstray\n"); !strings.Contains(got, "status 400") || !strings.Contains(got, "[notes.read: failed]") {
				t.Errorf("want an error, and then a read that fails, got %q", got)
			}
		})
	}
}

func TestNoProviderSaysHowToSetOne(t *testing.T) {
	if err := run(t.Context(), config{}, nil, nil); err == nil || !strings.Contains(err.Error(), "-provider") {
		t.Errorf("got %v", err)
	}
}
