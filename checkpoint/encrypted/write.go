package encrypted

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/superstep/superstep/checkpoint"
)

// A store tells a repeat from a conflict by comparing bytes, but a value is sealed
// differently each time, and perhaps with another key. So when a write is refused
// with ErrExists, the stored values are opened and compared here. If they are the
// same, the write is made again with the stored bytes, and the store still decides.

// Commit implements [checkpoint.Store].
func (s *Store) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	err := checkpoint.CheckLabels(batch.Labels)
	if err != nil {
		return err
	}
	batch.Labels = s.labeler().seal(batch.Labels)
	batch.IfLabels, err = s.labelsAsStored(ctx, lease.Thread, batch.IfLabels)
	if err != nil {
		return err
	}
	box := s.box(lease.Thread)
	plain := batch.Ops
	batch.Ops = slices.Clone(plain)
	var mustBeNew []int
	for i, op := range plain {
		if op.End != "" {
			continue
		}
		batch.Ops[i].Value = box.seal(op.Key, op.Value)
		if op.New {
			mustBeNew = append(mustBeNew, i)
		}
	}
	for {
		refusal := s.inner.Commit(ctx, lease, batch)
		if !errors.Is(refusal, checkpoint.ErrExists) {
			return refusal
		}
		// The batch before may still be in the store's hands.
		batch.Ops = slices.Clone(batch.Ops)
		again := false
		for _, i := range mustBeNew {
			stored, err := s.storedAs(ctx, box, plain[i].Key, plain[i].Value)
			if err != nil {
				return err
			}
			if stored != nil && !bytes.Equal(stored, batch.Ops[i].Value) {
				batch.Ops[i].Value = stored
				again = true
			}
		}
		if !again {
			return refusal
		}
	}
}

// labelsAsStored seals each label with the key that the thread now has it under.
func (s *Store) labelsAsStored(ctx context.Context, thread string, labels map[string]string) (map[string]string, error) {
	if len(labels) == 0 {
		return nil, nil
	}
	stored, _, err := s.inner.Read(ctx, thread)
	if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
		return nil, err
	}
	sealed := s.labeler().seal(labels)
	for name, value := range labels {
		key, err := s.keys.find(keyOf([]byte(stored.Labels[name])))
		if err == nil && stored.Labels[name] != "" {
			sealed[name] = sealLabel(key, name, value)
		}
	}
	return sealed, nil
}

// Post implements [checkpoint.Store].
func (s *Store) Post(ctx context.Context, thread string, post checkpoint.Post) (checkpoint.Thread, error) {
	err := cmp.Or(reserved(thread), checkpoint.CheckLabels(post.Labels))
	if err != nil {
		return checkpoint.Thread{}, err
	}
	labeler := s.labeler()
	post.Labels = labeler.seal(post.Labels)
	stored, err := s.postRecords(ctx, thread, post)
	if err != nil {
		return checkpoint.Thread{}, err
	}
	summary, err := labeler.open(stored)
	return summary, describe(err)
}

// postRecords seals the post's records, and returns the thread as it is stored.
func (s *Store) postRecords(ctx context.Context, thread string, post checkpoint.Post) (checkpoint.Thread, error) {
	box := s.box(thread)
	plain := post.Records
	post.Records = slices.Clone(plain)
	for i, record := range plain {
		post.Records[i].Value = box.seal(record.Key, record.Value)
	}
	for {
		summary, refusal := s.inner.Post(ctx, thread, post)
		if !errors.Is(refusal, checkpoint.ErrExists) || len(plain) == 0 {
			return summary, refusal
		}
		stored, err := s.storedAs(ctx, box, plain[0].Key, plain[0].Value)
		if err != nil {
			return checkpoint.Thread{}, err
		}
		if stored == nil || bytes.Equal(stored, post.Records[0].Value) {
			return summary, refusal
		}
		post.Records = slices.Clone(post.Records)
		post.Records[0].Value = stored
	}
}

// storedAs returns the bytes that a key holds if they stand for value, or else nil.
func (s *Store) storedAs(ctx context.Context, box *box, key string, value []byte) ([]byte, error) {
	_, found, err := s.inner.Read(ctx, box.owner, checkpoint.Range{From: key, To: key + "\x00"})
	if errors.Is(err, checkpoint.ErrNotFound) {
		return nil, nil
	}
	if err != nil || len(found[0]) == 0 {
		return nil, err
	}
	stored := found[0][0].Value
	opened, err := box.open(key, stored)
	if err != nil {
		return nil, describe(inRecord(box.owner, key, err))
	}
	if !bytes.Equal(opened, value) {
		return nil, nil
	}
	return stored, nil
}
