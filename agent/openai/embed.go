package openai

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// One request stays within these, which are the lowest limits of common servers.
const (
	maxBatchTexts = 32
	maxBatchBytes = 256 << 10
)

// An Embedder turns texts into vectors, for search by meaning. It is safe for concurrent use.
type Embedder struct {
	// embed is a closure, so that an Embedder shows no key when it is printed.
	embed func(ctx context.Context, batch []string) ([][]float32, error)
}

// NewEmbedder returns an embedder that uses the Embeddings API, at OpenAI or at
// c.BaseURL. To shorten the vectors, set "dimensions" in c.Extra.
func NewEmbedder(c Config) (*Embedder, error) {
	api := provider.API{Provider: "openai", Home: home, Env: envPrefix, Reserved: []string{"model", "input", "encoding_format"}}
	e, options, err := c.connect(api, provider.Middleware)
	if err != nil {
		return nil, err
	}
	client := sdk.Client{Options: append(options, provider.ExtraOptions(option.WithJSONSet, e.Extra)...)}
	return &Embedder{func(ctx context.Context, batch []string) (vectors [][]float32, err error) {
		request := json.RawMessage(provider.JSON(object{"model": c.Model, "input": batch, "encoding_format": "float"}))
		err = e.Call(ctx, func(ctx context.Context) error {
			var body []byte
			if err := client.Post(ctx, "embeddings", request, &body); err != nil {
				return err
			}
			vectors, err = readVectors(body, len(batch))
			return err
		})
		return vectors, err
	}}, nil
}

// Embed returns a vector for each of texts, in order. Many texts go in several
// requests, each of which is tried once. A failure is an [*agent.ModelError], which
// matches [agent.ErrContextOverflow] if a text is too long for the model.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if i := slices.Index(texts, ""); i >= 0 {
		return nil, fmt.Errorf("%w: text %d is empty, and has no meaning to embed", agent.ErrInvalidRequest, i)
	}
	vectors := make([][]float32, 0, len(texts))
	for len(vectors) < len(texts) {
		batch, err := e.embed(ctx, nextBatch(texts[len(vectors):]))
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, batch...)
	}
	return vectors, nil
}

func nextBatch(texts []string) []string {
	size := 0
	for i, text := range texts {
		size += len(text)
		if i == maxBatchTexts || i > 0 && size > maxBatchBytes {
			return texts[:i]
		}
	}
	return texts
}

func readVectors(body []byte, count int) ([][]float32, error) {
	type entry struct {
		Index     int
		Embedding []float32
	}
	var answer struct{ Data []entry }
	if json.Unmarshal(body, &answer) != nil || len(answer.Data) != count {
		return nil, fmt.Errorf("wanted %d vectors, so check BaseURL and Model; got %.200s", count, strings.TrimSpace(string(body)))
	}
	// Gemini gives no indexes. The entries are then in order.
	numbered := slices.ContainsFunc(answer.Data, func(e entry) bool { return e.Index != 0 })
	vectors := make([][]float32, count)
	for i, e := range answer.Data {
		if numbered {
			i = e.Index
		}
		if i < 0 || i >= count || vectors[i] != nil {
			return nil, fmt.Errorf("the index %d of a vector is repeated or out of range", i)
		}
		if len(e.Embedding) == 0 || len(e.Embedding) != len(answer.Data[0].Embedding) {
			return nil, fmt.Errorf("vector %d is empty, or not as long as the first", i)
		}
		vectors[i] = e.Embedding
	}
	return vectors, nil
}
