package agent

import (
	"cmp"
	"math"
	"math/big"

	"github.com/superstep/superstep/budget"
)

// A Price is what a model charges for a million tokens, in the unit of
// [budget.Cost]. If that is a millionth of a dollar, $3 is 3_000_000. The cost of
// each call is rounded up.
type Price struct {
	Input, Output int64
	// CachedInput is for input that was read from a cache. Zero stands for Input.
	CachedInput int64
	// CacheWrite is for input that was written to a cache, and LongCacheWrite for
	// that kept under [CacheLong]. Zero stands for 1.25 and 2 times Input.
	CacheWrite, LongCacheWrite int64
	// ProviderCall is for one use, not a million, of a [ProviderTool].
	ProviderCall int64
}

func (p *Price) negative() bool {
	return p != nil && min(p.Input, p.Output, p.CachedInput, p.CacheWrite, p.LongCacheWrite, p.ProviderCall) < 0
}

// writePrices returns CacheWrite and LongCacheWrite, or their defaults.
func (p *Price) writePrices() (short, long int64) {
	input := min(p.Input, math.MaxInt64/2)
	return cmp.Or(p.CacheWrite, input+(input+3)/4), cmp.Or(p.LongCacheWrite, 2*input)
}

// dearest returns a price at which no input costs less than it can at p.
func (p *Price) dearest(writesCache bool) *Price {
	if p == nil {
		return nil
	}
	most := *p
	most.Input = max(p.Input, p.CachedInput, p.CacheWrite, p.LongCacheWrite)
	if writesCache {
		short, long := p.writePrices()
		most.Input = max(most.Input, short, long)
	}
	return &most
}

// amounts returns what u comes to. With no price, it has no cost.
func (p *Price) amounts(u Usage) budget.Amounts {
	amounts := budget.Amounts{budget.Tokens: 0}
	for _, tokens := range []int{u.InputTokens, u.OutputTokens} {
		amounts[budget.Tokens] += min(int64(tokens), math.MaxInt64/2)
	}
	if u.ProviderCalls > 0 {
		amounts[budget.Calls] = int64(u.ProviderCalls)
	}
	if p != nil {
		amounts[budget.Cost] = p.cost(u)
	}
	return amounts
}

func (p *Price) cost(u Usage) int64 {
	const million = 1_000_000
	total := big.NewInt(million - 1)
	add := func(count int, price int64) {
		total.Add(total, new(big.Int).Mul(big.NewInt(int64(count)), big.NewInt(price)))
	}
	short, long := p.writePrices()
	add(u.InputTokens-u.CachedTokens-u.CacheWriteTokens, p.Input)
	add(u.CachedTokens, cmp.Or(p.CachedInput, p.Input))
	add(u.CacheWriteTokens-u.LongCacheWriteTokens, short)
	add(u.LongCacheWriteTokens, long)
	add(u.OutputTokens, p.Output)
	total.Div(total, big.NewInt(million))
	add(u.ProviderCalls, p.ProviderCall)
	if !total.IsInt64() {
		return math.MaxInt64
	}
	return total.Int64()
}
