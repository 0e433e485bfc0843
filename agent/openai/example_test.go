package openai_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/openai"
	"github.com/superstep/superstep/internal/modeltest"
)

func ExampleNew() {
	// A stand-in for the provider, so that the example runs anywhere.
	server := modeltest.Start(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "The moon."} })
	defer server.Close()
	ctx, url, key := context.Background(), server.BaseURL(modeltest.Responses), modeltest.Key

	model, err := openai.New(openai.Config{
		Model:   "gpt-5.4",
		BaseURL: url, // leave these two out to use OpenAI and OPENAI_API_KEY
		APIKey:  key,
		Extra:   map[string]any{"reasoning.effort": "low"},
	})
	if err != nil {
		log.Fatal(err)
	}
	reply, err := model.Generate(ctx, agent.Request{
		Messages:  []agent.Message{agent.UserMessage("What causes tides?")},
		MaxTokens: 1000,
	})
	if err := cmp.Or(err, reply.Err()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Message.Text)
	// Output: The moon.
}

func ExampleNewCompatible() {
	// A stand-in for the provider, so that the example runs anywhere.
	server := modeltest.Start(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "The moon."} })
	defer server.Close()
	ctx, url := context.Background(), server.BaseURL(modeltest.Chat)

	model, err := openai.NewCompatible(openai.Config{Model: "qwen3", BaseURL: url})
	if err != nil {
		log.Fatal(err)
	}
	reply, err := model.Generate(ctx, agent.Request{
		Messages:  []agent.Message{agent.UserMessage("What causes tides?")},
		MaxTokens: 1000,
	})
	if err := cmp.Or(err, reply.Err()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Message.Text)
	// Output: The moon.
}

func ExampleWebSearch() {
	// A stand-in for the provider, so that the example runs anywhere.
	server := modeltest.Start(func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Reasoning: "The tables will say.", Text: "At noon."}
	})
	defer server.Close()
	model, err := openai.New(openai.Config{Model: "gpt-5.4", BaseURL: server.BaseURL(modeltest.Responses), APIKey: modeltest.Key})
	if err != nil {
		log.Fatal(err)
	}

	settings := agent.Settings{
		Effort:        "low",
		ShowReasoning: true,
		ProviderTools: []agent.ProviderTool{openai.WebSearch(3)},
	}
	reply, err := model.Generate(context.Background(), agent.Request{
		Messages: []agent.Message{agent.UserMessage("When is high tide in Brest today?")},
		Settings: settings,
	})
	if err := cmp.Or(err, reply.Err()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Message.Reasoning, reply.Message.Text)
	// Output: The tables will say. At noon.
}

func ExampleNewEmbedder() {
	// A stand-in for the provider, so that the example runs anywhere.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"index":0,"embedding":[0.6,0.8]}]}`)
	}))
	defer server.Close()
	ctx, url := context.Background(), server.URL

	embedder, err := openai.NewEmbedder(openai.Config{Model: "nomic-embed-text", BaseURL: url})
	if err != nil {
		log.Fatal(err)
	}
	vectors, err := embedder.Embed(ctx, []string{"The moon causes tides."})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(vectors)
	// Output: [[0.6 0.8]]
}
