package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/hitl"
)

type client struct {
	*testing.T
	*service
	sends string // as its token
}

func start(t *testing.T, store checkpoint.Store, b *bank) client {
	s, err := newService(store, sampleOrders(), b.pay, "secret")
	if err != nil {
		t.Fatal(err)
	}
	c := client{t, s, "secret"}
	t.Cleanup(c.stop)
	return c
}

func (c client) stop() {
	if err := c.runs.Shutdown(context.Background()); err != nil {
		c.Error(err)
	}
}

func (c client) send(method, path, body string, status int, into any) {
	c.Helper()
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+c.sends)
	if c.handler().ServeHTTP(w, r); w.Code != status {
		c.Fatalf("%s %s: got %d %s, want %d", method, path, w.Code, w.Body, status)
	}
	if into != nil {
		if err := json.Unmarshal(w.Body.Bytes(), into); err != nil {
			c.Fatal(err)
		}
	}
}

func (c client) say(text, want string) {
	c.Helper()
	var got struct{ Reply string }
	if c.send("POST", "/chat/c1", `{"text":"`+text+`"}`, http.StatusOK, &got); got.Reply != want {
		c.Errorf("%q got the reply %q, want %q", text, got.Reply, want)
	}
}

const waits = "Order A1: the refund is waiting for a manager."

func TestRefundWaitsAcrossARestart(t *testing.T) {
	var b bank
	path := filepath.Join(t.TempDir(), "refunds.db")
	open := func() *sqlite.Store {
		store, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		return store
	}
	store := open()
	c := start(t, store, &b)
	c.say("status A1", "Order A1: no refund was asked for.")
	c.say("refund A1 99999", "Order A1: ask for 1 to 12000 cents.")
	c.say("refund A1 9000", waits)
	c.say("hello", help)
	c.say("refund B1 100", `You have no order "B1".`)
	c.say("refund A2 1500", "Order A2: refunded 1500 cents, receipt R1.")
	c.stop()
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}

	store = open()
	t.Cleanup(func() { store.Close() })
	c = start(t, store, &b)
	c.say("refund A1 10", waits)
	var pending []approval
	if c.send("GET", "/approvals", "", http.StatusOK, &pending); len(pending) != 1 {
		t.Fatalf("pending: %+v", pending)
	}
	url := "/approvals/" + pending[0].Order + "/" + pending[0].ID
	client{t, c.service, "guess"}.send("POST", url, `{"action":"accept"}`, http.StatusUnauthorized, nil)
	for _, bad := range []string{"", "{}", `{"action":"edit","args":{"order":"B1","cents":1}}`} {
		c.send("POST", url, bad, http.StatusBadRequest, nil)
	}
	c.send("POST", url, `{"action":"edit","args":{"order":"A1","cents":8000},"reason":"less shipping"}`, http.StatusOK, nil)
	c.send("POST", url, `{"action":"accept"}`, http.StatusConflict, nil)
	c.say("status A1", "Order A1: refunded 8000 cents, receipt R1.")
	if diff := cmp.Diff([]payout{{"A2", 1500}, {"A1", 8000}}, b.paid); diff != "" {
		t.Error(diff)
	}
	var audit []hitl.AuditEntry
	if c.send("GET", "/audit/A1", "", http.StatusOK, &audit); len(audit) != 1 || audit[0].Reason != "less shipping" {
		t.Errorf("audit: %+v", audit)
	}
}

func TestRefundIsRejectedAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, checkpoint.NewMemory(), &bank{})
		c.say("refund A1 9000", waits)
		for _, want := range []string{waits, "Order A1: not refunded: nobody approved it before its deadline."} {
			time.Sleep(managerDeadline / 2)
			synctest.Wait()
			c.say("status A1", want)
		}
	})
}

func TestRefundThatNoRunnerBeganIsPaidOnce(t *testing.T) {
	var b bank
	c := start(t, checkpoint.NewMemory(), &b)
	_, _ = c.runs.Graph("refund").Thread(refundPrefix+"A1").Invoke(t.Context(), claimOf(9000))
	c.say("refund A1 10", waits)
	var pending []approval
	c.send("GET", "/approvals", "", http.StatusOK, &pending)
	c.send("POST", "/approvals/A1/"+pending[0].ID, `{"action":"accept"}`, http.StatusOK, nil)
	c.say("refund A1 10", "Order A1: refunded 9000 cents, receipt R1.")
	if diff := cmp.Diff([]payout{{"A1", 9000}}, b.paid); diff != "" {
		t.Error(diff)
	}
}
