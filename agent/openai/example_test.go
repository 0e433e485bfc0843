package openai_test

import (
	"cmp"
	"context"
	"fmt"
	"log"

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
