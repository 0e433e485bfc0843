// Package settings decides which model and tools a run gets, from the settings
// file, the environment, what the run remembers and the flags.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// FileName is the settings file's name in the command's folder.
const FileName = "settings.yaml"

const maxFileSize = 256 << 10

// A File is a settings file. Its top level is the profile that the others add to.
type File struct {
	Profile  `yaml:",inline"`
	Profiles map[string]Profile `yaml:"profiles"`
	Servers  map[string]Server  `yaml:"mcp_servers"`

	path string
}

// A Profile is a model and tools. It names secrets, and never holds one.
type Profile struct {
	Model         string         `yaml:"model"`
	BaseURL       string         `yaml:"base_url"`
	APIKeyEnv     string         `yaml:"api_key_env"`
	Extra         map[string]any `yaml:"extra"`
	MaxTokens     int            `yaml:"max_tokens"`
	ContextTokens int            `yaml:"context_tokens"`
	SearchURL     string         `yaml:"search_url"`
	SearchTool    string         `yaml:"search_tool"`
	Files         string         `yaml:"files"`
	MCP           []string       `yaml:"mcp"` // nil for every server
}

// A Server is an MCP server.
type Server struct {
	Command    []string          `yaml:"command"`
	Env        map[string]string `yaml:"env"`
	PassEnv    []string          `yaml:"pass_env"`
	URL        string            `yaml:"url"`
	TokenEnv   string            `yaml:"token_env"`
	Prefix     *string           `yaml:"prefix"`
	Unattended []string          `yaml:"unattended"`
}

// Read reads the settings file at path.
func Read(path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return File{path: path}, fmt.Errorf("read the settings: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return File{}, fmt.Errorf("read the settings: %w", err)
	}
	if len(text) > maxFileSize {
		return File{}, fmt.Errorf("%s is larger than the limit of %d KiB", path, maxFileSize>>10)
	}
	f := File{path: path}
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithKnownFields())
	if err != nil {
		return File{}, err
	}
	if err := loader.Load(&f); err != nil && !errors.Is(err, io.EOF) {
		return File{}, explain(path, err)
	}
	if more := (yaml.Node{}); !errors.Is(loader.Load(&more), io.EOF) {
		return File{}, fmt.Errorf("%s holds a second YAML document; remove the --- before it", path)
	}
	return f, f.check()
}

var (
	unknownField = regexp.MustCompile(`^field (.*) not found in type settings\.(\w+)$`)
	wrongType    = regexp.MustCompile(`(?s)^cannot construct .* into (\S+)$`)
	envName      = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

// explain words the parser's first complaint. It quotes no value, since one may
// be a secret that does not belong in the file.
func explain(path string, err error) error {
	problem, ok := errors.AsType[*yaml.LoadError](err)
	if all, many := errors.AsType[*yaml.LoadErrors](err); many && len(all.Errors) > 0 {
		problem, ok = all.Errors[0], true
	}
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	message := problem.Message
	if m := unknownField.FindStringSubmatch(message); m != nil {
		message = fmt.Sprintf("%q is not a setting; here you can set %s", m[1], fieldsOf(m[2]))
	} else if m := wrongType.FindStringSubmatch(message); m != nil {
		switch {
		case strings.HasPrefix(m[1], "[]"):
			message = "this must be a list, such as [a, b]"
		case m[1] == "int":
			message = "this must be a whole number"
		case strings.HasSuffix(m[1], "string") && !strings.HasPrefix(m[1], "map"):
			message = "this must be text; put it in quotes"
		default:
			message = "this must be a map of name: value lines"
		}
	} else {
		message += "; the file must be YAML in UTF-8 or UTF-16, indented with spaces"
	}
	if problem.Mark.Line == 0 {
		return fmt.Errorf("%s: %s", path, message)
	}
	return fmt.Errorf("%s:%d:%d: %s", path, problem.Mark.Line, problem.Mark.Column, message)
}

func fieldsOf(kind string) string {
	const profile = "model, base_url, api_key_env, extra, max_tokens, context_tokens, search_url, search_tool, files, mcp"
	switch kind {
	case "Server":
		return "command, env, pass_env, url, token_env, prefix, unattended"
	case "File":
		return profile + ", profiles, mcp_servers"
	}
	return profile
}

// check finds the mistakes in the file, and anchors its paths at its folder.
func (f *File) check() error {
	if err := f.checkProfile(&f.Profile); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Profiles)) {
		p := f.Profiles[name]
		if err := f.checkProfile(&p); err != nil {
			return fmt.Errorf("%s: profile %q: %w", f.path, name, err)
		}
		f.Profiles[name] = p
	}
	for _, name := range slices.Sorted(maps.Keys(f.Servers)) {
		s := f.Servers[name]
		if (len(s.Command) == 0) == (s.URL == "") {
			return fmt.Errorf("%s: MCP server %q needs either command or url", f.path, name)
		}
		if err := checkEnvNames("pass_env and token_env", append(slices.Clip(s.PassEnv), s.TokenEnv)...); err != nil {
			return fmt.Errorf("%s: MCP server %q: %w", f.path, name, err)
		}
	}
	return nil
}

func (f *File) checkProfile(p *Profile) error {
	for _, name := range p.MCP {
		if _, ok := f.Servers[name]; !ok {
			return fmt.Errorf("mcp names %q, which mcp_servers lacks", name)
		}
	}
	if p.MaxTokens < 0 || p.ContextTokens < 0 {
		return errors.New("max_tokens and context_tokens must not be negative")
	}
	if p.SearchURL != "" && p.SearchTool != "" {
		return errors.New("set either search_url or search_tool")
	}
	if p.Files != "" && !filepath.IsAbs(p.Files) {
		p.Files = filepath.Join(filepath.Dir(f.path), p.Files)
	}
	return checkEnvNames("api_key_env", p.APIKeyEnv)
}

// checkEnvNames does not quote a bad name, which is most often the secret itself.
func checkEnvNames(field string, names ...string) error {
	for _, name := range names {
		if name != "" && !envName.MatchString(name) {
			return fmt.Errorf("%s must name an environment variable in capitals, such as MY_KEY, and not hold its value", field)
		}
	}
	return nil
}
