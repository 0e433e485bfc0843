package encrypted_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/checkpointtest"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/internal/expect"
)

func TestItKeepsTheContract(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		expect.NoError(t, checkpointtest.Check(t.Context(), wrap(t, checkpoint.NewMemory(), newKey)))
	})
	t.Run("two keys", func(t *testing.T) {
		expect.NoError(t, checkpointtest.Check(t.Context(), wrap(t, checkpoint.NewMemory(), newKey, oldKey)))
	})
	eachDatabase(t, func(t *testing.T, db database) {
		expect.NoError(t, checkpointtest.Check(t.Context(), wrap(t, db.store, newKey)))
	})
}

// commit applies a batch under a lease of its own.
func commit(t *testing.T, store checkpoint.Store, thread string, batch checkpoint.Batch) error {
	t.Helper()
	lease := checkpoint.Lease{Thread: thread, Owner: rand.Text(), TTL: time.Minute}
	_, err := store.Acquire(t.Context(), lease, true)
	expect.NoError(t, err)
	defer func() { expect.NoError(t, store.Commit(t.Context(), lease, checkpoint.Batch{Release: true})) }()
	return store.Commit(t.Context(), lease, batch)
}

func put(t *testing.T, store checkpoint.Store, thread, key string, value []byte) {
	t.Helper()
	expect.NoError(t, commit(t, store, thread, checkpoint.Batch{Ops: []checkpoint.Op{{Key: key, Value: value}}}))
}

func read(t *testing.T, store checkpoint.Store, thread, key string) ([]byte, error) {
	t.Helper()
	_, found, err := store.Read(t.Context(), thread, checkpoint.Range{From: key, To: key + "\x00"})
	if err != nil {
		return nil, err
	}
	return found[0][0].Value, nil
}

func TestARecordThatIsAlteredOrMovedIsRefused(t *testing.T) {
	inner := checkpoint.NewMemory()
	store := wrap(t, inner, newKey)
	put(t, store, "ab", "c", []byte("value"))
	sealed, err := read(t, inner, "ab", "c")
	expect.NoError(t, err)
	if len(sealed) != len("value")+encrypted.Overhead {
		t.Errorf("5 bytes are stored as %d", len(sealed))
	}
	for _, place := range [][2]string{{"ab", "d"}, {"other", "c"}, {"a", "bc"}} {
		put(t, inner, place[0], place[1], sealed)
		_, err := read(t, store, place[0], place[1])
		expect.ErrorIs(t, err, checkpoint.ErrFormat, "moved")
	}
	for i := range sealed {
		altered := slices.Clone(sealed)
		altered[i] ^= 1
		for _, bad := range [][]byte{altered, sealed[:max(i, 1)]} {
			put(t, inner, "ab", "c", bad)
			value, err := read(t, store, "ab", "c")
			if err == nil {
				t.Errorf("with damage at byte %d, the record reads as %q", i, value)
			}
		}
	}
	put(t, inner, "ab", "c", []byte("in the clear"))
	_, err = read(t, store, "ab", "c")
	expect.ErrorIs(t, err, encrypted.ErrKey, "not encrypted")
}

func TestAWrongKeyIsRefusedAtOpen(t *testing.T) {
	ctx, inner := t.Context(), checkpoint.NewMemory()
	expect.NoError(t, encrypted.Check(ctx, inner))
	put(t, wrap(t, inner, oldKey), "t", "k", []byte("v"))

	_, err := encrypted.Open(ctx, inner, newKey)
	expect.ErrorIs(t, err, encrypted.ErrKey, fmt.Sprintf("encrypted with %v, but was opened with [%v]", oldKey, newKey))
	expect.ErrorIs(t, encrypted.Check(ctx, inner), encrypted.ErrKey, "no key was given")
	wrap(t, inner, oldKey) // the wrong key has left no mark

	// A thread that is copied to another store, without the register, still tells.
	sealed, err := read(t, inner, "t", "k")
	expect.NoError(t, err)
	copied := checkpoint.NewMemory()
	put(t, copied, "t", "k", sealed)
	_, err = encrypted.Open(ctx, copied, newKey)
	expect.ErrorIs(t, err, encrypted.ErrKey, oldKey.String())

	plain := checkpoint.NewMemory()
	put(t, plain, "t", "k", []byte("v"))
	_, err = encrypted.Open(ctx, plain, newKey)
	expect.ErrorIs(t, err, encrypted.ErrKey, "give Plaintext")

	_, err = encrypted.Open(ctx, checkpoint.NewMemory(), encrypted.Key{})
	if err == nil {
		t.Error("the zero Key was accepted")
	}
}

func TestTheRegisterIsNoThread(t *testing.T) {
	ctx := t.Context()
	store := wrap(t, checkpoint.NewMemory(), newKey)
	for _, id := range []string{"a", "y", "z"} {
		put(t, store, id, "k", []byte("v"))
	}
	threads, err := store.List(ctx, checkpoint.Query{All: true, Offset: 1, Limit: 1})
	if len(threads) != 1 || threads[0].ID != "y" || err != nil {
		t.Errorf("List returned %v, %v", threads, err)
	}
	counts, err := store.Count(ctx, checkpoint.Query{All: true})
	if counts[""] != 3 || err != nil {
		t.Errorf("Count returned %v, %v", counts, err)
	}
	_, err = store.Acquire(ctx, checkpoint.Lease{Thread: "superstep:keys", Owner: "o", TTL: time.Minute}, true)
	if err == nil {
		t.Error("the register was acquired")
	}
}

func TestARepeatIsKnownUnderAnotherKey(t *testing.T) {
	ctx, inner := t.Context(), checkpoint.NewMemory()
	post := func(store checkpoint.Store, value string) (checkpoint.Thread, error) {
		return store.Post(ctx, "t", checkpoint.Post{Create: true, Guarded: true, Records: []checkpoint.Record{{Key: "inbox", Value: []byte(value)}}})
	}
	claim := func(store checkpoint.Store, value string) error {
		return commit(t, store, "t", checkpoint.Batch{Ops: []checkpoint.Op{
			{Key: "a", Value: []byte("same"), New: true}, {Key: "b", Value: []byte(value), New: true},
		}})
	}
	for _, store := range []checkpoint.Store{inner, wrap(t, inner, oldKey, plaintext), wrap(t, inner, newKey, oldKey, plaintext)} {
		thread, err := post(store, "first")
		if thread.Posts != 1 || err != nil {
			t.Errorf("after a repeat there are %d posts, error %v", thread.Posts, err)
		}
		expect.NoError(t, claim(store, "first"))
		_, err = post(store, "second")
		expect.ErrorIs(t, err, checkpoint.ErrExists, "")
		expect.ErrorIs(t, claim(store, "second"), checkpoint.ErrExists, "")
	}
}

func watch(t *testing.T, store checkpoint.Store) <-chan checkpoint.Notice {
	heard, done := make(chan checkpoint.Notice, 10), make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer close(done)
		_ = store.Watch(ctx, func(n checkpoint.Notice) { heard <- n })
	}()
	t.Cleanup(func() {
		stop()
		<-done
	})
	<-heard
	return heard
}

func TestNoticesAreEncrypted(t *testing.T) {
	ctx, inner := t.Context(), checkpoint.NewMemory()
	store := wrap(t, inner, newKey)
	outside, inside := watch(t, inner), watch(t, store)
	longest := bytes.Repeat([]byte("t"), checkpoint.MaxNotice-encrypted.Overhead)
	expect.NoError(t, inner.Notify(ctx, checkpoint.Notice{Thread: "t", Data: []byte("not from us")}))
	expect.NoError(t, store.Notify(ctx, checkpoint.Notice{Thread: "t", Data: longest}))
	<-outside
	sent := (<-outside).Data
	if len(sent) != checkpoint.MaxNotice || bytes.Contains(sent, longest[:8]) {
		t.Errorf("the store carried %d bytes: %.60q", len(sent), sent)
	}
	heard := (<-inside).Data
	if !bytes.Equal(heard, longest) {
		t.Errorf("the watcher heard %.60q", heard)
	}
	err := store.Notify(ctx, checkpoint.Notice{Thread: "t", Data: append(longest, 't')})
	if err == nil {
		t.Error("a notice past the limit was accepted")
	}
}

func TestKeysAreParsedAndNeverShown(t *testing.T) {
	secret := []byte("\xfb\xff23456789abcdef0123456789abcdef")
	want, err := encrypted.NewKey(secret)
	expect.NoError(t, err)
	for _, text := range []string{
		"\ufeff" + base64.StdEncoding.EncodeToString(secret) + "\r\n",
		base64.RawURLEncoding.EncodeToString(secret),
		hex.EncodeToString(secret),
	} {
		key, err := encrypted.ParseKey(text)
		if key.String() != want.String() || err != nil {
			t.Errorf("ParseKey(%q) = %v, %v; want %v", text, key, err, want)
		}
	}
	for _, text := range []string{"", "correct horse battery staple", hex.EncodeToString(secret[:16]), strings.Repeat("0", 64)} {
		_, err := encrypted.ParseKey(text)
		if err == nil || text != "" && strings.Contains(err.Error(), text) {
			t.Errorf("ParseKey(%q) returned the error %v", text, err)
		}
	}
	store := wrap(t, checkpoint.NewMemory(), want)
	shown := fmt.Sprintf("%v %#v %+v %s", want, want, store, want)
	if strings.Contains(shown, "456789ab") || strings.Contains(shown, "52 53 54 55") || strings.Contains(shown, "0x34, 0x35") {
		t.Errorf("the secret shows in %s", shown)
	}
}

// This record pins the layout, and how keys are derived.
func TestAStoredRecordStillOpens(t *testing.T) {
	stored, err := hex.DecodeString("ff01b9b203a054ecbd32020570aa4f8f644de8cdb68aff2f358aa71bb7da5d95f9019fb134baa52c83")
	expect.NoError(t, err)
	inner := checkpoint.NewMemory()
	put(t, inner, "thread", "key", stored)
	value, err := read(t, wrap(t, inner, oldKey), "thread", "key")
	if string(value) != "value" || err != nil {
		t.Errorf("it reads as %q, error %v", value, err)
	}
}
