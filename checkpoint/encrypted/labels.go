package encrypted

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/checkpoint"
)

const labelsPurpose = "labels"

// sealLabel returns a label's value as it is stored under a key. The nonce is a MAC of
// the value, so equal values are stored alike and a store can search for them. An empty
// value stays empty, since it stands for no label.
func sealLabel(key Key, name, value string) string {
	if value == "" || key.id == plaintextID {
		return value
	}
	block, err := aes.NewCipher(key.derive(labelsPurpose, name))
	if err != nil {
		panic(err) // only for a key of the wrong size
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err) // only for a block of the wrong size
	}
	mac := hmac.New(sha256.New, key.derive("label nonces", name))
	mac.Write([]byte(value))
	nonce := mac.Sum(nil)[:aead.NonceSize()]
	return mark + string(key.id) + string(nonce) + string(aead.Seal(nil, nonce, []byte(value), nil))
}

// A labeler seals and opens labels. It serves one call.
type labeler struct {
	keys  ring
	boxes map[string]*box // by name, since the threads of a list have much the same names
}

func (s *Store) labeler() *labeler { return &labeler{keys: s.keys} }

// seal returns labels as they are stored under the first key.
func (l *labeler) seal(labels map[string]string) map[string]string {
	sealed := maps.Clone(labels)
	for name, value := range labels {
		sealed[name] = sealLabel(l.keys[0], name, value)
	}
	return sealed
}

// open returns a stored thread with its labels decrypted.
func (l *labeler) open(thread checkpoint.Thread) (checkpoint.Thread, error) {
	stored := thread.Labels
	thread.Labels = maps.Clone(stored)
	for name, sealed := range stored {
		value, err := l.box(name).open("", []byte(sealed))
		if err != nil {
			return checkpoint.Thread{}, fmt.Errorf("label %.40q of thread %q: %w", name, thread.ID, err)
		}
		thread.Labels[name] = string(value)
	}
	return thread, nil
}

func (l *labeler) box(name string) *box {
	if l.boxes == nil {
		l.boxes = map[string]*box{}
	}
	if l.boxes[name] == nil {
		l.boxes[name] = &box{ring: l.keys, purpose: labelsPurpose, owner: name}
	}
	return l.boxes[name]
}

// stale returns those of a thread's stored labels that are not under the first key.
func (l *labeler) stale(stored map[string]string) map[string]string {
	stale := maps.Clone(stored)
	maps.DeleteFunc(stale, func(_, value string) bool { return l.keys.current([]byte(value)) })
	return stale
}

// A labelFilter has, for each name, the stored forms of the value that is wanted.
type labelFilter map[string][]string

func (f labelFilter) rejects(stored checkpoint.Thread) bool {
	for name, forms := range f {
		if !slices.Contains(forms, stored.Labels[name]) {
			return true
		}
	}
	return false
}

// split returns what the inner store can be asked of a query, and what is left to check.
// With several keys a value has several forms, and a query can only ask for one.
func (l *labeler) split(query checkpoint.Query) (checkpoint.Query, labelFilter) {
	if len(l.keys) == 1 {
		query.Labels = l.seal(query.Labels)
		return query, nil
	}
	wanted := query.Labels
	query.Labels = maps.Clone(wanted)
	filter := labelFilter{}
	for name, value := range wanted {
		if value == "" {
			continue
		}
		delete(query.Labels, name)
		for _, key := range l.keys {
			filter[name] = append(filter[name], sealLabel(key, name, value))
		}
	}
	return query, filter
}
