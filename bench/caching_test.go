package bench

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/internal/modeltest"
	"github.com/superstep/superstep/state"
)

// A promptCache counts a request's input by the rules of Anthropic's cache. A mark stores
// the prefix that ends at its block, if that is long enough. A request reads the longest
// stored prefix that ends at a mark, or shortly before one.
type promptCache map[[sha256.Size]byte]bool

const (
	leastCached   = 1024 // tokens
	lookBack      = 20   // blocks
	bytesPerToken = 4
)

func (c promptCache) count(body string) modeltest.Usage {
	type block = map[string]any
	var req struct {
		Tools, System []block
		Messages      []struct{ Content []block }
	}
	check(json.Unmarshal([]byte(body), &req))
	blocks := append(req.Tools, req.System...)
	for _, m := range req.Messages {
		blocks = append(blocks, m.Content...)
	}

	var usage modeltest.Usage
	var marks, tokens []int
	var prefixes [][sha256.Size]byte
	hash := sha256.New()
	for i, b := range blocks {
		if b["cache_control"] != nil {
			marks = append(marks, i)
		}
		delete(b, "cache_control")
		usage.Input += must(hash.Write(must(json.Marshal(b)))) / bytesPerToken
		tokens = append(tokens, usage.Input)
		prefixes = append(prefixes, [sha256.Size]byte(hash.Sum(nil)))
	}
	for _, mark := range marks {
		for i := max(mark-lookBack+1, 0); i <= mark; i++ {
			if c[prefixes[i]] {
				usage.Cached = max(usage.Cached, tokens[i])
			}
		}
	}
	for _, mark := range marks {
		if tokens[mark] >= leastCached {
			c[prefixes[mark]] = true
			usage.Written = max(tokens[mark]-usage.Cached, 0)
		}
	}
	return usage
}

// inputBilled returns what the input of a loop of 30 turns costs, through the real adapter.
// The instructions have 1,000 tokens, and each result 500.
func inputBilled(tb testing.TB, settings agent.Settings) (cost int64) {
	const turns = 30
	cache, turn := promptCache{}, 0
	server := modeltest.Start(func(req modeltest.Request) modeltest.Reply {
		reply := modeltest.Reply{Usage: cache.count(req.Body)}
		reply.Usage.Output = 20
		turn++
		if turn == turns {
			reply.Text = "Done."
		} else {
			reply.Calls = []modeltest.Call{{Name: "read", Arguments: fmt.Sprintf(`{"page":%d}`, turn)}}
		}
		return reply
	})
	defer server.Close()
	type page struct {
		Page int `json:"page"`
	}
	read := agent.NewTool("read", "Read a page.", func(_ context.Context, p page) (string, error) {
		return message(2*p.Page) + message(2*p.Page+1), nil
	})
	a := agent.Agent{
		Model:    must(anthropic.New(anthropic.Config{Model: "m", APIKey: modeltest.Key, BaseURL: server.BaseURL(modeltest.Anthropic)})),
		System:   strings.Repeat("Be thorough. ", 308),
		Tools:    []*agent.Tool{read.ReadOnly()},
		MaxTurns: turns,
		Settings: settings,
		Price:    &agent.Price{Input: 3_000_000, CachedInput: 300_000},
	}
	talk := agent.Messages("talk")
	g := must(a.Graph(talk).Compile())
	out := must(g.Invoke(tb.Context(), state.Update{talk.Write([]agent.Message{agent.UserMessage("Read the book.")})}))
	expect(turn, turns)
	for _, m := range talk.View(out) {
		if m.Stamp != nil {
			cost += m.Stamp.Cost
		}
	}
	return cost
}

// billedRatio compares the default settings with no caching.
func billedRatio(tb testing.TB) float64 {
	return float64(inputBilled(tb, agent.Settings{})) / float64(inputBilled(tb, agent.Settings{Cache: agent.CacheOff}))
}

// BenchmarkInputBilled reports the share of a tool loop's input that caching leaves to pay.
func BenchmarkInputBilled(b *testing.B) {
	var ratio float64
	for b.Loop() {
		ratio = billedRatio(b)
	}
	b.ReportMetric(ratio, "billed/uncached")
}

func TestCachingLeavesAQuarterOfTheInputToPay(t *testing.T) {
	if ratio := billedRatio(t); ratio > 0.25 {
		t.Errorf("it leaves %.2f", ratio)
	}
}
