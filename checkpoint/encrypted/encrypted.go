// Package encrypted wraps any store, so that what threads hold is encrypted at rest.
//
// Every record is encrypted with AES-256-GCM, and bound to its thread and its key:
// one that is altered or moved cannot be read. Notices are encrypted too, and so is
// a memory that is opened on the wrapper. So are the values of labels, in a way that
// shows which are equal. The rest of what a store sorts and searches by stays readable:
// thread IDs, graph names, statuses, times, the names of labels and the keys of records.
//
// [Open] takes the key to write with, and any others that may still be needed to
// read. [Store.Rewrite] brings everything under the first, which is how a key is
// rotated, and how an existing store is encrypted in place.
package encrypted

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/superstep/superstep/checkpoint"
)

// A Store is a [checkpoint.Store] that encrypts what it keeps in another.
type Store struct {
	inner checkpoint.Store
	keys  ring

	mu       sync.Mutex
	attached map[string]func(context.Context) error // what rewrites each part, by name
}

var _ checkpoint.Store = (*Store)(nil)

// Open wraps inner, which the caller still closes. The store writes with key, and
// reads with it or any of the others. Open fails with [ErrKey], and changes nothing,
// unless those are enough for all that inner holds.
func Open(ctx context.Context, inner checkpoint.Store, key Key, others ...Key) (*Store, error) {
	keys := append(ring{key}, others...)
	if slices.ContainsFunc(keys, func(k Key) bool { return k.id == "" }) {
		return nil, errors.New("encrypted: a key is the zero Key; get one from ParseKey or NewKey")
	}
	if inner == nil {
		return nil, errors.New("encrypted: the store to wrap is nil")
	}
	err := enroll(ctx, inner, keys, threadsPart)
	if err != nil {
		return nil, describe(err)
	}
	return &Store{inner: inner, keys: keys, attached: map[string]func(context.Context) error{}}, nil
}

// Unwrap returns the store that s wraps.
func (s *Store) Unwrap() checkpoint.Store { return s.inner }

func (s *Store) box(thread string) *box {
	return &box{ring: s.keys, purpose: "records", owner: thread}
}

// reserved refuses the ID of the register.
func reserved(thread string) error {
	if thread == registerThread {
		return fmt.Errorf("encrypted: the thread ID %q is kept for the store's own use; choose another", thread)
	}
	return nil
}

// Acquire implements [checkpoint.Store].
func (s *Store) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error) {
	err = reserved(lease.Thread)
	if err != nil {
		return "", err
	}
	return s.inner.Acquire(ctx, lease, create)
}

// Read implements [checkpoint.Store]. It fails with [ErrKey] for a record that needs
// another key, and with [checkpoint.ErrFormat] for one that was altered or moved.
func (s *Store) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	err := reserved(thread)
	if err != nil {
		return checkpoint.Thread{}, nil, err
	}
	summary, stored, err := s.inner.Read(ctx, thread, ranges...)
	if err != nil {
		return summary, nil, err
	}
	summary, err = s.labeler().open(summary)
	if err != nil {
		return checkpoint.Thread{}, nil, describe(err)
	}
	box := s.box(thread)
	opened := make([][]checkpoint.Record, len(stored))
	for i := range stored {
		opened[i] = slices.Clone(stored[i])
		for j, record := range stored[i] {
			opened[i][j].Value, err = box.open(record.Key, record.Value)
			if err != nil {
				return checkpoint.Thread{}, nil, describe(inRecord(thread, record.Key, err))
			}
		}
	}
	return summary, opened, nil
}

// Delete implements [checkpoint.Store].
func (s *Store) Delete(ctx context.Context, lease checkpoint.Lease) error {
	return s.inner.Delete(ctx, lease)
}

func (s *Store) noticeBox(thread string) *box {
	return &box{ring: s.keys, purpose: "notices", owner: thread}
}

// Notify implements [checkpoint.Store]. It uses [Overhead] bytes of the
// [checkpoint.NoticeRoom].
func (s *Store) Notify(ctx context.Context, notices ...checkpoint.Notice) error {
	const limit = checkpoint.MaxNotice - Overhead
	sealed := slices.Clone(notices)
	for i, notice := range notices {
		if len(notice.Data) > limit {
			return fmt.Errorf("encrypted: a notice has %d bytes, and the limit is %d", len(notice.Data), limit)
		}
		if len(notice.Data) > 0 {
			sealed[i].Data = s.noticeBox(notice.Thread).seal("", notice.Data)
		}
	}
	return s.inner.Notify(ctx, sealed...)
}

// Watch implements [checkpoint.Store]. A notice that cannot be decrypted is lost.
func (s *Store) Watch(ctx context.Context, hear func(checkpoint.Notice)) error {
	return s.inner.Watch(ctx, func(notice checkpoint.Notice) {
		var err error
		if len(notice.Data) > 0 {
			notice.Data, err = s.noticeBox(notice.Thread).open("", notice.Data)
		}
		if err == nil {
			hear(notice)
		}
	})
}

func inRecord(thread, key string, err error) error {
	return fmt.Errorf("record %.40q of thread %q: %w", key, thread, err)
}

func describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("encrypted: %w", err)
}
