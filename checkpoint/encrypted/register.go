package encrypted

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// The register says which keys each part of a store may have data under. With it a
// wrong key is refused at once, before anything is written beside the old data, and
// no key can be dropped while some part still needs it.
//
// It is a thread with no status, so it is not listed. Each record's key is a part's
// name, a NUL and a key's fingerprint. It holds no secret, and is not trusted: what
// may be read is decided by the keys given to Open.
const registerThread = "superstep:keys"

// threadsPart is the part that the store's own records make up.
const threadsPart = "threads"

// A use is one record of the register.
type use struct {
	part string
	key  keyID
}

func (u use) record() string { return u.part + "\x00" + string(u.key) }

func (u use) add() checkpoint.Op { return checkpoint.Op{Key: u.record(), Value: []byte{1}} }

func (u use) remove() checkpoint.Op {
	return checkpoint.Op{Key: u.record(), End: u.record() + "\x00"}
}

// allKeys is the range of every record that a thread can have.
func allKeys() checkpoint.Range {
	return checkpoint.Range{To: strings.Repeat("\xff", checkpoint.MaxKey+1)}
}

func readRegister(ctx context.Context, store checkpoint.Store) ([]use, error) {
	_, found, err := store.Read(ctx, registerThread, allKeys())
	if errors.Is(err, checkpoint.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	uses := make([]use, len(found[0]))
	for i, record := range found[0] {
		part, id, _ := strings.Cut(record.Key, "\x00")
		uses[i] = use{part, keyID(id)}
	}
	return uses, nil
}

// changeRegister commits the ops that plan makes of the register, with no change by
// anyone else between. If there are none, it only reads.
func changeRegister(ctx context.Context, store checkpoint.Store, plan func([]use) ([]checkpoint.Op, error)) error {
	planned := func() ([]checkpoint.Op, error) {
		uses, err := readRegister(ctx, store)
		if err != nil {
			return nil, err
		}
		return plan(uses)
	}
	for {
		ops, err := planned()
		if len(ops) == 0 || err != nil {
			return err
		}
		err = holding(ctx, store, registerThread, true, func(lease checkpoint.Lease) error {
			ops, err := planned()
			if err != nil {
				return err
			}
			return store.Commit(ctx, lease, checkpoint.Batch{Ops: ops})
		})
		if !contended(err) {
			return err
		}
		err = pause(ctx)
		if err != nil {
			return err
		}
	}
}

// enroll checks that keys can read the whole store, and notes that part will be
// written with the first of them.
func enroll(ctx context.Context, store checkpoint.Store, keys ring, part string) error {
	return changeRegister(ctx, store, func(uses []use) ([]checkpoint.Op, error) {
		wanted := []use{{part, keys[0].id}}
		if part == threadsPart && !slices.ContainsFunc(uses, func(u use) bool { return u.part == part }) {
			earlier, err := sample(ctx, store)
			if err != nil {
				return nil, err
			}
			wanted = append(wanted, earlier...)
		}
		for _, u := range slices.Concat(uses, wanted) {
			_, err := keys.find(u.key)
			if err != nil {
				return nil, fmt.Errorf("the store's %s: %w", u.part, err)
			}
		}
		var ops []checkpoint.Op
		for _, u := range wanted {
			if !slices.Contains(uses, u) {
				ops = append(ops, u.add())
			}
		}
		return ops, nil
	})
}

// sample finds what the threads of a store with no register were written with.
func sample(ctx context.Context, store checkpoint.Store) ([]use, error) {
	first := allKeys()
	first.Limit = 1
	for id, err := range threadIDs(ctx, store) {
		if err != nil {
			return nil, err
		}
		thread, found, err := store.Read(ctx, id, first)
		if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
			return nil, err
		}
		if err == nil && len(found[0]) > 0 {
			return []use{{threadsPart, keyOf(found[0][0].Value)}}, nil
		}
		for _, value := range thread.Labels {
			return []use{{threadsPart, keyOf([]byte(value))}}, nil
		}
	}
	return nil, nil
}

// Check fails with [ErrKey] if a store that is about to be used with no key is
// encrypted. Used so, its threads could not be read, and its [Guard] would refuse new ones.
func Check(ctx context.Context, store checkpoint.Store) error {
	uses, err := readRegister(ctx, store)
	if err != nil {
		return describe(err)
	}
	for _, u := range uses {
		_, err := ring{Plaintext()}.find(u.key)
		if err != nil {
			return describe(fmt.Errorf("the store's %s: %w", u.part, err))
		}
	}
	return nil
}

// leaseTTL is how long a crash of this package's own work keeps a thread busy.
const leaseTTL = 5 * time.Second

// holding calls work with the thread's lease, and then releases it.
func holding(ctx context.Context, store checkpoint.Store, thread string, create bool, work func(checkpoint.Lease) error) error {
	lease := checkpoint.Lease{Thread: thread, Owner: rand.Text(), TTL: leaseTTL}
	_, err := store.Acquire(ctx, lease, create)
	if err != nil {
		return err
	}
	err = work(lease)
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTTL)
	defer cancel()
	released := store.Commit(releasing, lease, checkpoint.Batch{Release: true})
	if err != nil {
		return err
	}
	return released
}

// contended reports whether err only means that someone else has the thread.
func contended(err error) bool {
	return errors.Is(err, checkpoint.ErrBusy) || errors.Is(err, checkpoint.ErrLeaseLost)
}

// pause waits before the next try at a busy thread.
func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(100 * time.Millisecond):
		return nil
	}
}
