package modeltest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type object = map[string]any

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// decodeStrict fails on a field that into lacks, as the providers do.
func decodeStrict(data []byte, into any) error {
	dec := json.NewDecoder(strings.NewReader(string(data)))
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}

// events builds a stream of server-sent events.
type events struct{ strings.Builder }

func (e *events) data(v object) { fmt.Fprintf(e, "data: %s\n\n", encode(v)) }

func (e *events) typed(kind string, v object) {
	v["type"] = kind
	fmt.Fprintf(e, "event: %s\n", kind)
	e.data(v)
}

// fragments cuts text into a few pieces, without regard to words or JSON tokens.
func fragments(text string) (pieces []string) {
	runes := []rune(text)
	for piece := range slices.Chunk(runes, max(5, len(runes)/50)) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

func digest(values ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(encode(values))))
}

// seal stands in for signing and encrypting reasoning. It binds it to context.
func seal(reasoning string, context any) string {
	return digest(reasoning, context) + "." + base64.StdEncoding.EncodeToString([]byte(reasoning))
}

func unseal(sealed string, context any) (reasoning string, ok bool) {
	_, encoded, _ := strings.Cut(sealed, ".")
	text, err := base64.StdEncoding.DecodeString(encoded)
	return string(text), err == nil && sealed == seal(string(text), context)
}

// openAIErrors is the error body that both of OpenAI's formats use.
type openAIErrors struct{}

func (openAIErrors) failure(status int, message string) object {
	kind := "invalid_request_error"
	if status == http.StatusTooManyRequests {
		kind = "rate_limit_exceeded"
	} else if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": nil}}
}
