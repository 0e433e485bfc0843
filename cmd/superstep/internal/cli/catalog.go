package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/superstep/superstep/internal/suggest"
	"github.com/superstep/superstep/yamlgraph"
)

// anyPath opens paths as the user typed them, which is how findings then name them.
type anyPath struct{}

func (anyPath) Open(name string) (fs.File, error) { return os.Open(name) }

// An installed is a file in the folder of workflows.
type installed struct {
	path     string
	workflow *yamlgraph.Workflow // nil if it did not load
	err      error
}

// name is the workflow's id, or for a file that has errors its own name.
func (i installed) name() string {
	if i.workflow != nil {
		return i.workflow.ID
	}
	return strings.TrimSuffix(filepath.Base(i.path), filepath.Ext(i.path))
}

// A catalog finds workflows, by path or among those that are installed.
type catalog struct{ home homeFlags }

func (c catalog) dir() string { return filepath.Join(c.home.dir, "patterns") }

// all loads the installed workflows.
func (c catalog) all() ([]installed, error) {
	var all []installed
	err := fs.WalkDir(os.DirFS(c.dir()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !entry.IsDir() && isYAML(name) {
			path := filepath.Join(c.dir(), filepath.FromSlash(name))
			w, err := yamlgraph.LoadFS(anyPath{}, path)
			all = append(all, installed{path: path, workflow: w, err: err})
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", c.dir(), err)
	}
	return all, nil
}

func isYAML(name string) bool {
	ext := strings.ToLower(filepath.Ext(name))
	return ext == ".yaml" || ext == ".yml"
}

// find loads the workflow at a path, or else the installed one with that id.
func (c catalog) find(name string) (*yamlgraph.Workflow, error) {
	info, err := os.Stat(name)
	if err == nil && !info.IsDir() || errors.Is(err, fs.ErrPermission) {
		return yamlgraph.LoadFS(anyPath{}, name)
	}
	all, err := c.all()
	if err != nil {
		return nil, err
	}
	var found []installed
	for _, i := range all {
		if i.name() == name {
			found = append(found, i)
		}
	}
	switch len(found) {
	case 0:
		return nil, c.notFound(name, all)
	case 1:
		return found[0].workflow, found[0].err
	}
	return nil, fmt.Errorf("both %s and %s are called %q; give the path of one", found[0].path, found[1].path, name)
}

// notFound gives the likeliest reason why none of all has that name.
func (c catalog) notFound(name string, all []installed) error {
	var names []string
	for _, i := range all {
		names = append(names, i.name())
	}
	if near, ok := suggest.Nearest(name, slices.Values(names)); ok {
		return fmt.Errorf("there is no file or installed workflow %q; did you mean %q?", name, near)
	}
	if slices.ContainsFunc(all, func(i installed) bool { return i.err != nil }) {
		return fmt.Errorf("there is no file or valid installed workflow %q; %q shows the files with errors", name, c.home.commandLine(verbGraph, "list"))
	}
	return fmt.Errorf("there is no file %q, and no workflow with that id in %s", name, c.dir())
}
