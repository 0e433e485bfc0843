package openai

import (
	"encoding/json"
	"testing"
)

func TestIsStrict(t *testing.T) {
	for property, want := range map[string]bool{
		`{"type":["null","array"],"items":{"type":"string","format":"date-time"}}`:                   true,
		`{"anyOf":[{"type":"null"},{"$ref":"#"}]}`:                                                   true,
		`{"type":"array","items":true}`:                                                              false,
		`{"type":"string","format":"uri"}`:                                                           false,
		`{"type":"string","contentEncoding":"base64"}`:                                               false,
		`{"anyOf":[{"type":["null","object"]}]}`:                                                     false,
		`{"$ref":"#","description":"beside a reference"}`:                                            false,
		`{"type":"object","properties":{"optional":{"type":"string"}},"additionalProperties":false}`: false,
	} {
		schema := `{"type":"object","properties":{"p":` + property + `},"required":["p"],"additionalProperties":false}`
		if got := isStrict(json.RawMessage(schema)); got != want {
			t.Errorf("%s: got %v", property, got)
		}
	}
}
