package cloudtest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/openai/openai-go/v3/azure"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/agent/openai"
)

// serve starts a server that checks each request for the wanted texts, and that none
// has a key from the environment.
func serve(t *testing.T, answer http.HandlerFunc, wanted ...string) *httptest.Server {
	t.Helper()
	for _, name := range []string{"OPENAI_API_KEY", "ANTHROPIC_API_KEY"} {
		t.Setenv(name, "from-the-environment")
	}
	for _, name := range []string{"AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"} {
		t.Setenv(name, "")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen := fmt.Sprintln(r.Host, r.URL, r.Header, string(body))
		for _, want := range wanted {
			if !strings.Contains(seen, want) || strings.Contains(seen, "from-the-environment") {
				t.Errorf("want %s, and no other key, in %s", want, seen)
			}
		}
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

// diverted is a transport that takes every request to a server on loopback.
type diverted struct{ to *httptest.Server }

func (d diverted) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Host = r.URL.Host
	r.URL.Scheme, r.URL.Host = "http", d.to.Listener.Addr().String()
	return d.to.Client().Transport.RoundTrip(r)
}

func events(data ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range data {
			var named struct{ Type string }
			_ = json.Unmarshal([]byte(event), &named) // not all have a type
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", named.Type, event)
		}
	}
}

var claudeSaysHi = []string{
	`{"type":"message_start","message":{"model":"m","usage":{"input_tokens":3}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"Hi"}}`,
	`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}}`,
	`{"type":"message_stop"}`,
}

func generate[Config any](t *testing.T, open func(Config) (agent.Model, error), config Config) (agent.Reply, error) {
	t.Helper()
	model, err := open(config)
	if err != nil {
		t.Fatal(err)
	}
	return model.Generate(t.Context(), hello)
}

func wantHi[Config any](t *testing.T, open func(Config) (agent.Model, error), config Config) {
	t.Helper()
	if reply, err := generate(t, open, config); err != nil || reply.Message.Text != "Hi" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestAzure(t *testing.T) {
	at := func(path string, answer http.HandlerFunc) openai.Config {
		config := onAzure(serve(t, answer, path+"?api-version=preview", "Api-Key:[made-up]").URL, "preview", "made-up")
		config.Options = append(config.Options, azure.WithUnsafeAllowHTTP())
		return config
	}
	wantHi(t, openai.New, at("/openai/responses", events(
		`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"type":"output_text","text":"Hi"}]}]}}`)))
	wantHi(t, openai.NewCompatible, at("/openai/deployments/my-deployment/chat/completions", events(
		`{"choices":[],"prompt_filter_results":[]}`, `{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`)))

	embedder, err := openai.NewEmbedder(at("/openai/deployments/my-deployment/embeddings", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"embedding":[1]}]}`)
	}))
	if err != nil {
		t.Fatal(err)
	}
	if vectors, err := embedder.Embed(t.Context(), []string{"a"}); err != nil || vectors[0][0] != 1 {
		t.Errorf("got %v, %v", vectors, err)
	}
}

func bedrockAt(t *testing.T, answer http.HandlerFunc) anthropic.Config {
	static := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "MADEUP", SecretAccessKey: "made-up", SessionToken: "made-up-token"}, nil
	})
	config := onBedrock("m", aws.Config{Region: "eu-west-1", Credentials: static})
	server := serve(t, answer, "bedrock-runtime.eu-west-1.", "/model/m/invoke-with-response-stream", "Credential=MADEUP/", `"anthropic_version"`)
	config.HTTPClient = &http.Client{Transport: diverted{server}}
	return config
}

// frame writes one message of AWS's binary event stream.
func frame(t *testing.T, w http.ResponseWriter, kind, name string, payload any) {
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	data, _ := json.Marshal(payload)
	message := eventstream.Message{Payload: data}
	message.Headers.Set(":message-type", eventstream.StringValue(kind))
	message.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
	var encoded bytes.Buffer
	if err := eventstream.NewEncoder().Encode(&encoded, message); err != nil {
		t.Error(err)
	}
	_, _ = w.Write(encoded.Bytes())
}

func TestBedrock(t *testing.T) {
	wantHi(t, anthropic.New, bedrockAt(t, func(w http.ResponseWriter, _ *http.Request) {
		for _, event := range claudeSaysHi {
			frame(t, w, "event", "chunk", map[string][]byte{"bytes": []byte(event)})
		}
	}))

	_, err := generate(t, anthropic.New, bedrockAt(t, func(w http.ResponseWriter, _ *http.Request) {
		frame(t, w, "exception", "throttlingException", map[string]string{"message": "Too many tokens"})
	}))
	if failure, ok := errors.AsType[*agent.ModelError](err); !ok || !failure.Transient || failure.Code != "throttlingException" {
		t.Errorf("got %#v", err)
	}

	_, err = generate(t, anthropic.New, bedrockAt(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Amzn-Requestid", "r1")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `{"message":"Bad signature over %s"}`, r.Header.Get("X-Amz-Security-Token"))
	}))
	if got, want := fmt.Sprint(err), "anthropic: status 403: Bad signature over [redacted] (request r1)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestVertex(t *testing.T) {
	static := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "made-up"})}
	config := onVertex(t.Context(), "m", "p", static)
	server := serve(t, events(claudeSaysHi...), "/v1/projects/p/locations/global/publishers/anthropic/models/m:streamRawPredict", "Bearer made-up")
	config.HTTPClient = &http.Client{Transport: diverted{server}}
	wantHi(t, anthropic.New, config)
}
