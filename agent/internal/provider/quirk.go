package provider

import (
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/superstep/superstep/agent"
)

// A Quirk is a set of ways in which a request departs from the usual form, because
// the server has refused that. Servers cannot be asked what they take, and their
// names say little behind a gateway, so a refusal is the only evidence.
type Quirk uint32

// The quirks.
const (
	NoReasoning      Quirk = 1 << iota // earlier reasoning is left out
	AskForTool                         // a tool is asked for in words, not forced
	JSONMode                           // any JSON is enforced, in place of the output schema
	NoFormat                           // the output schema is only shown
	ShortIDs                           // see [shortID]
	Alternate                          // the user and the assistant strictly take turns
	NoSystem                           // the instructions open the first user message
	NoCache                            // nothing is said about caching
	NoSummary                          // readable reasoning is not asked for
	NoThinking                         // thinking is off
	NoUsageOption                      // stream_options is left out
	CompletionTokens                   // the limit is max_completion_tokens
	BlankReasoning                     // a turn without reasoning is given a blank one
	PlainSchemas                       // see [plainSchema]
	UnsignedCalls                      // a call without a signature is marked as another model's
)

// Has reports whether q includes other.
func (q Quirk) Has(other Quirk) bool { return q&other != 0 }

// A Refusal is a way in which servers turn a request down, and the way round it.
type Refusal struct {
	// Words matches the error's message.
	Words *regexp.Regexp
	Quirk Quirk
	// Lasting says that the fault is the server's and not this request's, so that
	// later requests can have the quirk from the start.
	Lasting bool
}

// Words compiles a pattern for a [Refusal], which ignores case and line breaks.
func Words(pattern string) *regexp.Regexp { return regexp.MustCompile("(?is)" + pattern) }

var commonRefusals = []Refusal{
	// Reasoning is bound to the history and account that it came from, so an edit,
	// a trim or a fork can void it. The conversation is good without it.
	{Words: Words("`(redacted_)?thinking` block|encrypted content|of type 'reasoning'|(invalid|corrupted) thought.signature|thought.signature is not valid"), Quirk: NoReasoning},
	{Words: Words(`tool.?choice`), Quirk: AskForTool},
	{Words: Words(`tool call id was|(tool_calls\S*|tool_use|call)[._]id\W.{0,12}(too long|should match pattern)`), Quirk: ShortIDs, Lasting: true},
	{Words: Words(`roles must alternate|unexpected role 'user' after role 'tool'|successive user or assistant`), Quirk: Alternate, Lasting: true},
	{Words: Words(`system role not supported|developer instruction is not enabled|does not support 'system'`), Quirk: NoSystem, Lasting: true},
	{Words: Words(`cache_control|prompt_cache_options|prompt caching`), Quirk: NoCache, Lasting: true},
}

// A plan is how a request is being sent. It starts from what the endpoint has
// learned, and changes with each refusal.
type plan struct {
	quirks, lasting Quirk
	maxTokens       int
	// cramped is the overflow that was got round by lowering maxTokens, if any.
	cramped *agent.ModelError
}

// amend changes the plan to get round a failure, and reports whether it could.
// Every change is made at most once, or lowers maxTokens, so the resends end.
func (p *plan) amend(err error, own []Refusal) bool {
	failure, ok := errors.AsType[*agent.ModelError](err)
	if !ok || !refused(failure) {
		return false
	}
	if overflow, ok := errors.AsType[*agent.OverflowError](err); ok {
		return p.makeRoom(failure, overflow)
	}
	if most := number(outputLimit, failure.Message); most > 0 && most < p.maxTokens {
		p.maxTokens = most
		return true
	}
	for _, r := range slices.Concat(own, commonRefusals) {
		if !p.quirks.Has(r.Quirk) && r.Words.MatchString(failure.Message) {
			p.quirks |= r.Quirk
			if r.Lasting {
				p.lasting |= r.Quirk
			}
			return true
		}
	}
	return false
}

// refused reports whether a failure may be down to the form of the request.
// llama.cpp answers 500 when a chat template objects, and OpenRouter 404 when none
// of its providers takes a field.
func refused(failure *agent.ModelError) bool {
	switch failure.Status {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		return true
	}
	return failure.Status == 0 && !failure.Transient
}

var (
	outputLimit = Words(`max_\w*tokens.{0,80}?(?:supports at most |less than or equal to .?|is \[1, ?|\d > )(\d+)`)
	countsReply = Words(`completion|output|max_tokens`)
	onlyAtLeast = Words(`at least`)
)

// makeRoom lowers maxTokens for a server, such as vLLM, that wants the input and
// the longest possible reply to fit its window together.
func (p *plan) makeRoom(failure *agent.ModelError, overflow *agent.OverflowError) bool {
	const leastRoom = 256
	if overflow.Limit == 0 || !countsReply.MatchString(failure.Message) {
		return false
	}
	room := overflow.Limit - overflow.Tokens
	if overflow.Tokens == 0 || onlyAtLeast.MatchString(failure.Message) {
		room = min(room, p.maxTokens/2) // the server has not counted all of the input
	}
	if room < leastRoom || room >= p.maxTokens {
		return false
	}
	p.maxTokens, p.cramped = room, failure
	return true
}
