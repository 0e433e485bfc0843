//go:build hosted

package provider_test

import (
	"cmp"
	"net/http"
	"os"
	"strconv"
	"testing"
)

// TestHosted runs the suite for real servers against a provider of your choice, at
// your cost. docs/providers.md describes the variables.
func TestHosted(t *testing.T) {
	name := os.Getenv("SUPERSTEP_HOSTED_ADAPTER")
	window, err := strconv.Atoi(cmp.Or(os.Getenv("SUPERSTEP_HOSTED_WINDOW"), "1100000"))
	if err != nil {
		t.Fatalf("SUPERSTEP_HOSTED_WINDOW: %v", err)
	}
	for _, a := range adapters {
		if a.name != name {
			continue
		}
		model, err := a.open(config{
			Model: os.Getenv("SUPERSTEP_HOSTED_MODEL"), BaseURL: os.Getenv("SUPERSTEP_HOSTED_URL"), APIKey: os.Getenv("SUPERSTEP_HOSTED_KEY"),
			HTTPClient: ownClient(t),
		})
		if err != nil {
			t.Fatal(err)
		}
		tries, _ := strconv.Atoi(os.Getenv("SUPERSTEP_HOSTED_TRIES")) // it may be unset
		testRealModel(t, subject{model: model, window: window, tries: cmp.Or(tries, 2)})
		return
	}
	t.Fatalf("SUPERSTEP_HOSTED_ADAPTER is %q: set it to openai, openai-compatible or anthropic", name)
}

// ownClient returns a client that leaves no connection open after the test.
func ownClient(t *testing.T) *http.Client {
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}
