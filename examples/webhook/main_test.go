package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

const day = 24 * time.Hour

type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- strings.TrimSpace(string(p))
	return len(p), nil
}

// Each part of the story has a runner of its own, and the clock is virtual.
func TestOrdersOutliveTheirProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, said := checkpoint.NewMemory(), make(lines, 10)
		g, err := shop{said, day}.build()
		if err != nil {
			t.Fatal(err)
		}
		var handler http.Handler
		post := func(method, path, token, body string, want int) {
			t.Helper()
			req, got := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
			req.Header.Set("Authorization", "Bearer "+token)
			handler.ServeHTTP(got, req)
			if got.Code != want {
				t.Errorf("%s %s %s: got %d, want %d", method, path, body, got.Code, want)
			}
		}
		part := func(requests func(), want string) {
			t.Helper()
			r, err := runner.Start(store, []*graph.Graph{g})
			if err != nil {
				t.Fatal(err)
			}
			handler = routes(r, "secret")
			requests()
			time.Sleep(time.Minute)
			if err := r.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}
			got := ""
			for len(said) > 0 {
				got += <-said
			}
			if got != want {
				t.Errorf("the shop said %q, want %q", got, want)
			}
		}
		part(func() {
			for range 2 {
				post("PUT", "/orders/7", "secret", "", 202)
				post("PUT", "/orders/8", "secret", "", 202)
				post("POST", "/bank", "secret", `{"id":"p1","order":"7","cents":1000}`, 202)
			}
			post("POST", "/bank", "guess", `{"id":"p2","order":"8","cents":1250}`, 401)
			post("POST", "/bank", "secret", `{"id":"p3","order":"9","cents":1250}`, 404)
			post("POST", "/bank", "secret", `{"order":"8"}`, 400)
		}, "")
		part(func() { post("POST", "/bank", "secret", `{"id":"p4","order":"7","cents":250}`, 202) }, `"order-7": shipped`)
		time.Sleep(13 * day)
		part(func() {}, `"order-8": cancelled`)
		time.Sleep(day)
		part(func() {}, `"order-7": asked for a review`)
	})
}
