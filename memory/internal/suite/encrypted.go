package suite

import (
	"crypto/rand"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
)

// Encrypt wraps an empty store, with a new key.
func Encrypt(tb testing.TB, store checkpoint.Store) *encrypted.Store {
	tb.Helper()
	secret := make([]byte, encrypted.KeySize)
	rand.Read(secret)
	key, err := encrypted.NewKey(secret)
	check(tb, err)
	wrapper, err := encrypted.Open(tb.Context(), store, key)
	check(tb, err)
	return wrapper
}
