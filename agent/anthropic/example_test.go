package anthropic_test

import (
	"cmp"
	"context"
	"fmt"
	"log"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/internal/modeltest"
)

func ExampleNew() {
	// A stand-in for the provider, so that the example runs anywhere.
	server := modeltest.Start(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "The moon."} })
	defer server.Close()
	ctx, url, key := context.Background(), server.BaseURL(modeltest.Anthropic), modeltest.Key

	model, err := anthropic.New(anthropic.Config{
		Model:   "claude-sonnet-5",
		BaseURL: url, // leave these two out to use Anthropic and ANTHROPIC_API_KEY
		APIKey:  key,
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
