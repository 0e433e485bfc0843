package provider

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/superstep/superstep/agent"
)

// A fault is the content of an error body, in any of the shapes that servers use.
type fault struct {
	message   string
	code      string // the most exact name given
	codes     string // every type and code given
	status    int    // a code that is a number
	requestID string
	marked    bool // the body has a field named "error"
}

// StreamError returns the failure that an error event describes.
func StreamError(event []byte) error {
	failure := parseFault(event).modelError()
	failure.Message = "the stream ended in an error: " + failure.Message
	return failure
}

func (f fault) modelError() *agent.ModelError {
	failure := &agent.ModelError{Message: f.message, Code: f.code, RequestID: f.requestID}
	if overflow := f.overflow(); overflow != nil {
		failure.Cause = overflow
		return failure
	}
	passing := containsAny(f.codes, "overloaded", "server_error", "api_error", "rate_limit", "timeout", "unavailable",
		"throttling", "internalserver", "modelstreamerror")
	failure.Transient = (passing || transientStatus(f.status)) && !f.outOfCredit()
	return failure
}

func parseFault(body []byte) fault { return parseNested(body, 0) }

func parseNested(body []byte, depth int) fault {
	const deepest = 4
	whole := fault{message: strings.TrimSpace(string(body))}
	var text string
	var list []json.RawMessage
	var b struct {
		Message, Detail, Error      json.RawMessage
		Code, Type, Status, Details json.RawMessage
		RequestID                   json.RawMessage `json:"request_id"`
		Metadata                    struct{ Raw json.RawMessage }
	}
	switch {
	case json.Unmarshal(body, &text) == nil:
		return fault{message: text}
	case depth == deepest:
		return whole
	case json.Unmarshal(body, &list) == nil && len(list) == 1: // Gemini wraps its error in a list
		return parseNested(list[0], depth+1)
	case json.Unmarshal(body, &b) != nil:
		return whole
	}
	f := whole
	switch {
	case strings.HasPrefix(string(b.Error), "{"), Present(b.Error) && !Present(b.Message):
		f = parseNested(b.Error, depth+1)
	case Present(b.Message):
		f = parseNested(b.Message, depth+1)
	case Present(b.Detail):
		f = parseNested(b.Detail, depth+1)
	}
	// A router keeps the real cause here, often as JSON inside a string.
	if raw := b.Metadata.Raw; Present(raw) {
		cause := parseNested([]byte(cmp.Or(Text(raw), string(raw))), depth+1)
		f.message += ": " + cause.message
		f.code, f.codes = cause.code, f.codes+cause.codes
	}
	status, _ := strconv.Atoi(strings.Trim(string(b.Code), `"`))
	f.status = cmp.Or(f.status, status)
	f.code = cmp.Or(f.code, Text(b.Code), Text(b.Type), Text(b.Status))
	f.codes += string(b.Type) + string(b.Code) + string(b.Status) + string(b.Details)
	f.requestID = cmp.Or(f.requestID, Text(b.RequestID))
	f.marked = Present(b.Error)
	return f
}

// Present reports whether a JSON field was given a value.
func Present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

// Text returns the text of a JSON string, and "" for anything else.
func Text(raw json.RawMessage) (text string) {
	_ = json.Unmarshal(raw, &text) // it may be missing, or of another type
	return text
}

// outOfCredit tells the 429s that no wait cures.
func (f fault) outOfCredit() bool { return containsAny(f.codes, "insufficient_quota", "spend_limit") }

func containsAny(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

// Few servers have a code for an overflow, so it is known by its wording.
var (
	overflowWords = regexp.MustCompile(`(?i)context[_ ]length[_ ]exceeded|ContextWindowExceeded|exceed_context_size|request_too_large` +
		`|(prompt|input)( is)? too long|maximum (context|prompt) length|input token count.*exceeds|exceeded model token limit` +
		`|(exceeds?|exceeded|greater than|longer than|overflows) [a-z' ]{0,24}context (window|size|length|limit)` +
		`|input tokens exceed|tokens\) is too large|maximum input length|reduce the length of the (messages|input)|context length (is|of) only`)
	limitNumber = regexp.MustCompile(`(?i)(?:length is|length is only|length of only|context length of|context size \(|context length \(|tokens allowed \(?|limit of|token limit:|>) ?(\d+)` +
		`|(\d+) maximum context length`)
	inputNumber = regexp.MustCompile(`(?i)(\d+) (?:in the messages|in your prompt|input tokens|tokens from the input|\+ \d+ >)` +
		`|(?:too long:|resulted in|request \(|input \(|token count \(|contains) ?(\d+)`)
)

// overflow returns nil unless the fault says that the request is too long.
func (f fault) overflow() *agent.OverflowError {
	// A limit on tokens per minute is worded alike, but passes.
	if f.status == http.StatusTooManyRequests || !overflowWords.MatchString(f.message+" "+f.codes) {
		return nil
	}
	return &agent.OverflowError{Tokens: number(inputNumber, f.message), Limit: number(limitNumber, f.message)}
}

// number returns what the one group of pattern that matches holds, or zero.
func number(pattern *regexp.Regexp, text string) int {
	groups := pattern.FindStringSubmatch(text)
	if groups == nil {
		return 0
	}
	n, err := strconv.Atoi(strings.Join(groups[1:], ""))
	if err != nil {
		return 0
	}
	return n
}
