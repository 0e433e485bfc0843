package graph

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/state"
)

// A shelf is where a [Cache] keeps updates. They are never changed once they are on it.
type shelf interface {
	get(ctx context.Context, key string) (result []cachedWrite, found bool)
	put(ctx context.Context, key string, result []cachedWrite) error
}

// A storedShelf uses its store outside the task, so that the task records nothing of it.
type storedShelf struct {
	items memory.Collection[[]cachedWrite]
}

func (s storedShelf) get(ctx context.Context, key string) ([]cachedWrite, bool) {
	item, err := s.items.Get(Detach(ctx), key)
	if err != nil && !errors.Is(err, memory.ErrNotFound) {
		Emit(ctx, CacheEvent{Note: "the store could not be read: " + err.Error()})
	}
	return item.Value, err == nil
}

func (s storedShelf) put(ctx context.Context, key string, result []cachedWrite) error {
	return s.items.Put(Detach(ctx), key, result)
}

// A localShelf has one time to live, so the oldest result is also the first to expire.
type localShelf struct {
	ttl time.Duration

	mu    sync.Mutex // guards all below
	byKey map[string]*list.Element
	byAge list.List // of *shelved
	bytes int
}

type shelved struct {
	key     string
	result  []cachedWrite
	bytes   int
	expires time.Time
}

const (
	localShelfBytes = 64 << 20
	entryOverhead   = 200 // about what an empty result or write takes
)

func newLocalShelf(ttl time.Duration) *localShelf {
	return &localShelf{ttl: ttl, byKey: map[string]*list.Element{}}
}

func (s *localShelf) get(_ context.Context, key string) ([]cachedWrite, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.evict()
	if e := s.byKey[key]; e != nil {
		return e.Value.(*shelved).result, true
	}
	return nil, false
}

func (s *localShelf) put(_ context.Context, key string, result []cachedWrite) error {
	size := sizeOfCached(result)
	if size > localShelfBytes {
		return fmt.Errorf("it is larger than %d bytes", localShelfBytes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.byKey[key]; e != nil {
		s.remove(e)
	}
	s.byKey[key] = s.byAge.PushBack(&shelved{key, result, size, time.Now().Add(s.ttl)})
	s.bytes += size
	s.evict()
	return nil
}

func (s *localShelf) evict() {
	now := time.Now()
	for e := s.byAge.Front(); e != nil; e = s.byAge.Front() {
		if s.bytes <= localShelfBytes && now.Before(e.Value.(*shelved).expires) {
			return
		}
		s.remove(e)
	}
}

func (s *localShelf) remove(e *list.Element) {
	old := s.byAge.Remove(e).(*shelved)
	delete(s.byKey, old.key)
	s.bytes -= old.bytes
}

// A cachedWrite is an entry of an update in its stored form: a write, or a route.
type cachedWrite struct {
	Channel string `json:"channel,omitzero"`
	Type    uint64 `json:"type,omitzero"`
	Value   []byte `json:"value,omitzero"`
	Replace bool   `json:"replace,omitzero"`

	To   string        `json:"to,omitzero"`
	Send bool          `json:"send,omitzero"`
	Args []cachedWrite `json:"args,omitzero"`
}

func sizeOfCached(result []cachedWrite) int {
	size := entryOverhead
	for _, w := range result {
		size += len(w.Value) + sizeOfCached(w.Args)
	}
	return size
}

// storeCached encodes an update, unless its node may not return it.
func storeCached(a *attempt, update state.Update) ([]cachedWrite, error) {
	return encodeCached(a.frame.g.prog, a.node, a.node.writable, update)
}

// encodeCached takes writes to the channels of layout, and the routes that n has declared.
// n is nil for the arguments of a Send.
func encodeCached(p *program, n *node, layout *channel.Layout, update state.Update) ([]cachedWrite, error) {
	var result []cachedWrite
	for _, w := range update {
		if r, ok := w.(*Route); ok {
			w = *r
		}
		var entry cachedWrite
		var err error
		switch w := w.(type) {
		case nil:
			continue
		case Route:
			entry, err = encodeCachedRoute(p, n, w)
		default:
			d, replace := channel.Target(w)
			if layout.Index(d) < 0 {
				return nil, layout.Missing(d)
			}
			entry = cachedWrite{Channel: d.Name, Type: d.Type.Hash, Replace: replace}
			entry.Value, err = encodeWrite(d, w)
		}
		if err != nil {
			return nil, err
		}
		result = append(result, entry)
	}
	return result, nil
}

func encodeCachedRoute(p *program, n *node, r Route) (cachedWrite, error) {
	if n == nil {
		return cachedWrite{}, errors.New("a Send holds a route")
	}
	if _, declared := n.gotos.find(r.to); !declared {
		return cachedWrite{}, undeclared(p, r.to, true, n.gotos.names)
	}
	target := p.receiver(r.to)
	args, err := encodeCached(target, nil, target.Layout, r.args)
	return cachedWrite{To: r.to, Send: r.send, Args: args}, err
}

// receiver returns the program whose channels a Send to a node can set to some effect.
func (p *program) receiver(to string) *program {
	if n := p.node(to); n != nil && n.sub != nil {
		return n.sub.prog
	}
	return p
}

// restoreCached fails if the graph has changed since the update was kept.
func restoreCached(p *program, layout *channel.Layout, result []cachedWrite) (update state.Update, err error) {
	defer catch(&err)
	for _, entry := range result {
		var w state.Write
		if entry.Channel == "" {
			route := Route{to: entry.To, send: entry.Send}
			target := p.receiver(entry.To)
			route.args, err = restoreCached(target, target.Layout, entry.Args)
			w = route
		} else {
			w, err = restoreCachedWrite(p.Channels[entry.Channel], layout, entry)
		}
		if err != nil {
			return nil, err
		}
		update = append(update, w)
	}
	return update, nil
}

func restoreCachedWrite(d *channel.Def, layout *channel.Layout, entry cachedWrite) (state.Write, error) {
	if d == nil || layout.Index(d) < 0 || d.Type.Hash != entry.Type {
		return nil, ErrGraphChanged
	}
	return d.Decode(entry.Value, entry.Replace)
}
