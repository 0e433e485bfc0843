package yamlgraph

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/superstep/superstep/graph"
)

// cacheOption returns nil unless both the file and the host ask for a cache. The key has
// the file's text and the run's labels, since every node reads the origin.
func (n boundNode) cacheOption() graph.NodeOption {
	policy := n.host.Cache
	if n.CacheSeconds == 0 || policy.Scope == nil {
		return nil
	}
	policy.TTL = time.Duration(min(n.CacheSeconds, math.MaxInt32)) * time.Second
	policy.Scope = func(ctx context.Context) string {
		scope := n.host.Cache.Scope(ctx)
		if scope == "" {
			return ""
		}
		task, _ := graph.Current(ctx)
		return fmt.Sprint(task.Step, "/", scope) // An output is dated by its step.
	}
	return graph.Cache(policy)
}

func checkCache(c *collector, nodes []*value, policy graph.CachePolicy) {
	for _, n := range nodes {
		id, seconds := n.get("id").text, n.get("cache_seconds")
		if seconds != nil && policy.Scope == nil {
			c.warnf(CodeMissingCache, seconds.keyAt, id, "%s has cache_seconds, but this program has no cache, so it runs every time", quoted(id)).
				fix("give Host.Cache a Scope in the program that runs the workflow")
		}
	}
}
