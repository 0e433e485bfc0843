package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/memory"
)

// maxTTL is a century, in the protocol's minutes.
const maxTTL = 100 * 365 * 24 * 60

// openMemory reads the body into req, and returns the user's part of the memory.
func openMemory(c *call, req any) (*memory.Store, error) {
	if c.memory == nil {
		return nil, refuse(http.StatusNotFound, "this server has no store")
	}
	return c.user.Memory(c.memory), c.decode(req)
}

type itemName struct {
	Namespace []string `json:"namespace"`
	Key       string   `json:"key"`
}

func (n itemName) in(store *memory.Store) memory.Collection[json.RawMessage] {
	return memory.Of[json.RawMessage](store, n.Namespace...)
}

type shownItem struct {
	itemName
	Value   json.RawMessage `json:"value"`
	Created time.Time       `json:"created_at"`
	Updated time.Time       `json:"updated_at"`
	Score   float64         `json:"score,omitzero"`
}

func showItem(item memory.Item[json.RawMessage]) shownItem {
	return shownItem{itemName{append([]string{}, item.Namespace...), item.Key}, item.Value, item.Created.UTC(), item.Updated.UTC(), item.Score}
}

func getItem(c *call) error {
	query := c.r.URL.Query()
	name := itemName{Key: query.Get("key")}
	if dotted := query.Get("namespace"); dotted != "" {
		name.Namespace = strings.Split(dotted, ".")
	}
	store, err := openMemory(c, &struct{}{})
	if err != nil {
		return err
	}
	item, err := name.in(store).Get(c.ctx, name.Key)
	if errors.Is(err, memory.ErrNotFound) {
		return c.reply(nil)
	}
	if err != nil {
		return err
	}
	return c.reply(showItem(item))
}

func putItem(c *call) error {
	var req struct {
		itemName
		Value   json.RawMessage `json:"value"`
		Minutes float64         `json:"ttl"`
	}
	store, err := openMemory(c, &req)
	switch {
	case err != nil:
		return err
	case wire.IsNull(req.Value):
		return invalid("value is needed")
	case req.Minutes < 0 || req.Minutes > maxTTL:
		return invalid("ttl must be from 0 to %d minutes", maxTTL)
	case slices.ContainsFunc(req.Namespace, func(name string) bool { return strings.Contains(name, ".") }):
		return invalid("the names in a namespace cannot hold a dot, or the item could not be read back")
	}
	items := req.in(store).WithTTL(time.Duration(req.Minutes * float64(time.Minute)))
	if err := items.Put(c.ctx, req.Key, req.Value); err != nil {
		return err
	}
	return c.replyEmpty(http.StatusNoContent)
}

func deleteItem(c *call) error {
	var name itemName
	store, err := openMemory(c, &name)
	if err != nil {
		return err
	}
	if err := name.in(store).Delete(c.ctx, name.Key); err != nil {
		return err
	}
	return c.replyEmpty(http.StatusNoContent)
}

func searchItems(c *call) error {
	var req struct {
		Prefix []string `json:"namespace_prefix"`
		Filter metadata `json:"filter"`
		Query  string   `json:"query"`
		page
	}
	store, err := openMemory(c, &req)
	if err != nil {
		return err
	}
	if err := req.check(); err != nil {
		return err
	}
	query := memory.Query{Filter: memory.Filter{}, Text: req.Query, Nested: true, Offset: req.Offset, Limit: req.Limit}
	for field, condition := range req.Filter {
		query.Filter[field] = condition
	}
	items, err := itemName{Namespace: req.Prefix}.in(store).Search(c.ctx, query)
	if err != nil {
		return err
	}
	shown := make([]shownItem, len(items))
	for i, item := range items {
		shown[i] = showItem(item)
	}
	return c.reply(map[string][]shownItem{"items": shown})
}

// A namespaceQuery's prefix and suffix may have "*" for any one name.
type namespaceQuery struct {
	Prefix   []string `json:"prefix"`
	Suffix   []string `json:"suffix"`
	MaxDepth int      `json:"max_depth"`
	page
}

func listNamespaces(c *call) error {
	q := namespaceQuery{page: page{Limit: 100}}
	store, err := openMemory(c, &q)
	if err != nil {
		return err
	}
	if err := q.check(); err != nil {
		return err
	}
	found, err := q.find(c.ctx, store)
	if err != nil {
		return err
	}
	return c.reply(map[string][][]string{"namespaces": append([][]string{}, found...)})
}

func (q namespaceQuery) find(ctx context.Context, store *memory.Store) ([][]string, error) {
	wildcard := slices.Index(q.Prefix, "*")
	if wildcard < 0 && len(q.Suffix) == 0 {
		return store.Namespaces(ctx, memory.NamespaceQuery{Prefix: q.Prefix, MaxDepth: q.MaxDepth, Offset: q.Offset, Limit: q.Limit})
	}
	fixed := q.Prefix
	if wildcard >= 0 {
		fixed = fixed[:wildcard]
	}
	all, err := store.Namespaces(ctx, memory.NamespaceQuery{Prefix: fixed, Limit: maxScan + 1})
	if err != nil {
		return nil, err
	}
	if len(all) > maxScan {
		return nil, invalid("a suffix or a wildcard is tried on %d namespaces at most; give a longer prefix", maxScan)
	}
	all = slices.DeleteFunc(all, func(namespace []string) bool { return !q.admits(namespace) })
	for i, namespace := range all {
		if q.MaxDepth > 0 {
			all[i] = namespace[:min(q.MaxDepth, len(namespace))]
		}
	}
	slices.SortFunc(all, slices.Compare)
	return cut(slices.CompactFunc(all, slices.Equal), q.page), nil
}

func (q namespaceQuery) admits(namespace []string) bool {
	fits := func(name, pattern string) bool { return pattern == "*" || pattern == name }
	return len(namespace) >= max(len(q.Prefix), len(q.Suffix)) &&
		slices.EqualFunc(namespace[:len(q.Prefix)], q.Prefix, fits) &&
		slices.EqualFunc(namespace[len(namespace)-len(q.Suffix):], q.Suffix, fits)
}
