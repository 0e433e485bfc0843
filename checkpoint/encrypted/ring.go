package encrypted

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
)

// ErrKey means that data is encrypted with a key that was not given, or is not
// encrypted when it has to be.
var ErrKey = errors.New("wrong key")

// A sealed value is the mark, the key's fingerprint, a random nonce, and then the
// AES-256-GCM ciphertext with its tag. No record and no JSON starts with the mark.
const (
	mark       = "\xff\x01" // the second byte is the version of this layout
	headerSize = len(mark) + idSize
)

// Overhead is how many bytes encryption adds to a value: 8 of header, 12 of nonce and 16 of tag.
const Overhead = 36

// IsSealed reports whether a stored value is encrypted.
func IsSealed(stored []byte) bool {
	return len(stored) >= Overhead && bytes.HasPrefix(stored, []byte(mark))
}

// keyOf returns the key that a stored value needs.
func keyOf(stored []byte) keyID {
	if !IsSealed(stored) {
		return plaintextID
	}
	return keyID(stored[len(mark):headerSize])
}

// A ring is a store's keys. The first is the one that it writes with.
type ring []Key

func (r ring) encrypts() bool { return r[0].id != plaintextID }

func (r ring) current(stored []byte) bool { return keyOf(stored) == r[0].id }

// find returns the key with an ID, or an error that says what to do without it.
func (r ring) find(id keyID) (Key, error) {
	i := slices.IndexFunc(r, func(k Key) bool { return k.id == id })
	switch {
	case i >= 0:
		return r[i], nil
	case id == plaintextID:
		return Key{}, fmt.Errorf("%w: it is not encrypted; to encrypt it in place, give Plaintext after the key, and rewrite the store", ErrKey)
	case len(r) == 1 && !r.encrypts():
		return Key{}, fmt.Errorf("%w: it is encrypted with %v, and no key was given", ErrKey, id)
	}
	return Key{}, fmt.Errorf("%w: it is encrypted with %v, but was opened with %v", ErrKey, id, []Key(r))
}

// A box seals and opens the values of one owner, such as a thread. Each owner has
// its own AES key, which binds values to it, and keeps the count of random nonces
// under one key far below what GCM allows. A box serves one call.
type box struct {
	ring           ring
	purpose, owner string

	lastID keyID // of the key that last was made from
	last   cipher.AEAD
}

func (b *box) aead(key Key) cipher.AEAD {
	if b.lastID == key.id {
		return b.last
	}
	block, err := aes.NewCipher(key.derive(b.purpose, b.owner))
	if err == nil {
		b.last, err = cipher.NewGCMWithRandomNonce(block)
	}
	if err != nil {
		panic(err) // both fail only for a key or block of the wrong size
	}
	b.lastID = key.id
	return b.last
}

// seal returns value as it is stored under a name, to which it is bound.
func (b *box) seal(name string, value []byte) []byte {
	if !b.ring.encrypts() {
		return value
	}
	stored := make([]byte, 0, Overhead+len(value))
	stored = append(stored, mark...)
	stored = append(stored, b.ring[0].id...)
	return b.aead(b.ring[0]).Seal(stored, nil, value, []byte(name))
}

func (b *box) open(name string, stored []byte) ([]byte, error) {
	key, err := b.ring.find(keyOf(stored))
	if err != nil {
		return nil, err
	}
	if key.id == plaintextID {
		return stored, nil
	}
	value, err := b.aead(key).Open(nil, nil, stored[headerSize:], []byte(name))
	if err != nil {
		return nil, fmt.Errorf("%w: it was altered, or moved from elsewhere; restore a backup", checkpoint.ErrFormat)
	}
	return value, nil
}
