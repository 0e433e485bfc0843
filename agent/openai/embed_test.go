package openai_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/openai"
)

func embedder(t *testing.T, answer func(texts []string) string) *openai.Embedder {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Input      []string
			Dimensions int
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.Dimensions != 1 || r.Header.Get("Authorization") != "" {
			t.Errorf("got %+v, %v and the headers %v", body, err, r.Header)
		}
		fmt.Fprint(w, answer(body.Input))
	}))
	t.Cleanup(server.Close)
	t.Setenv("OPENAI_API_KEY", "only for OpenAI")
	e, err := openai.NewEmbedder(openai.Config{Model: "m", BaseURL: server.URL, Extra: map[string]any{"dimensions": 1}})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestVectorsComeInOrderAcrossBatches(t *testing.T) {
	var batches []int
	e := embedder(t, func(texts []string) string {
		batches = append(batches, len(texts))
		var entries []string
		for i, text := range slices.Backward(texts) {
			entries = append(entries, fmt.Sprintf(`{"index":%d,"embedding":[%d]}`, i, len(text)))
		}
		return `{"data":[` + strings.Join(entries, ",") + `]}`
	})
	texts := []string{strings.Repeat("x", 300<<10)}
	for i := range 40 {
		texts = append(texts, strings.Repeat("x", i+1))
	}
	vectors, err := e.Embed(t.Context(), texts)
	matches := func(text string, vector []float32) bool { return int(vector[0]) == len(text) }
	if err != nil || !slices.EqualFunc(texts, vectors, matches) || !slices.Equal(batches, []int{1, 32, 8}) {
		t.Errorf("got %v, %v in batches of %v", vectors, err, batches)
	}
	if _, err := e.Embed(t.Context(), []string{"a", ""}); !errors.Is(err, agent.ErrInvalidRequest) {
		t.Errorf("an empty text gave %v", err)
	}
}

func TestBadVectorsAreAnError(t *testing.T) {
	for want, answer := range map[string]string{
		"wanted 2 vectors": `{"data":[{"embedding":[1]}]}`,
		"check BaseURL":    `<html>`,
		"repeated":         `{"data":[{"index":1,"embedding":[1]},{"index":1,"embedding":[2]}]}`,
		"not as long":      `{"data":[{"embedding":[1]},{"embedding":[1,2]}]}`,
	} {
		_, err := embedder(t, func([]string) string { return answer }).Embed(t.Context(), []string{"a", "b"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
