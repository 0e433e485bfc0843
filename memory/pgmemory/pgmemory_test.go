package pgmemory_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/internal/suite"
	"github.com/superstep/superstep/memory/pgmemory"
)

var (
	ordinary   pgtest.Server
	withVector = pgtest.Server{Pgvector: true}
)

func TestMain(m *testing.M) {
	defer ordinary.Close()
	defer withVector.Close()
	m.Run()
}

func connect(tb testing.TB, dsn string, opts ...postgres.Option) *postgres.Store {
	tb.Helper()
	db, err := postgres.Open(tb.Context(), dsn, opts...)
	expect.NoError(tb, err)
	tb.Cleanup(func() { _ = db.Close() })
	return db
}

func opener(tb testing.TB, threads checkpoint.Store) suite.Opener {
	return func(opts ...memory.Option) *memory.Store {
		store, err := pgmemory.Open(tb.Context(), threads, opts...)
		expect.NoError(tb, err)
		return store
	}
}

func plain[TB testing.TB](tb TB) suite.Opener {
	return opener(tb, connect(tb, withVector.DSN(tb), postgres.WithSchema(`My "@" $1 schema`)))
}

// withKey needs no pgvector.
func withKey[TB testing.TB](tb TB) suite.Opener {
	return opener(tb, suite.Encrypt(tb, connect(tb, ordinary.DSN(tb))))
}

func TestSuite(t *testing.T)          { suite.Run(t, plain) }
func TestSuiteEncrypted(t *testing.T) { suite.Run(t, withKey) }

func BenchmarkSearch(b *testing.B)          { suite.Benchmark(b, plain) }
func BenchmarkSearchEncrypted(b *testing.B) { suite.Benchmark(b, withKey) }

func TestOnlySearchByMeaningNeedsPgvector(t *testing.T) {
	// This role may not add extensions, whichever the server has.
	dsn := ordinary.DSN(t)
	admin := connect(t, dsn)
	guest := "guest_" + strings.ToLower(rand.Text()) // A role outlasts the test's database.
	expect.NoError(t, admin.Do(t.Context(), func(conn *pgx.Conn) error {
		_, err := conn.Exec(t.Context(), `CREATE ROLE `+guest+`; CREATE SCHEMA own AUTHORIZATION `+guest)
		return err
	}))
	open := opener(t, connect(t, dsn+"&role="+guest, postgres.WithSchema("own")))
	texts := memory.Of[string](open(memory.WithEmbedder("m", &suite.Embedder{Size: 4})))
	expect.NoError(t, texts.Put(t.Context(), "k", "v"))
	items, err := texts.List(t.Context())
	if len(items) != 1 || err != nil {
		t.Errorf("List returned %v, %v", items, err)
	}
	_, err = texts.Search(t.Context(), memory.Query{Text: "v"})
	if err == nil || !strings.Contains(err.Error(), "needs pgvector") {
		t.Errorf("a search by meaning returned %v", err)
	}
}

func TestFirstUseByManyAtOnceBehindAPooler(t *testing.T) {
	db := connect(t, pgtest.PgBouncer(t, withVector.DSN(t)))
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			store, err := pgmemory.Open(t.Context(), db, memory.WithEmbedder("m", &suite.Embedder{Size: 4}))
			if err != nil {
				return err
			}
			texts := memory.Of[string](store)
			_, err = texts.Update(t.Context(), "k", func(old string, _ bool) (string, error) { return old + "x", nil })
			if err != nil {
				return err
			}
			_, err = texts.Search(t.Context(), memory.Query{Text: "x"})
			return err
		})
	}
	expect.NoError(t, group.Wait())
	item, err := memory.Of[string](opener(t, db)()).Get(t.Context(), "k")
	if item.Value != "xxxxxx" || err != nil {
		t.Errorf("Get returned %q, %v", item.Value, err)
	}
}

func TestItemsOutlastARestartOfTheServer(t *testing.T) {
	server := pgtest.New(t)
	texts := memory.Of[string](opener(t, connect(t, server.DSN(t)+"&synchronous_commit=off"))())
	expect.NoError(t, texts.Put(t.Context(), "k", "v"))
	server.Restart(t)
	item, err := texts.Get(t.Context(), "k")
	if item.Value != "v" || err != nil {
		t.Errorf("Get returned %q, %v", item.Value, err)
	}
}
