package encrypted_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func TestAnEncryptedDatabaseTakesNothingInTheClear(t *testing.T) {
	const secret = "the secret text"
	text := state.Value[string]("text")
	eachDatabase(t, func(t *testing.T, db database) {
		run := func(store checkpoint.Store, thread string) error {
			g, err := graph.New(text).AddNode("a", func(context.Context, state.Snapshot) (state.Update, error) { return nil, nil }).
				AddEdge(graph.Start, "a").AddEdge("a", graph.End).Compile(graph.WithCheckpointer(store))
			expect.NoError(t, err)
			_, err = g.Thread(thread).Invoke(t.Context(), state.Update{text.Write(secret)})
			return err
		}
		expect.NoError(t, run(wrap(t, db.store, oldKey), "old"))

		expect.ErrorIs(t, run(db.store, "new"), encrypted.ErrKey, "encrypted.Open")
		_, err := db.store.Post(t.Context(), "posted", checkpoint.Post{Create: true, Records: []checkpoint.Record{{Key: "k", Value: []byte(secret)}}})
		expect.ErrorIs(t, err, encrypted.ErrKey)
		_, err = db.store.Post(t.Context(), "old", checkpoint.Post{Labels: labels{"title": secret}})
		expect.ErrorIs(t, err, encrypted.ErrKey)
		expect.ErrorIs(t, commit(t, db.store, "old", checkpoint.Batch{Labels: labels{"title": secret}}), encrypted.ErrKey)
		expect.Equal(t, bytes.Contains(db.contents(), []byte(secret)), false)

		expect.NoError(t, wrap(t, db.store, plaintext, oldKey).Rewrite(t.Context()))
		expect.NoError(t, run(db.store, "new"))
	})
}
