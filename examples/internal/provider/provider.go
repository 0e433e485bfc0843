// Package provider lets an example's user name a model on the command line.
package provider

import (
	"errors"
	"flag"
	"os"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/agent/openai"
)

// A Choice names a model, and says where to reach it.
type Choice struct{ Provider, Model, URL, Key string }

// AddFlags has flags fill in c. The key comes from the environment.
func (c *Choice) AddFlags(flags *flag.FlagSet) {
	c.Key = os.Getenv("MODEL_API_KEY")
	flags.StringVar(&c.Provider, "provider", "", "openai, anthropic or compatible")
	flags.StringVar(&c.Model, "model", "", "the provider's name for the model")
	flags.StringVar(&c.URL, "url", "", "the server's base URL; its key, if it needs one, goes in MODEL_API_KEY")
}

// Named reports whether the user has asked for a model.
func (c Choice) Named() bool { return c.Provider != "" || c.Model != "" || c.URL != "" }

// Connect returns the model.
func (c Choice) Connect() (agent.Model, error) {
	switch c.Provider {
	case "openai":
		return openai.New(openai.Config{Model: c.Model, BaseURL: c.URL, APIKey: c.Key})
	case "compatible":
		return openai.NewCompatible(openai.Config{Model: c.Model, BaseURL: c.URL, APIKey: c.Key})
	case "anthropic":
		return anthropic.New(anthropic.Config{Model: c.Model, BaseURL: c.URL, APIKey: c.Key})
	}
	return nil, errors.New("set -provider to openai, anthropic or compatible, and -model to one of its models")
}
