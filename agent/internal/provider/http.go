package provider

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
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

// An exchange is what the middleware has seen of one call, for the sake of its error.
type exchange struct {
	requestID string
	secrets   []string
}

type exchangeKey struct{}

// Call runs send within the endpoint's timeout. A failure comes back as ctx's
// error or as a ModelError. That keeps no SDK's error, which holds the request,
// key and all.
func (e *Endpoint) Call(ctx context.Context, send func(context.Context) error) error {
	seen := &exchange{secrets: []string{e.APIKey}}
	call, cancel := context.WithTimeout(context.WithValue(ctx, exchangeKey{}, seen), e.Timeout)
	defer cancel()
	err := send(call)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case call.Err() != nil:
		err = &agent.ModelError{Message: fmt.Sprintf("no complete reply within the timeout of %v", e.Timeout), Transient: true}
	}
	failure := agent.ModelError{Message: err.Error()}
	if known, ok := errors.AsType[*agent.ModelError](err); ok {
		failure = *known
	}
	failure.Provider = e.api.Provider
	failure.Message = seen.clean(failure.Message)
	failure.Code = seen.clean(failure.Code)
	failure.RequestID = seen.clean(cmp.Or(failure.RequestID, seen.requestID))
	return &failure
}

func (x *exchange) clean(text string) string {
	text = Redact(text, x.secrets...)
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// note takes in a request once it has been sent, and so has its credentials.
func (x *exchange) note(req *http.Request, res *http.Response) {
	headers := []http.Header{req.Header}
	if res != nil {
		if res.Request != nil {
			headers = append(headers, res.Request.Header)
		}
		h := res.Header
		x.requestID = cmp.Or(h.Get("X-Request-Id"), h.Get("Request-Id"), h.Get("X-Amzn-Requestid"), h.Get("Apim-Request-Id"), h.Get("Mistral-Correlation-Id"))
	}
	for _, h := range headers {
		bearer := strings.TrimPrefix(h.Get("Authorization"), "Bearer ")
		x.secrets = append(x.secrets, bearer, h.Get("Api-Key"), h.Get("X-Api-Key"), h.Get("X-Amz-Security-Token"))
	}
}

// Middleware, for either SDK, turns every failure of HTTP into a ModelError.
// Whatever else an SDK returns is then a fault in the data, and not transient.
func Middleware(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	res, err := next(req)
	if seen, ok := req.Context().Value(exchangeKey{}).(*exchange); ok {
		seen.note(req, res)
	}
	if err != nil {
		return nil, sendError(err)
	}
	status := res.StatusCode
	if status < 300 {
		res.Body = newStreamBody(res.Body)
		return res, nil
	}
	f := readFault(res)
	if status < 400 {
		return nil, &agent.ModelError{Status: status, Message: "redirects are not followed: set BaseURL to the final address"}
	}
	f.message = cmp.Or(f.message, http.StatusText(status))
	f.status = status
	failure := f.modelError()
	failure.Status, failure.RetryAfter = status, retryAfter(res.Header)
	failure.Transient = failure.Cause == nil && transientStatus(status) && !f.outOfCredit() && res.Header.Get("X-Should-Retry") != "false"
	return nil, failure
}

// StreamMiddleware is [Middleware] for a request whose answer must be an event stream.
func StreamMiddleware(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	res, err := Middleware(req, next)
	if err != nil {
		return nil, err
	}
	kind := res.Header.Get("Content-Type")
	if !strings.Contains(kind, "html") && !strings.HasPrefix(kind, "application/json") {
		return res, nil
	}
	f := readFault(res)
	if f.marked { // some gateways answer 200 to everything
		return nil, f.modelError()
	}
	return nil, &agent.ModelError{Message: fmt.Sprintf("got %s in place of an event stream, so check BaseURL: %s", kind, f.message)}
}

func readFault(res *http.Response) fault {
	defer res.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // the status says enough without it
	return parseFault(body)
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

// sendError tells a failure of the connection from one of an SDK's option, such
// as a cloud's credentials that cannot be found.
func sendError(err error) error {
	if _, sent := errors.AsType[*url.Error](err); sent {
		return connectionError(err)
	}
	return &agent.ModelError{Message: "the request could not be made: " + err.Error()}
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
		status >= 500 && status < 600 && status != http.StatusNotImplemented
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
