package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A receipt says what became of one request. The SDK's errors do not: it gives its
// own failures the type of a server's, and its results lose digits and fields.
type receipt struct {
	// sent says that the request may have arrived. The transport sets it.
	sent   atomic.Bool
	answer atomic.Pointer[jsonrpc.Response]
}

type receiptKey struct{}

// A cancellation takes the place of the receipt while a notice of cancellation is written.
type cancellation struct{}

func withReceipt(ctx context.Context) (context.Context, *receipt) {
	r := &receipt{}
	return context.WithValue(ctx, receiptKey{}, r), r
}

// markSent records whether the request being written under ctx may have reached the
// server's handler.
func markSent(ctx context.Context, sent bool) {
	if r, ok := ctx.Value(receiptKey{}).(*receipt); ok {
		r.sent.Store(sent)
	}
}

// A tap stands between the SDK and a transport, and fills in receipts.
type tap struct {
	sdk.Connection
	transport sdk.Transport
	session   *session
	pending   sync.Map // of awaited, by ID
}

type awaited struct {
	method  string
	receipt *receipt // may be nil
}

func (t *tap) Connect(ctx context.Context) (sdk.Connection, error) {
	conn, err := t.transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	t.Connection = conn
	return t, nil
}

func (t *tap) Write(ctx context.Context, msg jsonrpc.Message) error {
	req, ok := msg.(*jsonrpc.Request)
	if ok && req.Method == "notifications/cancelled" {
		// It has its call's context, but says nothing of that call's fate.
		return t.Connection.Write(context.WithValue(ctx, receiptKey{}, cancellation{}), msg)
	}
	if !ok || !req.IsCall() {
		return t.Connection.Write(ctx, msg)
	}
	r, _ := ctx.Value(receiptKey{}).(*receipt)
	t.pending.Store(req.ID, awaited{req.Method, r})
	if r != nil {
		context.AfterFunc(ctx, func() { t.pending.Delete(req.ID) })
	}
	return t.Connection.Write(ctx, msg)
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := t.Connection.Read(ctx)
	if err != nil {
		t.session.retire()
		return nil, err
	}
	if res, ok := msg.(*jsonrpc.Response); ok {
		value, _ := t.pending.LoadAndDelete(res.ID)
		if request, ok := value.(awaited); ok {
			t.note(request, res)
		}
	}
	return msg, nil
}

func (t *tap) note(request awaited, res *jsonrpc.Response) {
	_, fromServer := errors.AsType[*jsonrpc.Error](res.Error)
	broken := res.Error != nil && !fromServer // the transport lost the stream
	switch {
	case request.receipt != nil && !broken:
		request.receipt.answer.Store(res)
	case request.method == "subscriptions/listen" && broken:
		t.session.retire() // it would hear of no more changes
	case request.method == "initialize":
		var result struct{ ProtocolVersion string }
		_ = json.Unmarshal(res.Result, &result) // the SDK reports a bad one
		t.session.web.agreeOn(result.ProtocolVersion)
	}
}
