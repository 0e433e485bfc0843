package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func read(t *testing.T, text string) (File, error) {
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestMistakesAreNamedWithoutTheirValues(t *testing.T) {
	for text, says := range map[string]string{
		"model: a\napi_key: sk-secret\n":            `:2:1: "api_key" is not a setting; here you can set model, base_url, api_key_env`,
		"profiles:\n  a: {mode: x}\n":               `:2:7: "mode" is not a setting`,
		"api_key_env: sk-secret\n":                  "must name an environment variable",
		"mcp_servers:\n  a: {command: sk-secret}\n": ":2:16: this must be a list",
		"profiles: sk-secret\n":                     ":1:11: this must be a map",
		"model: [sk-secret]\n":                      ":1:8: this must be text",
		"model: a\nmodel: b\n":                      ":2:1: ",
		"profiles:\n\ta: {}\n":                      "indented with spaces",
		"model: a\n---\nmodel: b\n":                 "second YAML document",
		"mcp: [a]\n":                                `mcp names "a"`,
		"mcp_servers: {a: {}}\n":                    "either command or url",
		strings.Repeat("#", maxFileSize+1):          "limit",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "sk-") {
			t.Errorf("%.50q: got %v, want %q", text, err, says)
		}
	}
	for _, text := range []string{"", "# nothing yet\n", "---\nprofiles:\n  a:\n", "mcp_servers: {a: {command: [x, 1], env: {PORT: 80, ON: true}}}\n"} {
		if _, err := read(t, text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestChoose(t *testing.T) {
	file, err := read(t, `model: openai:top
base_url: https://proxy.example/v1
api_key_env: PROXY_KEY
profiles:
  small: {model: "openai:small"}
  claude: {model: "anthropic:c"}
  lab: {model: "qwen3:8b", base_url: "http://lab.example/v1", api_key_env: LAB_KEY}
`)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"} {
		t.Setenv(name, "")
	}
	for _, c := range []struct {
		env, profile string
		flags        Profile
		want         string
	}{
		{"", "", Profile{}, "openai:top https://proxy.example/v1 PROXY_KEY"},
		{"ollama:env", "", Profile{}, "ollama:env http://127.0.0.1:11434/v1 SUPERSTEP_API_KEY"},
		{"", "small", Profile{}, "openai:small https://proxy.example/v1 PROXY_KEY"},
		{"ollama:env", "small", Profile{}, "openai:small https://proxy.example/v1 PROXY_KEY"},
		{"ollama:env", "", Profile{Model: "openai:flag"}, "openai:flag https://proxy.example/v1 PROXY_KEY"},
		{"", "", Profile{Model: "Anthropic:C"}, "anthropic:C https://api.anthropic.com ANTHROPIC_API_KEY"},
		{"", "claude", Profile{}, "anthropic:c https://api.anthropic.com ANTHROPIC_API_KEY"},
		{"", "lab", Profile{}, "qwen3:8b http://lab.example/v1 LAB_KEY"},
		{"", "lab", Profile{BaseURL: "http://other.example"}, "qwen3:8b http://other.example SUPERSTEP_API_KEY"},
		{"", "lab", Profile{Model: "openai:flag"}, "openai:flag https://proxy.example/v1 PROXY_KEY"},
		{"", "", Profile{Model: "anthropic:c", BaseURL: "http://other.example"}, "anthropic:c http://other.example SUPERSTEP_API_KEY"},
	} {
		t.Setenv("SUPERSTEP_MODEL", c.env)
		first, err := file.Choose(c.profile, nil, c.flags)
		t.Setenv("SUPERSTEP_MODEL", "ollama:changed")
		again, later := file.Choose(c.profile, first.Labels(), Profile{})
		for _, choice := range []Choice{first, again} {
			if got := choice.Model + " " + choice.address() + " " + choice.keyEnv(); got != c.want || err != nil || later != nil {
				t.Errorf("%+v: got %q, %v, %v", c, got, err, later)
			}
		}
	}
}
