package mcp_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/mcp"
)

func TestResults(t *testing.T) {
	_, say := sloppy(t)
	const image = `{"type":"image","mimeType":"image/png","data":"$TEXT"}`
	png := []agent.File{{MediaType: "image/png", Data: make([]byte, 300)}}
	for result, want := range map[string]agent.Content{
		`"content":[],"structuredContent":{"z":9007199254740993, "a":[]}`:                          {Text: `{"z":9007199254740993,"a":[]}`},
		`"content":[{"type":"text","text":"Found 1."}],"structuredContent":{"id":7}`:               {Text: "Found 1.\n" + `{"id":7}`},
		`"content":[{"type":"text","text":"{\"id\": 7}"}],"structuredContent":{"id":7}`:            {Text: `{"id": 7}`},
		`"content":[{"type":"text","text":"Hi"}],"structuredContent":{"result":"Hi"}`:              {Text: "Hi"},
		`"content":[` + image + `],"structuredContent":{"content":[` + image + `]}`:                {Text: "[image/png, 300 bytes]", Files: png},
		`"content":[` + image + `],"structuredContent":{"data":"$TEXT","width":2}`:                 {Text: "[image/png, 300 bytes]\n" + `{"data":"(as above)","width":2}`, Files: png},
		`"content":[{"type":"hologram"},{"type":"text","text":"Hi"}]`:                              {Text: "[hologram, 0 bytes, not shown: models cannot read it]\nHi"},
		`"content":[{"type":"resource","resource":{"uri":"a.gz","blob":"AA==","mimeType":"x/y"}}]`: {Text: "[a.gz x/y, 1 bytes, not shown: models cannot read it]"},
		`"content":[{"type":"resource","resource":{"uri":"a","blob":"AA==","mimeType":"application/pdf"}}]`: {
			Text: "[a application/pdf, 1 bytes]", Files: []agent.File{{Name: "a", MediaType: "application/pdf", Data: []byte{0}}},
		},
	} {
		got, err := say(`"result":{`+result+`}`, 400)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", result, err, diff)
		}
	}
}

func TestPatternThatGoCannotCompileIsLeftToTheServer(t *testing.T) {
	s := newServer(nil)
	addTool(s, "book", `{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","properties":{`+
		`"z":{"type":"array","items":{"type":"string","pattern":"^(?!-)"}},"pattern":{"pattern":"^a"},"n":{"not":{"pattern":"(?=x)"}},`+
		`"m":{"patternProperties":{"(?=x)":{}},"additionalProperties":false}}}`, echo)
	_, tools := connect(t, mcp.Config{URL: serveHTTP(t, s, handler(s, true)).URL})
	const fine = `{"z":["a"],"pattern":"a","n":"y","m":{"x":1}}`
	wantResult(t, tools["book"], fine, fine)
	for _, arguments := range []string{`{"z":[1]}`, `{"pattern":"b"}`} {
		_, err := tools["book"].Run(t.Context(), arguments)
		wantError(t, err, agent.ErrInvalidArguments, "")
	}
	schema := string(tools["book"].Spec().Schema)
	if !strings.Contains(schema, `"properties":{"z"`) || !strings.Contains(schema, `(?!-)`) {
		t.Errorf("the model is shown %s", schema)
	}
}

func echo(_ context.Context, args json.RawMessage) *sdk.CallToolResult { return text(string(args)) }
