package encrypted

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/checkpoint"
)

// Attach puts other data that lies beside a store's threads under the same keys, as
// package memory does. The store remembers that it has such a part, and from then
// on [Open] insists on every key that the part may need.
//
// [Store.Rewrite] calls rewrite, which must seal again each of the part's values
// that is not [Cipher.Current].
//
// If store is not a *[Store], the part is noted as not encrypted, and the cipher is
// nil. That fails with [ErrKey] if the threads are encrypted, so that passing the
// inner store by mistake leaks nothing.
func Attach(ctx context.Context, store checkpoint.Store, part string, rewrite func(context.Context, *Cipher) error) (*Cipher, error) {
	if part == "" || part == threadsPart || strings.Contains(part, "\x00") {
		return nil, fmt.Errorf("encrypted: %q cannot name a part of a store", part)
	}
	s, isEncrypted := store.(*Store)
	if !isEncrypted {
		return nil, describe(enroll(ctx, store, ring{Plaintext()}, part))
	}
	err := enroll(ctx, s.inner, s.keys, part)
	if err != nil {
		return nil, describe(err)
	}
	cipher := &Cipher{keys: s.keys, part: part}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attached[part] = func(ctx context.Context) error { return rewrite(ctx, cipher) }
	return cipher, nil
}

// Parts returns the names of all that have ever been attached to the store, by any
// process. [Store.Rewrite] needs each of them attached to s.
func (s *Store) Parts(ctx context.Context) ([]string, error) {
	uses, err := readRegister(ctx, s.inner)
	if err != nil {
		return nil, describe(err)
	}
	var parts []string
	for _, u := range uses {
		if u.part != threadsPart {
			parts = append(parts, u.part)
		}
	}
	return slices.Compact(parts), nil
}

// A Cipher encrypts the values of a part. It is safe for concurrent use.
type Cipher struct {
	keys ring
	part string
}

func (c *Cipher) box(id string) *box {
	return &box{ring: c.keys, purpose: "part " + c.part, owner: id}
}

// Seal returns a value as it is to be stored, bound to the ID of its row.
func (c *Cipher) Seal(id string, value []byte) []byte { return c.box(id).seal("", value) }

// Open undoes [Cipher.Seal]. It fails like [Store.Read].
func (c *Cipher) Open(id string, stored []byte) ([]byte, error) {
	value, err := c.box(id).open("", stored)
	if err != nil {
		return nil, describe(fmt.Errorf("%.80q in the store's %s: %w", id, c.part, err))
	}
	return value, nil
}

// Current reports whether a stored value is under the key that Seal uses.
func (c *Cipher) Current(stored []byte) bool { return c.keys.current(stored) }

// Encrypts reports whether Seal changes a value, which it does unless the store
// writes [Plaintext].
func (c *Cipher) Encrypts() bool { return c.keys.encrypts() }
