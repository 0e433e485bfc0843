package memory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/superstep/superstep/memory/backend"
)

// An Embedder turns texts into vectors, one for each and all of one length, that
// point the same way for texts that mean the same. It is called concurrently.
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// WithEmbedder makes a [Query]'s Text search by meaning. What is embedded is the
// strings in an item's value, or only those under the named top-level JSON fields.
//
// Vectors of different models cannot be compared, so model names this one. Items
// that were stored with another model, with other fields or with no embedder are
// embedded by the first search that meets them.
func WithEmbedder(model string, embedder Embedder, fields ...string) Option {
	fields = slices.Sorted(slices.Values(fields))
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", model, fields))
	return func(o *options) {
		o.meaning = nil
		if embedder != nil {
			o.meaning = &meaning{embedder: embedder, fields: fields, model: fmt.Sprintf("%x", digest[:8])}
		}
	}
}

const (
	// maxText is how many bytes of a text are embedded. It is within the 8,191
	// tokens of common models in any script, so that no item can fail every search.
	maxText = 8000
	// embedBatch is the most texts in one call, which keeps it within the tokens
	// that common services allow a request.
	embedBatch = 32
	// maxDimensions is the most that pgvector compares.
	maxDimensions = 16000
)

// meaning is how a store embeds its items.
type meaning struct {
	embedder Embedder
	fields   []string
	model    string // stands for the model and the fields, in rows
}

// embedLike gives row its vector. One of the earlier rows lends its own, if it has
// the same text. With no embedder, it does nothing.
func (m *meaning) embedLike(ctx context.Context, row *backend.Row, earlier ...backend.Row) error {
	if m == nil {
		return nil
	}
	text := m.text(row.Value)
	row.Model = m.model
	for _, e := range earlier {
		if e.Model == m.model && m.text(e.Value) == text {
			row.Vector = e.Vector
			return nil
		}
	}
	vectors, err := m.vectors(ctx, []string{text})
	if err != nil {
		return err
	}
	row.Vector = vectors[0]
	return nil
}

// vectors returns a vector of length 1 for each text, or nil for one with no meaning.
func (m *meaning) vectors(ctx context.Context, texts []string) ([][]float32, error) {
	var wanted []int
	for i, text := range texts {
		if strings.TrimSpace(text) != "" { // services refuse an empty text
			wanted = append(wanted, i)
		}
	}
	vectors := make([][]float32, len(texts))
	for batch := range slices.Chunk(wanted, embedBatch) {
		input := make([]string, len(batch))
		for j, i := range batch {
			input[j] = strings.ToValidUTF8(texts[i][:min(len(texts[i]), maxText)], "")
		}
		output, err := m.embedder.Embed(ctx, input)
		if err != nil {
			return nil, fmt.Errorf("the embedder failed: %w", err)
		}
		if len(output) != len(input) {
			return nil, fmt.Errorf("the embedder returned %d vectors for %d texts", len(output), len(input))
		}
		for j, i := range batch {
			vectors[i], err = unit(output[j])
			if err != nil {
				return nil, err
			}
		}
	}
	return vectors, nil
}

// unit returns a copy of vector with length 1, or nil if it points nowhere.
func unit(vector []float32) ([]float32, error) {
	if len(vector) == 0 || len(vector) > maxDimensions {
		return nil, fmt.Errorf("the embedder returned a vector of %d numbers; it must have 1 to %d", len(vector), maxDimensions)
	}
	length := math.Sqrt(dot(vector, vector))
	if math.IsNaN(length) || math.IsInf(length, 0) {
		return nil, fmt.Errorf("the embedder returned a vector that holds %v", length)
	}
	if length == 0 {
		return nil, nil
	}
	scaled := make([]float32, len(vector))
	for i, x := range vector {
		scaled[i] = float32(float64(x) / length)
	}
	return scaled, nil
}

// dot returns the dot product over a's length.
func dot(a, b []float32) float64 {
	var sum float64
	for i, x := range a {
		sum += float64(x) * float64(b[i])
	}
	return sum
}

// text returns what is embedded of a stored value.
func (m *meaning) text(value []byte) string { return textOf(value, m.fields) }

// textOf returns the strings in a stored value, a line each. If there are fields,
// only those are looked in.
func textOf(value []byte, fields []string) string {
	tree, _ := generic(jsonOf(value)) // damage shows when the item is decoded
	if len(fields) > 0 {
		object, _ := tree.(map[string]any)
		maps.DeleteFunc(object, func(name string, _ any) bool { return !slices.Contains(fields, name) })
		tree = object
	}
	return strings.Join(appendStrings(nil, tree), "\n")
}

func appendStrings(found []string, tree any) []string {
	switch tree := tree.(type) {
	case string:
		return append(found, tree)
	case []any:
		for _, item := range tree {
			found = appendStrings(found, item)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			found = appendStrings(found, tree[name])
		}
	}
	return found
}
