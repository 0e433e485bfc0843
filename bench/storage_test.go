package bench

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/state"
)

// messages are 1 KiB each, and do not compress.
var messages = sync.OnceValue(func() []string {
	all, raw, random := make([]string, 512), make([]byte, 768), rand.NewChaCha8([32]byte{})
	for i := range all {
		must(random.Read(raw))
		all[i] = base64.StdEncoding.EncodeToString(raw)
	}
	return all
})

func message(i int) string { return messages()[i%len(messages())] }

func say(_ context.Context, s state.Snapshot) (state.Update, error) {
	n := count.Get(s)
	return state.Update{count.Write(n + 1), items.Write([]string{message(n)})}, nil
}

type opener func(testing.TB) checkpoint.Store

func inMemory(testing.TB) checkpoint.Store { return checkpoint.NewMemory() }

func onSQLite(options ...sqlite.Option) opener {
	return func(tb testing.TB) checkpoint.Store {
		store := must(sqlite.Open(ctx, filepath.Join(tb.TempDir(), "runs.db"), options...))
		tb.Cleanup(func() { check(store.Close()) })
		return store
	}
}

var server pgtest.Server

func onPostgres(tb testing.TB) checkpoint.Store {
	store := must(postgres.Open(ctx, server.DSN(tb)))
	tb.Cleanup(func() { check(store.Close()) })
	return store
}

// chat runs steps supersteps on each of several new threads at once.
func chat(open opener, threads, steps int) setup {
	return func(tb testing.TB) func() {
		g, made := buildLoop(steps, say, open(tb), items), 0
		return func() {
			var group sync.WaitGroup
			for range threads {
				made++
				thread := g.Thread(name(made))
				group.Go(func() { expect(len(items.View(must(thread.Invoke(ctx, nil)))), steps) })
			}
			group.Wait()
		}
	}
}

func sqliteInserts(synchronous string, n int) setup {
	return func(tb testing.TB) func() {
		db := must(sql.Open("sqlite", filepath.Join(tb.TempDir(), "bare.db")))
		tb.Cleanup(func() { check(db.Close()) })
		db.SetMaxOpenConns(1)
		must(db.Exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ` + synchronous + `; CREATE TABLE bare (message TEXT)`))
		insert := must(db.Prepare(`INSERT INTO bare VALUES (?)`))
		return func() {
			for i := range n {
				must(insert.Exec(message(i)))
			}
		}
	}
}

func postgresInserts(n int) setup {
	return func(tb testing.TB) func() {
		pool := must(pgxpool.New(ctx, server.DSN(tb)))
		tb.Cleanup(pool.Close)
		must(pool.Exec(ctx, `CREATE TABLE bare (message text)`))
		return func() {
			for i := range n {
				must(pool.Exec(ctx, `INSERT INTO bare VALUES ($1)`, message(i)))
			}
		}
	}
}

// chatFile returns a closed SQLite file whose thread "chat" has run body for steps.
func chatFile(tb testing.TB, steps int, body graph.NodeFunc) string {
	path := filepath.Join(tb.TempDir(), "chat.db")
	store := must(sqlite.Open(ctx, path, sqlite.WithoutFsync()))
	must(buildLoop(steps, body, store, items).Thread("chat").Invoke(ctx, nil))
	check(store.Close())
	return path
}

func storedBytes(tb testing.TB, steps int) result {
	return result{
		row:      row{name: "Bytes stored after 5,000 such steps", overFloor: 1.5, floorIs: "the payload"},
		oursTime: float64(must(os.Stat(chatFile(tb, steps, say))).Size()), floorTime: float64(steps << 10), format: megabytes,
	}
}

// load opens the file anew each time, and State never uses a graph's cache.
func load(steps int, body graph.NodeFunc) setup {
	return func(tb testing.TB) func() {
		path := chatFile(tb, steps, body)
		return func() {
			store := must(sqlite.Open(ctx, path))
			expect(count.Get(must(buildLoop(steps, body, store, items).Thread("chat").State(ctx)).Values), steps)
			check(store.Close())
		}
	}
}

func unmarshalChat(steps int) setup {
	return func(testing.TB) func() {
		type final struct {
			Count int
			Items []string
		}
		whole := final{Count: steps}
		for i := range steps {
			whole.Items = append(whole.Items, message(i))
		}
		data := must(json.Marshal(whole))
		return func() {
			var got final
			check(json.Unmarshal(data, &got))
			expect(len(got.Items), steps)
		}
	}
}
