package thread

import (
	"container/list"
	"sync"
)

// A Cache spares a process from loading a thread that it has just held. A head is
// found by the lease that it was kept under, so if anyone else has held the thread
// since, it is never found again. The zero Cache is ready, and a nil one keeps nothing.
type Cache struct {
	mu      sync.Mutex
	byOwner map[string]*list.Element
	recent  list.List // of cached, the newest first
	size    int
}

type cached struct {
	head   *Head
	owner  string
	weight int
}

const cacheSize = 64 << 20

// take hands the head over, so that it only ever has one user.
func (c *Cache) take(owner string) *Head {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.byOwner[owner]; e != nil {
		return c.remove(e)
	}
	return nil
}

// keep always keeps the newest head, since a large one costs the most to load.
func (c *Cache) keep(owner string, h *Head) {
	if c == nil {
		return
	}
	entry := cached{h, owner, h.weight()}
	c.mu.Lock()
	defer c.mu.Unlock()
	set(&c.byOwner, owner, c.recent.PushFront(entry))
	c.size += entry.weight
	for c.size > cacheSize && c.recent.Len() > 1 {
		c.remove(c.recent.Back())
	}
}

func (c *Cache) remove(e *list.Element) *Head {
	entry := c.recent.Remove(e).(cached)
	delete(c.byOwner, entry.owner)
	c.size -= entry.weight
	return entry.head
}
