package yamlgraph

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// An editRule says what becomes of a file with text that the run did not write, or
// of a file or folder in an artifact's way. That is someone's work, and is never lost.
type editRule int

const (
	moveEdits  editRule = iota // new work takes its name
	leaveEdits                 // the run has nothing newer, so it stays
)

// A folder keeps copies of a run's artifacts on disk. The state is the record; the
// folder is output, which no node reads.
type folder struct {
	open func(context.Context) (*os.Root, error) // nil if the host keeps no folder
}

// saveOutput saves an output, which for a judge is its verdict as JSON, and returns
// the write that records the file.
func saveOutput(ctx context.Context, f folder, name string, output Output) (state.Write, error) {
	file := map[string]string{name: output.Text}
	if output.Verdict != nil {
		text, err := json.MarshalIndent(output.Verdict, "", "  ")
		if err != nil {
			return nil, err
		}
		file[name] = string(text) + "\n"
	}
	return filesChannel.Write(file), f.save(ctx, file, moveEdits)
}

// save writes files, by path. The nodes of a run take turns, so that none finds
// another's work half done.
func (f folder) save(ctx context.Context, files map[string]string, rule editRule) error {
	if f.open == nil || len(files) == 0 {
		return nil
	}
	unlock, err := graph.Lock(ctx, "yamlgraph/folder")
	if err != nil {
		return err
	}
	defer unlock()
	root, err := f.open(ctx)
	if err != nil {
		return fmt.Errorf("open the artifacts folder: %w", err)
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := saveFile(ctx, root, name, files[name], rule); err != nil {
			return fmt.Errorf("save the artifact %q: %w", name, err)
		}
	}
	return nil
}

func saveFile(ctx context.Context, root *os.Root, name, text string, rule editRule) error {
	wanted := sha256.Sum256([]byte(text))
	obstacle, err := findObstacle(root, name)
	if err != nil {
		return err
	}
	var found []byte
	if obstacle == "" {
		found, err = digestOf(root, name)
		if err != nil {
			return err
		}
	}
	own, err := recordSave(ctx, name, wanted[:], found)
	if err != nil || slices.Equal(found, wanted[:]) {
		return err
	}
	if found != nil && !own {
		obstacle = name
	}
	if obstacle != "" && rule == leaveEdits {
		graph.Emit(ctx, Event{Name: EventArtifactKept, Artifact: obstacle})
		return nil
	}
	if obstacle != "" {
		aside, err := moveAside(root, obstacle)
		if err != nil {
			return err
		}
		graph.Emit(ctx, Event{Name: EventArtifactKept, Artifact: aside})
	}
	return replaceFile(root, name, text)
}

// findObstacle returns the path of a file that stands where name needs a folder, or of
// a folder that has the name itself, or else "".
func findObstacle(root *os.Root, name string) (string, error) {
	for _, part := range append(foldersOf(name), name) {
		info, err := root.Lstat(part)
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		if part == name && info.IsDir() || part != name && info.Mode().IsRegular() {
			return part, nil
		}
	}
	return "", nil
}

// recordSave notes the digest that a file is about to have, and reports whether the run
// also wrote the one that was found. It comes before the file is written, so that after
// a crash the run still knows its own work.
func recordSave(ctx context.Context, name string, wanted, found []byte) (own bool, err error) {
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		entry := savedEntry(ctx, name, wanted)
		if _, ok := entry.Get(tx); !ok {
			entry.Put(tx, true)
		}
		_, own = savedEntry(ctx, name, found).Get(tx)
		return nil
	})
	return own, err
}

// savedEntry says that the run has saved some text under a name. Many file systems
// ignore case. Stored runs hold these keys, so their spelling cannot change.
func savedEntry(ctx context.Context, name string, digest []byte) graph.Entry[bool] {
	return graph.RunEntry[bool]("yamlgraph/saved/" + entryName(ctx, strings.ToLower(name)+string(digest)))
}

// entryName makes text fit for a journal key: short, and private.
func entryName(ctx context.Context, text string) string {
	return graph.Disguise(ctx, fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
}

// digestOf returns nil if there is no ordinary file of that name.
func digestOf(root *os.Root, name string) ([]byte, error) {
	info, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}

// moveAside renames draft.md to draft.edited-1.md, or the next that is free.
func moveAside(root *os.Root, name string) (string, error) {
	ext := path.Ext(name)
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.edited-%d%s", strings.TrimSuffix(name, ext), n, ext)
		_, err := root.Lstat(aside)
		if errors.Is(err, fs.ErrNotExist) {
			return aside, root.Rename(name, aside)
		}
		if err != nil {
			return "", err
		}
	}
}

// replaceFile renames a new file into place, so that a reader never sees half of
// it, and a link of that name is replaced and not followed.
func replaceFile(root *os.Root, name, text string) error {
	dir := path.Dir(name)
	if err := root.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	draft := path.Join(dir, "."+rand.Text())
	err := root.WriteFile(draft, []byte(text), 0o644)
	if err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft) // it may never have been made
	}
	return err
}
