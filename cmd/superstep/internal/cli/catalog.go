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

func (a *app) patternsDir() string { return filepath.Join(a.dir, "patterns") }

// catalog loads the installed workflows.
func (a *app) catalog() ([]installed, error) {
	var all []installed
	err := fs.WalkDir(os.DirFS(a.patternsDir()), ".", func(name string, entry fs.DirEntry, err error) error {
		if ext := strings.ToLower(filepath.Ext(name)); err != nil || entry.IsDir() || ext != ".yaml" && ext != ".yml" {
			return err
		}
		next := installed{path: filepath.Join(a.patternsDir(), filepath.FromSlash(name))}
		next.workflow, next.err = yamlgraph.LoadFS(anyPath{}, next.path)
		all = append(all, next)
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", a.patternsDir(), err)
	}
	return all, nil
}

// find loads the workflow at a path, or else the installed one with that id.
func (a *app) find(name string) (*yamlgraph.Workflow, error) {
	info, err := os.Stat(name)
	if err == nil && !info.IsDir() || errors.Is(err, fs.ErrPermission) {
		return yamlgraph.LoadFS(anyPath{}, name)
	}
	all, err := a.catalog()
	if err != nil {
		return nil, err
	}
	var found []installed
	var names []string
	broken := 0
	for _, i := range all {
		if names = append(names, i.name()); i.name() == name {
			found = append(found, i)
		}
		if i.err != nil {
			broken++
		}
	}
	switch near, similar := suggest.Nearest(name, slices.Values(names)); {
	case len(found) == 1:
		return found[0].workflow, found[0].err
	case len(found) > 1:
		return nil, fmt.Errorf("both %s and %s are called %q; give the path of one", found[0].path, found[1].path, name)
	case similar:
		return nil, fmt.Errorf("there is no file or installed workflow %q; did you mean %q?", name, near)
	case broken > 0:
		return nil, fmt.Errorf("there is no file or valid installed workflow %q; %q shows the files with errors", name, a.command("graph", "list"))
	}
	return nil, fmt.Errorf("there is no file %q, and no workflow with that id in %s", name, a.patternsDir())
}
