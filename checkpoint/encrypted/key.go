package encrypted

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// KeySize is the size of a key, in bytes.
const KeySize = 32

// A Key encrypts a store. It prints as a fingerprint, which is no secret. The zero
// Key is not valid.
type Key struct {
	id keyID
	// derive returns a secret for one purpose. It is nil for Plaintext. Being a
	// func, it also keeps the key from anything that prints by reflection.
	derive func(purpose, name string) []byte
}

// A keyID is a key's fingerprint, which each value that it encrypts carries.
type keyID string

const (
	idSize            = 6
	plaintextID keyID = "plaintext"
)

func (id keyID) String() string {
	if id == plaintextID {
		return string(id)
	}
	return "key " + hex.EncodeToString([]byte(id))
}

// String returns the key's fingerprint, as errors show it.
func (k Key) String() string { return k.id.String() }

// NewKey returns the key with this secret, which is [KeySize] random bytes.
func NewKey(secret []byte) (Key, error) {
	if len(secret) != KeySize {
		return Key{}, fmt.Errorf("encrypted: the key has %d bytes, and needs %d random ones", len(secret), KeySize)
	}
	if slices.Max(secret) == slices.Min(secret) {
		return Key{}, errors.New("encrypted: the key is one byte repeated, and needs to be random")
	}
	secret = slices.Clone(secret)
	derive := func(purpose, name string) []byte {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte("superstep\x00" + purpose + "\x00" + name)) // a purpose holds no NUL
		return mac.Sum(nil)
	}
	return Key{id: keyID(derive("fingerprint", "")[:idSize]), derive: derive}, nil
}

// ParseKey reads a key in base64 or hex, as "openssl rand -base64 32" writes one.
// No error holds any of the text.
func ParseKey(text string) (Key, error) {
	const advice = `make one with "openssl rand -base64 32"`
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) // it may come from a file
	if text == "" {
		return Key{}, errors.New("encrypted: the key is empty; " + advice)
	}
	unpadded := strings.TrimRight(text, "=")
	for _, decode := range []func(string) ([]byte, error){hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString} {
		secret, err := decode(unpadded)
		if err == nil && len(secret) == KeySize {
			return NewKey(secret)
		}
	}
	return Key{}, fmt.Errorf("encrypted: the key is not %d bytes in base64 or hex; %s", KeySize, advice)
}

// Plaintext stands for no encryption, among the keys given to [Open]. After the
// first key, it lets the store read what was written before it was encrypted. As
// the first, it makes the store write without encrypting.
func Plaintext() Key { return Key{id: plaintextID} }
