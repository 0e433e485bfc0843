package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent/internal/provider"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// A webLink carries one session's requests over HTTP.
type webLink struct {
	config  Config
	client  *http.Client
	next    http.RoundTripper
	version atomic.Pointer[string]
	expire  func() // is called when the server no longer knows the session
}

func newWebLink(config Config, expire func()) *webLink {
	w := &webLink{config: config, client: provider.WithoutRedirects(config.HTTPClient), expire: expire}
	w.next = cmp.Or(w.client.Transport, http.DefaultTransport)
	w.client.Transport = w
	return w
}

func (w *webLink) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{Endpoint: w.config.URL, HTTPClient: w.client, MaxEventSize: maxMessage, DisableStandaloneSSE: true}
}

// agreeOn sets the protocol version for later requests, which the SDK does not do
// through a [tap]. The link may be nil.
func (w *webLink) agreeOn(version string) {
	if w != nil {
		w.version.Store(&version)
	}
}

func (w *webLink) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	maps.Copy(req.Header, w.config.Header)
	if version := w.version.Load(); version != nil {
		req.Header.Set(versionHeader, *version)
	}
	// A GET resumes the stream of a call, and its failure says nothing of whether that ran.
	if req.Method != http.MethodPost {
		return w.next.RoundTrip(req)
	}
	res, err := w.next.RoundTrip(req)
	if err != nil {
		markSent(req.Context(), !neverConnected(err))
		return nil, err
	}
	// The SDK would fail every call in flight because a server declined to cancel one.
	if req.Context().Value(receiptKey{}) == (cancellation{}) {
		res.StatusCode = http.StatusAccepted
	}
	status := res.StatusCode
	turnedAway := status >= 300 && status < 500 && status != http.StatusRequestTimeout
	markSent(req.Context(), !turnedAway)
	// The protocol asks for 404. Many servers answer 400, as the TypeScript SDK's examples do.
	forgotten := status == http.StatusNotFound || status == http.StatusBadRequest
	if forgotten && req.Header.Get(sessionHeader) != "" {
		w.expire()
	}
	res.Body = http.MaxBytesReader(nil, res.Body, 2*maxMessage) // with room for reports of progress
	return res, nil
}

func neverConnected(err error) bool {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return badCertificate || ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// listen calls changed whenever the session's tools may have changed, until ctx ends
// or the server declines. The SDK's own listener is not used, because it fails the
// session, and the calls in flight, once a proxy has cut its idle stream a few times.
func (w *webLink) listen(ctx context.Context, id string, changed func()) {
	const longestPause = time.Minute
	for pause := time.Second; w.listenOnce(ctx, id, changed); pause = min(2*pause, longestPause) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (w *webLink) listenOnce(ctx context.Context, id string, changed func()) (again bool) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, w.config.URL, nil)
	if err != nil {
		return false
	}
	req.Header.Set("Accept", "text/event-stream")
	req.Header.Set(sessionHeader, id)
	res, err := w.client.Do(req)
	if err != nil {
		return true
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK || !strings.HasPrefix(res.Header.Get("Content-Type"), "text/event-stream") {
		return res.StatusCode >= 500 || res.StatusCode == http.StatusConflict // the last stream may not have been let go yet
	}
	changed() // a notice may have been missed while there was no stream
	lines := bufio.NewScanner(res.Body)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		if bytes.Contains(lines.Bytes(), []byte("list_changed")) {
			changed()
		}
	}
	return true
}
