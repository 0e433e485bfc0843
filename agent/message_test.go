package agent_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func TestEveryMessageGetsAnIDAnAuthorAndATime(t *testing.T) {
	note := func(context.Context, state.Snapshot) (state.Update, error) {
		return state.Update{chat.Write([]agent.Message{agent.SystemMessage("Be kind.")})}, nil
	}
	thread := compile(t, graph.New(chat).AddNode("note", note).AddNode("agent", agent.Agent{Name: "Ada", Model: always("ok")}.Node(chat)).
		AddEdge(graph.Start, "note").AddEdge("note", "agent").AddEdge("agent", graph.End)).Thread("t")
	own := agent.Message{ID: "mine", Role: agent.RoleUser, Author: "Ann", Text: "hi", Metadata: map[string]string{"via": "mail"}}
	began := time.Now().Add(-time.Second)
	_, err := thread.Invoke(t.Context(), state.Update{chat.Write([]agent.Message{own, agent.UserMessage("hi"), agent.UserMessage("hi")})})
	expect.NoError(t, err)
	messages := chat.Get(converse(t, thread, 1))

	var authors []string
	removals := map[string]agent.Message{}
	for _, m := range messages {
		authors = append(authors, m.Author)
		removals[m.ID] = agent.RemoveMessage(m.ID)
		if m.Time.Before(began) {
			t.Errorf("%q has the time %v", m.Text, m.Time)
		}
	}
	equal(t, "authors", []string{"Ann", "user", "user", "note", "Ada", "user", "note", "Ada"}, authors)
	equal(t, "distinct IDs", len(messages), len(removals))
	same(t, "a message with its own ID", own, messages[0])
	for _, removal := range removals {
		expect.NoError(t, thread.Edit(t.Context(), state.Update{chat.Write([]agent.Message{removal})}))
	}
	equal(t, "what is left", nil, chat.Get(stored(t, thread)))
}

func TestUnusableMessageIsRefusedBeforeItIsStored(t *testing.T) {
	thread := threadOf(t, agent.Agent{Model: always("ok")})
	for text, m := range map[string]agent.Message{
		"blank":             agent.UserMessage(" \n"),
		"unknown role":      {Text: "hi"},
		"needs results":     {Role: agent.RoleTool},
		"needs a MediaType": agent.UserMessage("hi", agent.File{Data: []byte("x")}),
		"Data or a URL":     agent.UserMessage("hi", agent.File{MediaType: "image/png"}),
		"needs an ID":       agent.RemoveMessage(""),
	} {
		_, err := thread.Invoke(t.Context(), state.Update{chat.Write([]agent.Message{m})})
		fails(t, err, graph.ErrInvalid, text)
	}
	equal(t, "chat", []string{"user: question 0", "assistant: ok"}, outline(chat.Get(converse(t, thread, 1))))
}

func TestBlankReplyOrHugeMessageBreaksNoLaterTurn(t *testing.T) {
	thread := threadOf(t, agent.Agent{Model: always("").WithWindow(100)})
	converse(t, thread, 2)
	_, err := thread.Invoke(t.Context(), says(strings.Repeat("long ", 1000)))
	fails(t, err, agent.ErrContextOverflow, "")
	converse(t, thread.With(graph.WithAbandon()), 2)
}

func TestWhatAProviderRefusesFailsOnlyItsOwnRun(t *testing.T) {
	for name, refuse := range map[string]func() (agent.Reply, error){
		"filter":  func() (agent.Reply, error) { return agent.Reply{}, &agent.ModelError{Status: 400} },
		"refusal": func() (agent.Reply, error) { return agent.Reply{Stop: agent.StopRefused}, nil },
	} {
		for input, want := range map[string][]string{"poison": {"left out"}, "fetch": {"fetch", "search", "left out"}} {
			t.Run(name+"/"+input, func(t *testing.T) {
				model := agenttest.New(func(req agent.Request) (agent.Reply, error) {
					shown := strings.Join(outline(req.Messages), "\n")
					switch {
					case strings.Contains(shown, "poison"):
						return refuse()
					case strings.HasSuffix(shown, "fetch"):
						return asks("search a"), nil
					}
					return agenttest.Text("ok"), nil
				})
				thread := threadOf(t, agent.Agent{Model: model, Tools: tools(returning("poison"))})
				if _, err := thread.Invoke(t.Context(), says(input)); err == nil {
					t.Fatal("the refusal was hidden")
				}
				converse(t, thread.With(graph.WithAbandon()), 1)
				before := len(model.Requests())
				out := converse(t, thread, 1)
				equal(t, "model calls for a later turn", 1, len(model.Requests())-before)
				holds(t, outline(lastRequest(model).Messages), append(want, "question", "ok", "question")...)
				holds(t, outline(chat.Get(out))[len(want)-1:len(want)], "poison")
			})
		}
	}
}

// bytesIn returns the size of all that is stored for the thread "t".
func bytesIn(t testing.TB, store checkpoint.Store) (size int) {
	_, found, err := store.Read(context.Background(), "t", checkpoint.Range{From: "\x00", To: "\xff"})
	expect.NoError(t, err)
	for _, r := range found[0] {
		size += len(r.Key) + len(r.Value)
	}
	return size
}

func TestFilesReachTheModelAndAreStoredOnce(t *testing.T) {
	const size = 300_000
	photo := agent.File{Name: "a.png", MediaType: "image/png", Data: bytes.Repeat([]byte{1}, size)}
	scan := agent.File{Name: "b.pdf", MediaType: "application/pdf", Data: bytes.Repeat([]byte{2}, size)}
	fetch := agent.NewTool("search", "", func(context.Context, query) (agent.Content, error) {
		return agent.Content{Text: "here", Files: []agent.File{scan}}, nil
	})
	model, store := looker(), checkpoint.NewMemory()
	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(fetch)}, graph.WithCheckpointer(store))
	for range 3 {
		_, err := thread.Invoke(t.Context(), state.Update{chat.Write([]agent.Message{agent.UserMessage("look", photo)})})
		_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
		expect.NoError(t, err)
	}
	shown := lastRequest(model).Messages
	equal(t, "files", true, bytes.Equal(photo.Data, shown[0].Files[0].Data) && bytes.Equal(scan.Data, shown[2].Results[0].Files[0].Data))
	turns, err := agent.Turns(t.Context(), &thread.StoredThread, 0)
	expect.NoError(t, err)
	logged, err := agent.Prompt(t.Context(), &thread.StoredThread, turns[1])
	expect.NoError(t, err)
	equal(t, "the logged file", true, bytes.Equal(scan.Data, logged.Messages[2].Results[0].Files[0].Data))
	if got, encoded := bytesIn(t, store), 2*size*4/3; got > encoded*5/4 {
		t.Errorf("%d bytes are stored for files of %d", got, encoded)
	}
}

func TestFileThatTheModelCannotTakeFailsOnlyItsOwnRun(t *testing.T) {
	for name, refusal := range map[string]error{
		"named":   &agent.FileError{Name: "a.wav", MediaType: "audio/wav", Reason: "no audio"},
		"unnamed": &agent.ModelError{Status: 400, Message: "bad request"},
	} {
		t.Run(name, func(t *testing.T) {
			model := agenttest.New(func(req agent.Request) (agent.Reply, error) {
				for _, m := range req.Messages {
					if len(m.Files) > 0 {
						return agent.Reply{}, refusal
					}
				}
				return agenttest.Text("ok"), nil
			})
			thread := threadOf(t, agent.Agent{Model: model})
			song := agent.UserMessage("", agent.File{Name: "a.wav", MediaType: "audio/wav", Data: []byte("RIFF")})
			_, err := thread.Invoke(t.Context(), state.Update{chat.Write([]agent.Message{song, agent.UserMessage("What is this?")})})
			if !errors.Is(err, refusal) {
				t.Fatalf("got %v", err)
			}
			out := converse(t, thread.With(graph.WithAbandon()), 1)
			holds(t, outline(lastRequest(model).Messages), `"a.wav", of type audio/wav, was here`, "What is this?", "question 0")
			equal(t, "stored files", 1, len(chat.Get(out)[0].Files))
		})
	}
}
