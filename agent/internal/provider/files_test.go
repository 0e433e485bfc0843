package provider_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/internal/modeltest"
)

var (
	picture  = agent.File{Name: "dot.png", MediaType: "image/png", Data: []byte("PNG")}
	document = agent.File{MediaType: "Application/PDF; x=y", Data: []byte("PDF")}
	linked   = agent.File{MediaType: "image/jpg", URL: "https://files.invalid/a.jpg"}
)

func shows(files ...agent.File) agent.Message {
	return agent.Message{Role: agent.RoleUser, Files: files}
}

func sentFiles(r modeltest.Request, role string) (files []string) {
	for _, m := range r.Messages {
		if m.Role == role {
			files = append(files, m.Files...)
		}
	}
	return files
}

func TestFilesReachTheModel(t *testing.T) {
	files := []agent.File{picture, document, linked}
	want := []string{"data:image/png;base64,UE5H", "data:application/pdf;base64,UERG", linked.URL}
	calls := agent.Message{Role: agent.RoleAssistant, Calls: busyCalls}
	results := []agent.Message{agent.ToolMessage(agent.ToolResult{CallID: "call_a", Files: files}), agent.ToolMessage(agent.ToolResult{CallID: "call_b"})}
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, server := a.start(t, always(modeltest.Reply{Text: "Seen."}))
		generate(t, model, ask(shows(files...)))
		equal(t, "a user's", want, sentFiles(lastRequest(server), "user"))
		generate(t, model, ask(shows(document)))
		equal(t, "a document alone", want[1:2], sentFiles(lastRequest(server), "user"))

		generate(t, model, ask(calls, results[0], results[1]))
		equal(t, "a tool's, after all results", want, sentFiles(lastRequest(server), "user"))

		if a.format != modeltest.Chat {
			generate(t, a.connect(t, server, asVendor(server)), ask(calls, results[0], results[1]))
			equal(t, "a tool's, at the vendor", want, sentFiles(lastRequest(server), "tool"))
		}
	})
}

func TestTextFilesGoAsText(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, server := a.start(t, always(modeltest.Reply{Text: "Read."}))
		for kind, data := range map[string]string{
			"text/csv": "größe", "application/ld+json": "\uFEFFgröße",
			"text/plain": "\xff\xfeg\x00r\x00\xf6\x00\xdf\x00e\x00", "text/plain; charset=iso-8859-1": "gr\xf6\xdfe",
		} {
			generate(t, model, ask(shows(agent.File{Name: "a", MediaType: kind, Data: []byte(data)})))
			if got := lastRequest(server).Last().Text; !strings.HasSuffix(got, ">\ngröße\n</file>") {
				t.Errorf("%s was sent as %q", kind, got)
			}
		}
	})
}

func TestFileThatCannotBeSentIsAnError(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, nil, canned(500, "", "", func(*http.Request) { t.Error("it was sent") }))
		for want, f := range map[string]agent.File{
			"needs a MediaType": {Data: []byte("x")},
			"either Data or":    {MediaType: "image/png"},
			"http or https":     {MediaType: "image/png", URL: "file:///a.png"},
			"not UTF-8":         {MediaType: "text/plain", Data: []byte("gr\xf6")},
			"clip.mp4":          {Name: "clip.mp4", MediaType: "video/mp4", Data: []byte("x")},
		} {
			_, err := model.Generate(t.Context(), ask(shows(f)))
			wantError(t, err, agent.ErrUnsupportedFile, want)
			wantError(t, err, agent.ErrInvalidRequest, want)
		}
	})
}

func TestFileThatTheProviderRefusesIsNamed(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, always(modeltest.Reply{Status: 400, Error: "unknown variant `image_url`, expected `text`"}))
		_, err := model.Generate(t.Context(), ask(shows(picture)))
		if refused, ok := errors.AsType[*agent.FileError](err); !ok || refused.Name != picture.Name {
			t.Errorf("got %v", err)
		}
		_, err = model.Generate(t.Context(), ask())
		equal(t, "without files", false, errors.Is(err, agent.ErrUnsupportedFile))
	})
}
