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
	"sync"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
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
	bare  checkpoint.Store // Store, without any encryption around it
	dir   string
}

// IfMissing says what [Open] does when there is no SQLite file yet.
type IfMissing int

const (
	ReadAsEmpty IfMissing = iota // so that a command which only reads makes no folder
	Create
)

// Open opens the PostgreSQL store at dsn, or if that is empty the SQLite file in dir.
// If there are keys, it is encrypted with the first.
func Open(ctx context.Context, dir, dsn string, keys []encrypted.Key, missing IfMissing) (*Home, error) {
	store, err := openStore(ctx, dir, dsn, missing)
	if err != nil {
		return nil, err
	}
	home := &Home{Store: store, bare: store, dir: dir}
	err = home.unlock(ctx, keys)
	if err != nil {
		return nil, errors.Join(err, home.Close())
	}
	return home, nil
}

func openStore(ctx context.Context, dir, dsn string, missing IfMissing) (checkpoint.Store, error) {
	if dsn != "" {
		return postgres.Open(ctx, dsn)
	}
	path := filepath.Join(dir, storeFile)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && missing == ReadAsEmpty {
		return checkpoint.NewMemory(), nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return sqlite.Open(ctx, path)
}

// Close closes the store.
func (h *Home) Close() error {
	if store, ok := h.bare.(io.Closer); ok {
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
		if _, err := os.Lstat(h.Folder(id)); err == nil {
			continue // a pruned run has left its artifacts here
		}
		_, _, err := h.Store.Read(ctx, id)
		if errors.Is(err, checkpoint.ErrNotFound) {
			return id, nil
		}
		if err != nil {
			return "", err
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
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		root, err = descend(root, name)
		if err != nil {
			return nil, err
		}
	}
	return root, nil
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

// Compile makes w's graph, which keeps its runs, artifacts and logs in the home. Each
// event also goes to show. A log that cannot be written stops no run: warn is told once.
func (h *Home) Compile(w *yamlgraph.Workflow, host yamlgraph.Host, show func(yamlgraph.Event), warn func(error)) (*graph.Graph, error) {
	var warned sync.Once
	listen := func(e yamlgraph.Event) {
		if err := h.log(e); err != nil {
			warned.Do(func() { warn(fmt.Errorf("the run goes on, but its log is incomplete: %w", err)) })
		}
		show(e)
	}
	host.Artifacts = h.openArtifacts
	return w.Compile(host, graph.WithCheckpointer(h.Store), w.WithEvents(listen))
}

// openArtifacts opens the artifacts folder of the run that ctx belongs to.
func (h *Home) openArtifacts(ctx context.Context) (*os.Root, error) {
	task, _ := graph.Current(ctx)
	return h.openFolder(task.Thread, artifactsDir)
}

// log adds an event to its run's log.
func (h *Home) log(e yamlgraph.Event) error {
	line, err := json.Marshal(h.loggable(e))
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
