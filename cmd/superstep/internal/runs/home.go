// Package runs keeps the command's runs: their store, their folders and their logs.
package runs

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/termtext"
	"github.com/superstep/superstep/yamlgraph"
)

const (
	storeFile    = "runs.db"
	runsDir      = "runs"
	artifactsDir = "artifacts"
	eventsFile   = "pattern_events.jsonl"
)

// A Home is the command's folder, and the store that goes with it.
type Home struct {
	Store checkpoint.Store
	dir   string
}

// Open opens the PostgreSQL store at dsn, or if that is empty the SQLite file in
// dir. Unless create is set, a missing file reads as an empty store and is not made.
func Open(ctx context.Context, dir, dsn string, create bool) (*Home, error) {
	h := &Home{dir: dir}
	path := filepath.Join(dir, storeFile)
	_, err := os.Stat(path)
	switch {
	case dsn != "":
		h.Store, err = postgres.Open(ctx, dsn)
	case errors.Is(err, fs.ErrNotExist) && !create:
		h.Store, err = checkpoint.NewMemory(), nil
	default:
		if err = os.MkdirAll(dir, 0o700); err == nil {
			h.Store, err = sqlite.Open(ctx, path)
		}
	}
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Close closes the store.
func (h *Home) Close() error {
	if store, ok := h.Store.(io.Closer); ok {
		return store.Close()
	}
	return nil
}

// Private returns the paths in a home that hold other runs' work.
func Private(dir string) []string {
	return []string{filepath.Join(dir, storeFile), filepath.Join(dir, runsDir)}
}

// NewID returns eight characters that name no run in the store, and no folder.
func (h *Home) NewID(ctx context.Context) (string, error) {
	for {
		var random [4]byte
		_, _ = rand.Read(random[:]) // it never fails
		id := hex.EncodeToString(random[:])
		_, _, err := h.Store.Read(ctx, id)
		if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
			return "", err
		}
		if _, missing := os.Lstat(h.Folder(id)); err != nil && missing != nil {
			return id, nil
		}
	}
}

// Folder returns the path of a run's folder, for showing it.
func (h *Home) Folder(id string) string { return filepath.Join(h.dir, runsDir, id) }

// openFolder opens a folder below that of all runs, making it if need be.
func (h *Home) openFolder(names ...string) (*os.Root, error) {
	all := filepath.Join(h.dir, runsDir)
	if err := os.MkdirAll(all, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(all)
	for i := 0; i < len(names) && err == nil; i++ {
		root, err = descend(root, names[i])
	}
	return root, err
}

// descend closes parent, and opens the folder in it. A link is refused, even one
// that stays inside parent, where it could lead to another run.
func descend(parent *os.Root, name string) (*os.Root, error) {
	defer parent.Close()
	if err := parent.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is a link or a file, and must be a folder", filepath.Join(parent.Name(), name))
	}
	return parent.OpenRoot(name)
}

// Artifacts is a [yamlgraph.Host.Artifacts] for every run in the home.
func (h *Home) Artifacts(ctx context.Context) (*os.Root, error) {
	task, _ := graph.Current(ctx)
	return h.openFolder(task.Thread, artifactsDir)
}

// Log adds an event to its run's log.
func (h *Home) Log(e yamlgraph.Event) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	root, err := h.openFolder(e.Run)
	if err != nil {
		return err
	}
	defer root.Close()
	file, err := root.OpenFile(eventsFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(termtext.JSON(line), '\n'))
	return errors.Join(err, file.Close())
}

// RemoveFolder deletes a run's artifacts and log.
func (h *Home) RemoveFolder(id string) error {
	root, err := h.openFolder()
	if err != nil {
		return err
	}
	defer root.Close()
	return root.RemoveAll(id)
}
