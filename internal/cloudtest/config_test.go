package cloudtest_test

import (
	"context"

	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	claude "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"
	"golang.org/x/oauth2/google"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/agent/openai"
)

// These are the configurations that docs/providers.md shows.

func onAzure(endpoint, apiVersion, key string) openai.Config {
	config := openai.Config{Model: "my-deployment", Options: []option.RequestOption{
		azure.WithEndpoint(endpoint, apiVersion), azure.WithAPIKey(key),
	}}
	return config
}

func onBedrock(name string, awsConfig aws.Config) anthropic.Config {
	config := anthropic.Config{Model: name, Options: []claude.RequestOption{bedrock.WithConfig(awsConfig)}}
	return config
}

func onVertex(ctx context.Context, name, project string, credentials *google.Credentials) anthropic.Config {
	config := anthropic.Config{Model: name, Options: []claude.RequestOption{vertex.WithCredentials(ctx, "global", project, credentials)}}
	return config
}

var hello = agent.Request{Messages: []agent.Message{agent.UserMessage("Hello")}}
