package provider_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/openai"
	"github.com/superstep/superstep/internal/llamatest"
	"github.com/superstep/superstep/internal/modeltest"
)

func (a adapter) onLlama(t *testing.T, url string) agent.Model {
	t.Helper()
	if a.format != modeltest.Anthropic {
		url += "/v1"
	}
	// The server closes a connection after a stream, without saying that it will.
	// An agent retries a request that meets that, but these tests call the model itself.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	model, err := a.open(config{Model: "tiny", BaseURL: url, HTTPClient: client})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestLlama(t *testing.T) {
	url := llamatest.Start(t, llamatest.Chat)
	eachAdapter(t, func(t *testing.T, a adapter) {
		model := a.onLlama(t, url)
		testRealModel(t, subject{model: model, window: llamatest.Window, tries: 200})

		t.Run("the numbers of an overflow", func(t *testing.T) {
			_, err := model.Generate(t.Context(), agent.Request{Messages: question(strings.Repeat("x", 2*llamatest.Window))})
			overflow, ok := errors.AsType[*agent.OverflowError](err)
			if !ok || overflow.Limit != llamatest.Window || overflow.Tokens < 2*llamatest.Window {
				t.Errorf("got %+v from %v", overflow, err)
			}
		})
		t.Run("files that the model cannot take", func(t *testing.T) {
			for _, f := range []agent.File{picture, document} {
				call := agent.Message{Role: agent.RoleAssistant, Calls: busyCalls[:1]}
				for _, req := range []agent.Request{
					ask(agent.Message{Role: agent.RoleUser, Text: "Look.", Files: []agent.File{f}}),
					ask(call, agent.ToolMessage(agent.ToolResult{CallID: "call_a", Files: []agent.File{f}})),
				} {
					_, err := model.Generate(t.Context(), req)
					wantError(t, err, agent.ErrUnsupportedFile, "")
				}
			}
		})
	})
}

func TestLlamaThatThinks(t *testing.T) {
	url := llamatest.Start(t, llamatest.Thinking)
	eachAdapter(t, func(t *testing.T, a adapter) {
		model := a.onLlama(t, url)
		t.Run("several turns", subject{model: model}.severalTurns)
		for range 100 {
			var streamed strings.Builder
			reply := generate(t, model, agent.Request{Messages: question("Think."), OnReasoning: func(text string) error {
				streamed.WriteString(text)
				return nil
			}})
			equal(t, "streamed reasoning", reply.Message.Reasoning, strings.TrimSpace(streamed.String()))
			if reply.Message.Reasoning != "" {
				return
			}
		}
		t.Error("no reply had reasoning")
	})
}

func TestLlamaEmbeds(t *testing.T) {
	embedder, err := openai.NewEmbedder(openai.Config{Model: "tiny", BaseURL: llamatest.Start(t, llamatest.Embedding) + "/v1"})
	if err != nil {
		t.Fatal(err)
	}
	var texts []string
	for i := range 40 {
		texts = append(texts, fmt.Sprint("text ", i%39))
	}
	vectors, err := embedder.Embed(t.Context(), texts)
	if err != nil || len(vectors) != len(texts) {
		t.Fatalf("got %d vectors, %v", len(vectors), err)
	}
	distance := func(a, b []float32) (sum float32) {
		for i := range a {
			sum += (a[i] - b[i]) * (a[i] - b[i])
		}
		return sum
	}
	for i := 1; i < 39; i++ {
		if distance(vectors[39], vectors[i]) <= distance(vectors[39], vectors[0]) {
			t.Errorf("%q is no closer to itself than to %q", texts[0], texts[i])
		}
	}
	_, err = embedder.Embed(t.Context(), []string{strings.Repeat("x", 2*llamatest.Window)})
	wantError(t, err, agent.ErrContextOverflow, "")
}
