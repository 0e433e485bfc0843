package graph

import (
	"container/list"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/superstep/superstep/internal/codec"
)

// A cache spares a graph from loading a thread that it has just run. A head
// is found by the lease that it was cached under, so if anyone else has held the
// thread since, it is never found again.
type cache struct {
	mu     sync.Mutex
	heads  map[string]*list.Element
	recent list.List
	size   int

	schemas map[string]*codec.Schema
}

const cacheSize = 64 << 20

// weight is about how many bytes h holds. The constant bounds their number.
func (h *head) weight() int { return 64<<10 + 2*h.gauge.Chain + 512*len(h.last.Tasks) }

func (c *cache) take(owner string) *head {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.heads[owner]; e != nil {
		return c.remove(e)
	}
	return nil
}

func (c *cache) keep(h *head) {
	c.mu.Lock()
	defer c.mu.Unlock()
	put(&c.heads, h.owner, c.recent.PushFront(h))
	for c.size += h.weight(); c.size > cacheSize && c.recent.Len() > 1; {
		c.remove(c.recent.Back())
	}
}

func (c *cache) remove(e *list.Element) *head {
	h := c.recent.Remove(e).(*head)
	delete(c.heads, h.owner)
	c.size -= h.weight()
	return h
}

// schema reads the schema of a question. Most graphs have only a few.
func (c *cache) schema(text []byte) (*codec.Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	schema := c.schemas[string(text)]
	if schema != nil || text == nil {
		return schema, nil
	}
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, fmt.Errorf("its schema cannot be read: %w", err)
	}
	if len(c.schemas) == 256 {
		clear(c.schemas)
	}
	put(&c.schemas, string(text), schema)
	return schema, nil
}
