package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/pgmemory"
	"github.com/superstep/superstep/memory/sqlitememory"
	"github.com/superstep/superstep/yamlgraph"
)

var firstKey, secondKey = strings.Repeat("0123456789abcdef", 4), strings.Repeat("fedcba9876543210", 4)

// withKeys returns a shell in the same folder, with these keys.
func (s *shell) withKeys(keys string) *shell {
	other := newShell(s.T, "SUPERSTEP_STORE_KEY="+keys)
	other.dir = s.dir
	return other
}

func TestAKeyKeepsARunOutOfTheFolder(t *testing.T) {
	keyless := newShell(t)
	sh := keyless.withKeys(firstKey)
	r := sh.report(3, "graph", "run", example(t, "web_research_blog"), "--task", "the secret task", "--model", "rehearsal")
	sh.run(0, "approve", "reject", "--run-id", r.RunID, "--item", "1", "--reason", "the secret reason")
	sh.run(0, "approve", "accept", "--run-id", r.RunID, "--item", "2", "--edit-params", `{"query": "the secret query"}`, "--execute")
	expect.Contains(t, sh.run(0, "runs", "show", r.RunID).stdout, "the secret task", "the secret query")
	expect.Equal(t, len(sh.events(r.RunID, yamlgraph.EventToolCall)), 1)
	sh.keeps(firstKey)

	expect.Contains(t, keyless.run(1, "runs", "list").stderr, "no key was given", "$SUPERSTEP_STORE_KEY")
	keyless.keeps("the secret")
	expect.Contains(t, sh.withKeys(secondKey).run(1, "runs", "show", r.RunID).stderr, "wrong key")
	expect.Contains(t, sh.withKeys("").run(2, "runs", "list").stderr, "the key is empty")
}

func TestRekey(t *testing.T) {
	sh := newShell(t)
	r := sh.report(3, "graph", "run", example(t, "web_research_blog"), "--task", "the secret task", "--model", "rehearsal")
	sh.run(2, "runs", "rekey")
	expect.Contains(t, sh.withKeys(firstKey).run(1, "runs", "list").stderr, "not encrypted", "rekey")

	sh.withKeys(firstKey+",plaintext").run(0, "runs", "rekey")
	expect.Equal(t, strings.Contains(sh.read(".superstep/runs.db"), "the secret task"), false)
	sh.withKeys(secondKey+", "+firstKey).run(0, "runs", "rekey")
	sh.withKeys(firstKey).run(1, "runs", "list")
	expect.Contains(t, sh.withKeys(secondKey).run(0, "runs", "show", r.RunID).stdout, "the secret task")
}

func TestRekeyRefusesAFolderWithNoStore(t *testing.T) {
	expect.Contains(t, newShell(t).withKeys(firstKey+",plaintext").run(1, "runs", "rekey").stderr, "no store to rewrite")
}

func TestRekeyCoversMemory(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		sh := newShell(t)
		expect.NoError(sh, os.MkdirAll(filepath.Join(sh.dir, ".superstep"), 0o700))
		file, err := sqlite.Open(t.Context(), filepath.Join(sh.dir, ".superstep", "runs.db"))
		expect.NoError(sh, err)
		defer file.Close()
		rekeyMemory(sh, file, sqlitememory.Open)
		sh.keeps("the secret")
	})
	t.Run("postgres", func(t *testing.T) {
		sh, dsn := newShell(t), pgtest.New(t).DSN(t)
		db, err := postgres.Open(t.Context(), dsn)
		expect.NoError(sh, err)
		defer db.Close()
		rekeyMemory(sh, db, pgmemory.Open, "--postgres", dsn)
	})
}

type memoryOpener func(context.Context, checkpoint.Store, ...memory.Option) (*memory.Store, error)

// rekeyMemory puts an item in the store, which the command encrypts and then gives
// another key. After each, that key alone must read it.
func rekeyMemory(sh *shell, store checkpoint.Store, open memoryOpener, flags ...string) {
	ctx := sh.Context()
	notes := func(store checkpoint.Store) memory.Collection[string] {
		items, err := open(ctx, store)
		expect.NoError(sh, err)
		return memory.Of[string](items, "notes")
	}
	expect.NoError(sh, notes(store).Put(ctx, "k", "the secret note"))
	old := "plaintext"
	for _, text := range []string{firstKey, secondKey} {
		sh.withKeys(text+","+old).run(0, append([]string{"runs", "rekey"}, flags...)...)
		key, err := encrypted.ParseKey(text)
		expect.NoError(sh, err)
		locked, err := encrypted.Open(ctx, store, key)
		expect.NoError(sh, err)
		item, err := notes(locked).Get(ctx, "k")
		expect.NoError(sh, err)
		expect.Equal(sh.T, item.Value, "the secret note")
		old = text
	}
}
