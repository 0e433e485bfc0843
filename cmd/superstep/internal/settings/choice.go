package settings

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Choice is the model and tools of one run.
type Choice struct {
	Profile
	name    string
	file    File
	workDir string // what the file tools see if no folder is named
}

// The labels under which a run remembers its choice.
const (
	LabelModel    = "model"
	LabelProfile  = "profile"
	LabelSettings = "settings"
)

// Choose lays these over each other, the last on top: the file's top level, the
// environment, the named profile, what a run remembers, and the flags.
func (f File) Choose(profile string, remembered map[string]string, flags Profile) (Choice, error) {
	named, ok := f.Profiles[profile]
	if !ok && profile != "" {
		if len(f.Profiles) == 0 {
			return Choice{}, fmt.Errorf("there is no profile %q: add it under profiles in %s, or leave the name out", profile, f.path)
		}
		return Choice{}, fmt.Errorf("there is no profile %q: %s has %s", profile, f.path, strings.Join(slices.Sorted(maps.Keys(f.Profiles)), ", "))
	}
	if named.Model == "" && (named.BaseURL != "" || named.APIKeyEnv != "") {
		named.Model = f.Model // which is what they were written for
	}
	c := Choice{name: profile, file: f, Profile: merge(
		f.Profile,
		Profile{Model: os.Getenv("SUPERSTEP_MODEL"), SearchURL: os.Getenv("SEARXNG_URL")},
		named,
		Profile{
			Model: remembered[LabelModel], BaseURL: remembered["base_url"],
			SearchURL: remembered["search_url"], SearchTool: remembered["search_tool"], Files: remembered["files"],
		},
		flags,
	)}
	if was := remembered[LabelModel]; was != "" && (was == Rehearsal) != (c.Model == Rehearsal) {
		return Choice{}, fmt.Errorf("the run began with the model %s, and a rehearsal and a real run cannot turn into each other; start a new run", was)
	}
	var err error
	if c.workDir, err = filepath.Abs(remembered["work_dir"]); err == nil && c.Files != "" {
		c.Files, err = filepath.Abs(c.Files)
	}
	return c, err
}

// merge takes each setting from the last layer that has it.
func merge(layers ...Profile) (p Profile) {
	for _, layer := range layers {
		p.Model, p.Files = cmp.Or(layer.Model, p.Model), cmp.Or(layer.Files, p.Files)
		if layer.SearchURL != "" || layer.SearchTool != "" {
			p.SearchURL, p.SearchTool = layer.SearchURL, layer.SearchTool
		}
		if layer.MCP != nil {
			p.MCP = layer.MCP
		}
	}
	if prefix, _, _ := strings.Cut(p.Model, ":"); providerOf(p.Model) != viaCompatible {
		p.Model = providerOf(p.Model) + p.Model[len(prefix):] // in lower case
	}
	// An address, a key, a limit and extra fields belong to the model that they were
	// set for, and a key to its address. They never carry over to another provider.
	for _, layer := range layers {
		if layer.Model != "" && providerOf(layer.Model) != providerOf(p.Model) {
			continue
		}
		if layer.BaseURL != "" && !sameURL(layer.BaseURL, p.address()) {
			p.BaseURL, p.APIKeyEnv = layer.BaseURL, ""
		}
		p.APIKeyEnv = cmp.Or(layer.APIKeyEnv, p.APIKeyEnv)
		p.ContextTokens = cmp.Or(layer.ContextTokens, p.ContextTokens)
		p.MaxTokens = cmp.Or(layer.MaxTokens, p.MaxTokens)
		if layer.Extra != nil {
			p.Extra = layer.Extra
		}
	}
	return p
}

// Labels returns what a run is to remember. An address that may hold a secret is
// left out, and has to be given again.
func (c Choice) Labels() map[string]string {
	labels := map[string]string{LabelModel: c.Model}
	if c.Model == Rehearsal {
		return labels
	}
	maps.Copy(labels, map[string]string{
		LabelProfile: c.name, "base_url": Public(c.address()), "search_url": Public(c.SearchURL),
		"search_tool": c.SearchTool, "files": c.Files, "work_dir": c.workDir,
	})
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

// Public returns address, or nothing if it has a user or a query.
func Public(address string) string {
	if u, err := url.Parse(address); err != nil || u.User != nil || u.RawQuery != "" {
		return ""
	}
	return address
}

func sameURL(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") }
