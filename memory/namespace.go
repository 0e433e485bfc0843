package memory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/memory/backend"
)

// An item's ID is each name of its namespace, between nameTag and a NUL, and then
// keyTag and its key. A NUL inside a name is followed by 0xff, which is no tag. So
// what follows a namespace's last NUL tells its own items from nested ones, and
// both from those of a longer name. IDs sort by namespace and then by key.
const (
	keyTag     = "\x01"
	nameTag    = "\x02"
	receiptTag = "\x03" // starts the ID of a row that is no item
	escapedNUL = "\x00\xff"
)

// A space is a namespace as the IDs of its items begin.
type space string

func (s *Store) space(namespace []string) (space, error) {
	var b strings.Builder
	for _, name := range slices.Concat(s.root, namespace) {
		if name == "" { // most likely a user who was not found, and all such would share it
			return "", fmt.Errorf("%w namespace: one of its names is empty", ErrInvalid)
		}
		b.WriteString(nameTag + strings.ReplaceAll(name, "\x00", escapedNUL) + "\x00")
	}
	if b.Len() > MaxName {
		return "", fmt.Errorf("%w namespace: it takes %d bytes, and the limit is %d", ErrInvalid, b.Len(), MaxName)
	}
	return space(b.String()), nil
}

func (s space) id(key string) (string, error) {
	if key == "" {
		return "", fmt.Errorf("%w key: it is empty", ErrInvalid)
	}
	size := len(s) + len(key)
	if size > MaxName {
		return "", fmt.Errorf("%w key: with its namespace it takes %d bytes, and the limit is %d", ErrInvalid, size, MaxName)
	}
	return string(s) + keyTag + key, nil
}

// own is the range of the namespace's own items.
func (s space) own() backend.Range {
	return backend.Range{From: string(s) + keyTag, To: string(s) + nameTag}
}

// nested is the range of its items and those of every namespace under it.
func (s space) nested() backend.Range {
	return backend.Range{From: string(s) + keyTag, To: string(s) + receiptTag}
}

// only is the range of one row.
func only(id string) backend.Range { return backend.Range{From: id, To: after(id), Limit: 1} }

// everything is the range of all rows, receipts included.
func everything() backend.Range { return backend.Range{From: keyTag, To: "\xff"} }

func after(id string) string { return id + "\x00" }

// splitID returns the namespace, as s sees it, and the key of one of s's items.
func (s *Store) splitID(id string) (namespace []string, key string) {
	names := []string{}
	for strings.HasPrefix(id, nameTag) {
		var name, part string
		part, id, _ = strings.Cut(id[1:], "\x00")
		for strings.HasPrefix(id, "\xff") {
			name += part + "\x00"
			part, id, _ = strings.Cut(id[1:], "\x00")
		}
		names = append(names, name+part)
	}
	return names[min(len(s.root), len(names)):], strings.TrimPrefix(id, keyTag)
}

// A NamespaceQuery selects a page of namespaces.
type NamespaceQuery struct {
	Prefix   []string // the names that they start with
	MaxDepth int      // if set, longer ones are cut to this many names, and listed once
	Offset   int      // how many to skip
	Limit    int      // the most to return; 0 for all
}

// Namespaces returns those that hold an item, in order.
func (s *Store) Namespaces(ctx context.Context, q NamespaceQuery) ([][]string, error) {
	found, err := s.namespaces(ctx, q)
	return found, describe("list the namespaces under", q.Prefix, err)
}

func (s *Store) namespaces(ctx context.Context, q NamespaceQuery) ([][]string, error) {
	if min(q.MaxDepth, q.Offset, q.Limit) < 0 {
		return nil, fmt.Errorf("%w query: MaxDepth, Offset or Limit is negative", ErrInvalid)
	}
	prefix, err := s.space(q.Prefix)
	if err != nil {
		return nil, err
	}
	ids, err := recorded(ctx, "namespaces", fmt.Sprintf("%q %d %d %d", prefix, q.MaxDepth, q.Offset, q.Limit),
		func(ctx context.Context) ([][]byte, error) { return s.firstIDs(ctx, prefix.nested(), q) })
	if err != nil {
		return nil, err
	}
	found := make([][]string, len(ids))
	for i, id := range ids {
		found[i], _ = s.listed(string(id), q.MaxDepth)
	}
	return found, nil
}

// listed returns the namespace under which an item is listed, and the end of the
// range of all that are listed with it.
func (s *Store) listed(id string, maxDepth int) (namespace []string, end string) {
	namespace, _ = s.splitID(id)
	cut := maxDepth > 0 && len(namespace) >= maxDepth
	if cut {
		namespace = namespace[:maxDepth]
	}
	space, _ := s.space(namespace) // it was valid when the item was stored
	if cut {
		return namespace, space.nested().To
	}
	return namespace, space.own().To
}

// firstIDs returns the ID of one item from each namespace on the query's page. It
// skips the rest of each, so its work does not grow with their sizes.
func (s *Store) firstIDs(ctx context.Context, r backend.Range, q NamespaceQuery) ([][]byte, error) {
	const lookAhead = 32
	at := now()
	r.Limit = lookAhead
	var ids [][]byte
	for {
		rows, err := s.table.Scan(ctx, r)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row.ID < r.From {
				continue
			}
			r.From = after(row.ID)
			if row.Expired(at) {
				continue
			}
			_, end := s.listed(row.ID, q.MaxDepth)
			r.From = max(r.From, end)
			ids = append(ids, []byte(row.ID))
		}
		if len(rows) < r.Limit || len(ids) >= pageEnd(q.Offset, q.Limit) {
			return page(ids, q.Offset, q.Limit), nil
		}
	}
}
