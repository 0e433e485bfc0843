package encrypted_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/agent/memorytool"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/state"
)

// secrets are the texts of one conversation, by what each is.
type secrets map[string]string

// newSecrets draws random texts, which no compression hides.
func newSecrets() secrets {
	s := secrets{}
	for _, name := range []string{"prompt", "file", "argument", "approver", "comment", "result", "fact", "answer", "post", "label"} {
		s[name] = rand.Text()
	}
	return s
}

// in returns the names of the secrets that data holds, as text, hex or base64.
func (s secrets) in(data []byte) []string {
	var found []string
	for name, text := range s {
		forms := []string{text, hex.EncodeToString([]byte(text))}
		for shift := range 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(text[shift:][:21])))
		}
		if slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(data, []byte(form)) }) {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return found
}

type lengths struct{}

func (lengths) Embed(_ context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		vectors[i] = []float32{1, float32(len(text))}
	}
	return vectors, nil
}

// converse runs an agent that is given a file, saves a fact, and has a call approved.
// It returns a func that checks that all of it can be read from a store.
func converse(t *testing.T, db database, threads checkpoint.Store, s secrets) func(checkpoint.Store) {
	ctx := t.Context()
	facts := func(threads checkpoint.Store) memory.Collection[memorytool.Fact] {
		store, err := db.openMemory(threads, memory.WithEmbedder("lengths", lengths{}))
		expect.NoError(t, err)
		return memory.Of[memorytool.Fact](store, "users", "ann")
	}
	type payment struct{ To string }
	pay := agent.NewTool("pay", "Pays.", func(context.Context, payment) (string, error) { return s["result"], nil })
	assistant := agent.Agent{
		Tools: append(memorytool.Tools(memorytool.In(facts(threads))), pay.Deduped(hitl.SameArgs)),
		Model: agenttest.Script(
			agenttest.Calls(agenttest.Call("memory_save", fmt.Sprintf(`{"text": %q}`, s["fact"]))),
			agenttest.Calls(agenttest.Call("pay", fmt.Sprintf(`{"To": %q}`, s["argument"]))),
			agenttest.Text(s["answer"])),
	}
	messages := agent.Messages("messages")
	g, err := graph.New(messages).
		AddNode("assistant", assistant.Node(messages)).
		AddEdge(graph.Start, "assistant").
		AddEdge("assistant", graph.End).
		Compile(graph.WithCheckpointer(threads))
	expect.NoError(t, err)

	var file strings.Builder
	file.WriteString(s["file"])
	for file.Len() < 100_000 { // a large value is stored apart
		file.WriteString(rand.Text())
	}
	message := agent.UserMessage(s["prompt"])
	message.Files = []agent.File{{MediaType: "application/pdf", Data: []byte(file.String())}}
	_, err = g.Thread("chat").Invoke(ctx, state.Update{messages.Write([]agent.Message{message})})
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		t.Fatalf("the run did not pause: %v", err)
	}
	_, err = g.Thread("chat").Resume(ctx, hitl.Requests(paused.Interrupts)[0].Accept(s["approver"], s["comment"]))
	expect.NoError(t, err)
	_, err = threads.Post(ctx, "inbox", checkpoint.Post{Create: true, Labels: labels{"metadata/title": s["label"]},
		Records: []checkpoint.Record{{Key: "k", Value: []byte(s["post"])}}})
	expect.NoError(t, err)

	return func(threads checkpoint.Store) {
		t.Helper()
		stored, err := g.Thread("chat").With(graph.WithCheckpointer(threads)).State(ctx)
		expect.NoError(t, err)
		history := messages.Get(stored.Values)
		if string(history[0].Files[0].Data) != file.String() || history[len(history)-1].Text != s["answer"] {
			t.Errorf("the conversation ends with %q, or has lost its file", history[len(history)-1].Text)
		}
		saved, err := facts(threads).Search(ctx, memory.Query{Text: "anything"})
		if len(saved) != 1 || saved[0].Value.Text != s["fact"] || err != nil {
			t.Errorf("the memory holds %v, error %v", saved, err)
		}
	}
}

func TestNoSecretIsInTheDatabasesBytes(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		s := newSecrets()
		readBack := converse(t, db, wrap(t, db.store, newKey), s)
		readBack(wrap(t, db.store, newKey))
		found := s.in(slices.Concat(db.contents(), db.log()))
		if len(found) > 0 {
			t.Errorf("the files hold: %v", found)
		}
	})
}

func TestEncryptingInPlaceLeavesNoSecretBehind(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		s := newSecrets()
		readBack := converse(t, db, db.store, s)
		found := s.in(db.contents())
		if len(found) != len(s) {
			t.Fatalf("with no encryption the files hold only %v, so the search is blind", found)
		}

		store := wrap(t, db.store, newKey, plaintext)
		readBack(store)
		expect.NoError(t, store.Rewrite(t.Context()))
		readBack(wrap(t, db.store, newKey))
		found = s.in(db.contents())
		if len(found) > 0 {
			t.Errorf("the files hold: %v", found)
		}
	})
}
