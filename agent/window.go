package agent

import (
	"context"
	"math"
	"slices"

	"github.com/superstep/superstep/agent/internal/mediatype"
)

// A Window bounds how much of a conversation a model is shown. The stored
// conversation stays whole. The zero Window shows all that the model will take: if a
// provider reports [ErrContextOverflow], the agent cuts back and asks again.
//
// A request that would pass the bound is cut to half of it, so that many turns go by
// with the same prefix, which a provider can cache. Long results are shortened first.
// Then the oldest turns go, each call with its results. The latest input is always
// shown whole, and so are any system messages that open the conversation.
type Window struct {
	// Tokens is the most input for one request. It is estimated from the provider's
	// count of the last request, and at three bytes to a token for what is new.
	Tokens int
	// Summarize has a model write a summary of the turns that go, which is shown in
	// their place. Its calls are recorded and charged like any other.
	Summarize bool
	// Focus, if set, tells that model what a summary must keep.
	Focus string
	// Model, if set, writes the summaries in place of the agent's, and charges Price.
	Model Model
	Price *Price
}

// Sizes here are weights: bytes of text, or their equivalent.
const (
	bytesPerToken = 3
	messageFrame  = 12   // around a message, call or result
	fileWeight    = 6000 // of a file that is not text, until a provider has counted it
	leastResult   = 400  // a result is never cut to less
)

// filesWeight takes the most that is shown of a text file.
func filesWeight(files []File, limit int) int {
	weight := 0
	for i := range files {
		f := &files[i]
		switch {
		case f.URL != "" || !mediatype.IsText(kindOf(f)):
			weight += fileWeight
		case len(f.Data) > limit && isUTF8Text(f):
			weight += limit
		default:
			weight += len(f.Data)
		}
	}
	return weight
}

func messageWeight(m *Message, maxResult int) int {
	weight := messageFrame + len(m.Text) + filesWeight(m.Files, math.MaxInt)
	for _, c := range m.Calls {
		weight += messageFrame + len(c.Name) + len(c.Arguments)
	}
	for _, r := range m.Results {
		weight += messageFrame + min(len(r.Text), maxResult) + filesWeight(r.Files, maxResult)
	}
	return weight
}

func requestWeight(req *Request) int {
	weight := standingSize(req.System, req.Tools) + len(req.OutputSchema)
	for i := range req.Messages {
		weight += messageWeight(&req.Messages[i], math.MaxInt)
	}
	return weight
}

// weight returns that of the request as it now stands.
func (a *asking) weight() int { return requestWeight(new(a.request())) }

// tokensIn estimates the tokens in a request of some weight.
func (c *conversation) tokensIn(weight int) int {
	known, usage := c.latest.Size, c.latest.Usage
	switch {
	case known <= 0 || usage.InputTokens <= 0 || usage.ProviderCalls > 0: // their tools add to the count
		return weight / bytesPerToken
	case weight < known:
		return scale(weight, usage.InputTokens, known)
	}
	return usage.InputTokens + (weight-known)/bytesPerToken
}

// scale returns n times a fraction.
func scale[N int | int64](n int, numerator, denominator N) int {
	return int(float64(n) * float64(numerator) / float64(denominator))
}

// fitWindow cuts the conversation back if the request would pass the Window.
func (a *asking) fitWindow(ctx context.Context) error {
	if a.Window.Tokens == 0 {
		return nil
	}
	weight := a.weight()
	tokens := a.view.tokensIn(weight)
	if tokens <= a.Window.Tokens {
		return nil
	}
	room := scale(weight, a.Window.Tokens, tokens)
	if fixed := a.fixedWeight(); fixed >= room {
		// No cut can meet the bound, and the model still has to see its own work.
		room = 2 * fixed
	}
	return a.shrink(ctx, room)
}

// fixedWeight returns that of the part of the request which no cut removes.
func (a *asking) fixedWeight() int {
	req := Request{System: a.System, Tools: specsOf(a.tools), Messages: a.view.inputOpenAt(len(a.view.messages))}
	req.Messages = slices.Concat(a.view.opening, req.Messages)
	return requestWeight(&req)
}

// relieve cuts back a request whose size has passed a limit, and reports whether it
// could. Both are zero if they are not known. The limit is not kept, since it may be
// another model's that is met next time.
func (a *asking) relieve(ctx context.Context, size, limit int64) (bool, error) {
	weight := a.weight()
	room := scale(weight, 3, 4)
	if limit > 0 && size > limit {
		room = min(room, scale(weight, limit, size))
	}
	if err := a.shrink(ctx, room); err != nil {
		return false, err
	}
	return a.weight() < weight, nil
}

// shrink brings the request well under the weight room, as far as it can.
func (a *asking) shrink(ctx context.Context, room int) error {
	a.view.cut.MaxResult = max(room/4, leastResult)
	if a.weight() <= room/2 {
		return nil
	}
	if err := a.dropTurns(ctx, room); err != nil {
		return err
	}
	// The last turn alone may have many long results.
	for a.weight() > room && a.view.cut.MaxResult > leastResult {
		a.view.cut.MaxResult = max(a.view.cut.MaxResult/2, leastResult)
	}
	return nil
}

// dropTurns leaves out the oldest turns, so that the rest fill half of the room that
// there is for turns.
func (a *asking) dropTurns(ctx context.Context, room int) error {
	free := room - a.fixedWeight()
	if a.Window.Summarize {
		free -= summaryRoom(room)
	}
	count := a.view.dropCount(free/2, a.MaxResult)
	if count == 0 {
		return nil
	}
	cut := a.view.cut
	cut.Dropped += count
	cut.Last = a.view.messages[count-1].ID
	if a.Window.Summarize {
		var err error
		cut.Summary, err = a.summarize(ctx, count, room)
		if err != nil {
			return err
		}
	}
	a.view.move(cut)
	return nil
}
