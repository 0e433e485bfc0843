package memory

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/codec"
)

// A Collection is the items of one namespace, as values of type T. It is a small
// value that costs nothing to make, and is safe for concurrent use.
type Collection[T any] struct {
	store     *Store
	namespace []string
	ttl       time.Duration
}

// Of returns the items of a namespace. Its names may hold any bytes, but none may
// be empty. T is any type that a channel can hold; [encoding/json.RawMessage]
// reads and writes every item as its JSON.
func Of[T any](store *Store, namespace ...string) Collection[T] {
	return Collection[T]{store: store, namespace: slices.Clone(namespace)}
}

// WithTTL returns a copy of c whose writes expire after ttl. Reading an item does
// not put its expiry off. A ttl of 0 undoes an earlier WithTTL.
func (c Collection[T]) WithTTL(ttl time.Duration) Collection[T] {
	c.ttl = ttl
	return c
}

// An Item is a stored value. It is the caller's own copy.
type Item[T any] struct {
	Namespace []string  `json:"namespace"` // from the root of the store given to [Of]
	Key       string    `json:"key"`
	Value     T         `json:"value"`
	Created   time.Time `json:"created"`
	Updated   time.Time `json:"updated"`
	Expires   time.Time `json:"expires,omitzero"` // zero for never
	Score     float64   `json:"score,omitzero"`   // how well it fits a [Query]'s Text; at most 1
}

// Get returns the item at key, or [ErrNotFound].
func (c Collection[T]) Get(ctx context.Context, key string) (Item[T], error) {
	var item Item[T]
	err := c.at("get", key, func(id string) error {
		found, err := recorded(ctx, "get", id, func(ctx context.Context) (*entry, error) { return c.store.get(ctx, id) })
		if err != nil {
			return err
		}
		if found == nil {
			return ErrNotFound
		}
		item, err = c.item(*found)
		return err
	})
	return item, err
}

// Put stores value at key, in place of any item there. The item never expires,
// unless c is from [Collection.WithTTL].
func (c Collection[T]) Put(ctx context.Context, key string, value T) error {
	return c.at("put", key, func(id string) error {
		data, err := encode(value)
		if err != nil {
			return err
		}
		return c.store.put(ctx, id, data, c.ttl)
	})
}

// Update stores what change makes of the value at key, and returns it. If there is
// no item, change is given the zero value and false. If it returns an error,
// nothing is stored. The item keeps its expiry, unless c is from [Collection.WithTTL].
//
// Stored fields that T lacks are kept; [Collection.Put] drops them. Where that would be
// a guess, as for an item of a list that change has edited, Update fails with [ErrInvalid].
//
// No concurrent write is lost, from any process: if one comes first, change is
// called again with the new value. So it should do nothing but compute.
func (c Collection[T]) Update(ctx context.Context, key string, change func(value T, found bool) (T, error)) (T, error) {
	changeData := func(old []byte) ([]byte, error) {
		if old != nil {
			return revise(old, func(value T) (T, error) { return change(value, true) })
		}
		var zero T
		value, err := change(zero, false)
		if err != nil {
			return nil, err
		}
		return encode(value)
	}
	var result T
	err := c.at("update", key, func(id string) error {
		data, err := c.store.update(ctx, id, changeData, c.ttl)
		if err != nil {
			return err
		}
		result, err = decode[T](data)
		return err
	})
	return result, err
}

// Delete removes the item at key. It is no error if there is none.
func (c Collection[T]) Delete(ctx context.Context, key string) error {
	return c.at("delete", key, func(id string) error { return c.store.remove(ctx, "delete", only(id)) })
}

// List returns all of the namespace's own items, in order of key.
func (c Collection[T]) List(ctx context.Context) ([]Item[T], error) {
	return c.Search(ctx, Query{})
}

// Search returns the items that a query selects.
func (c Collection[T]) Search(ctx context.Context, q Query) ([]Item[T], error) {
	entries, err := c.store.search(ctx, c.namespace, q, codec.Analyze(reflect.TypeFor[T]()).Schema)
	if err != nil {
		return nil, describe("search", c.namespace, err)
	}
	items := make([]Item[T], len(entries))
	for i, e := range entries {
		items[i], err = c.item(e)
		if err != nil {
			return nil, describe("read", append(items[i].Namespace, items[i].Key), err)
		}
	}
	return items, nil
}

// at calls do with the ID of the item at key, and names the item in any error.
func (c Collection[T]) at(verb, key string, do func(id string) error) error {
	id, err := c.id(key)
	if err == nil {
		err = do(id)
	}
	if err != nil {
		return describe(verb, append(slices.Clip(c.namespace), key), err)
	}
	return nil
}

func (c Collection[T]) id(key string) (string, error) {
	if c.ttl < 0 {
		return "", fmt.Errorf("%w time to live: %v is negative", ErrInvalid, c.ttl)
	}
	space, err := c.store.space(c.namespace)
	if err != nil {
		return "", err
	}
	return space.id(key)
}

func (c Collection[T]) item(e entry) (Item[T], error) {
	namespace, key := c.store.splitID(string(e.ID))
	value, err := decode[T](e.Value)
	return Item[T]{Namespace: namespace, Key: key, Value: value, Created: e.Created, Updated: e.Updated, Expires: e.Expires, Score: e.Score}, err
}
