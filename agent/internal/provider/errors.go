package provider

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/superstep/superstep/agent"
)

const (
	maxErrorBody = 64 << 10
	maxErrorText = 2000
	// maxStream is far more than the longest reply takes, framing included.
	maxStream = 256 << 20
)

// Middleware, for either SDK, turns every failure of HTTP into a ModelError.
// Whatever else an SDK returns is then a fault in the data, and not transient.
func Middleware(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	res, err := next(req)
	if err != nil {
		return nil, connectionError(err)
	}
	kind := res.Header.Get("Content-Type")
	if res.StatusCode < 300 && !strings.Contains(kind, "html") && !strings.HasPrefix(kind, "application/json") {
		res.Body = newStreamBody(res.Body)
		return res, nil
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // the status says enough without it
	f := parseFault(body)
	switch status := res.StatusCode; {
	case status < 300:
		return nil, &agent.ModelError{Message: fmt.Sprintf("got %s in place of an event stream, so check BaseURL: %s", kind, f.message)}
	case status < 400:
		return nil, &agent.ModelError{Status: status, Message: "redirects are not followed: set BaseURL to the final address"}
	default:
		return nil, &agent.ModelError{
			Status:     status,
			Message:    cmp.Or(f.message, http.StatusText(status)),
			Transient:  transientStatus(status) && !f.outOfCredit() && res.Header.Get("X-Should-Retry") != "false",
			RetryAfter: retryAfter(res.Header),
		}
	}
}

type streamBody struct {
	io.Reader
	io.Closer
}

func newStreamBody(body io.ReadCloser) streamBody {
	const bom = "\uFEFF" // the SDKs would lose the event after it
	r := bufio.NewReader(http.MaxBytesReader(nil, body, maxStream))
	if start, _ := r.Peek(len(bom)); string(start) == bom {
		_, _ = r.Discard(len(bom)) // it is buffered
	}
	return streamBody{r, body}
}

func (b streamBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = connectionError(err)
	}
	return n, err
}

func connectionError(err error) error {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	if tooLong {
		return &agent.ModelError{Message: fmt.Sprintf("the reply is longer than %d MiB", maxStream>>20)}
	}
	dns, ok := errors.AsType[*net.DNSError](err)
	lasting := badCertificate || ok && dns.IsNotFound || errors.Is(err, http.ErrSchemeMismatch)
	return &agent.ModelError{Message: "connection failed: " + err.Error(), Transient: !lasting}
}

func transientStatus(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests ||
		status >= 500 && status != http.StatusNotImplemented
}

func retryAfter(h http.Header) time.Duration {
	count := func(name string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(h.Get(name), 64); err == nil && n > 0 {
			return time.Duration(min(n, 1e9) * float64(unit))
		}
		return 0
	}
	if date, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(time.Until(date), 0)
	}
	return cmp.Or(count("Retry-After-Ms", time.Millisecond), count("Retry-After", time.Second))
}

// StreamError returns the failure that an error event describes.
func StreamError(event []byte) error {
	f := parseFault(event)
	passing := containsAny(f.codes, "overloaded", "server_error", "api_error", "rate_limit", "timeout", "unavailable")
	return &agent.ModelError{
		Message:   "the stream ended in an error: " + f.message,
		Transient: (passing || transientStatus(f.status)) && !f.outOfCredit(),
	}
}

// fault is the content of an error body, in any of the shapes that servers use.
type fault struct {
	message string
	codes   string // every type and code given
	status  int    // a code that is a number
}

func parseFault(body []byte) fault {
	var b struct {
		Message, Type string
		Code, Error   json.RawMessage
		Details       json.RawMessage
	}
	var text string
	if json.Unmarshal(body, &text) == nil {
		return fault{message: text}
	}
	if json.Unmarshal(body, &b) != nil || b.Message == "" && b.Error == nil {
		return fault{message: strings.TrimSpace(string(body))}
	}
	if b.Message == "" {
		return parseFault(b.Error)
	}
	status, _ := strconv.Atoi(string(b.Code))
	return fault{message: b.Message, codes: b.Type + string(b.Code) + string(b.Details), status: status}
}

// outOfCredit tells the 429s that no wait cures.
func (f fault) outOfCredit() bool { return containsAny(f.codes, "insufficient_quota", "spend_limit") }

// Rejected reports whether err is a 400 that holds one of the phrases.
func Rejected(err error, phrases ...string) bool {
	e, ok := errors.AsType[*agent.ModelError](err)
	return ok && e.Status == http.StatusBadRequest && containsAny(e.Message, phrases...)
}

func containsAny(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

// modelError is the one way out for a failure. It keeps no cause, because an
// SDK's error holds the request, key and all.
func (e *Endpoint) modelError(err error) error {
	failure := agent.ModelError{Message: err.Error()}
	if known, ok := errors.AsType[*agent.ModelError](err); ok {
		failure = *known
	}
	failure.Provider = e.api.Provider
	text := Redact(failure.Message, e.APIKey)
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "..."
	}
	failure.Message = strings.ToValidUTF8(text, "\uFFFD")
	return &failure
}
