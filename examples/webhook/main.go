// Webhook is an order that waits up to three days for the bank's webhook, ships, and
// asks for a review two weeks later. Stop it at any time: the next start goes on.
//
//	go run ./examples/webhook -day 10s
//
// It prints the commands that place an order and pay for it.
package main

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

func routes(r *runner.Runner, token string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /orders/{id}", func(w http.ResponseWriter, req *http.Request) {
		request := runner.Request{Input: state.Update{price.Write(1250)}, Key: "checkout"}
		_, err := r.Submit(req.Context(), "order-"+req.PathValue("id"), request)
		respond(w, err)
	})
	mux.HandleFunc("POST /bank", func(w http.ResponseWriter, req *http.Request) {
		var p Payment
		if err := json.NewDecoder(req.Body).Decode(&p); err != nil || p.ID == "" || p.Cents <= 0 {
			http.Error(w, "send a payment with an id, an order and cents", http.StatusBadRequest)
			return
		}
		respond(w, paid.Send(req.Context(), r, "order-"+p.Order, p, p.ID))
	})
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if subtle.ConstantTimeCompare([]byte(req.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, req)
	}), 1<<20)
}

// respond acknowledges only what is stored, so that the sender tries again otherwise.
func respond(w http.ResponseWriter, err error) {
	switch {
	case err == nil:
		w.WriteHeader(http.StatusAccepted)
	case errors.Is(err, checkpoint.ErrNotFound):
		http.Error(w, "no such order", http.StatusNotFound)
	default:
		log.Print(err)
		http.Error(w, "try again", http.StatusServiceUnavailable)
	}
}

func serve(ctx context.Context, sh shop, address string) error {
	store, err := sqlite.Open(ctx, "orders.db")
	if err != nil {
		return err
	}
	defer store.Close()
	g, err := sh.build()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	r, err := runner.Start(store, []*graph.Graph{g})
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	token := rand.Text()
	curl := fmt.Sprintf("curl -H 'Authorization: Bearer %s' http://%s", token, listener.Addr())
	fmt.Fprintf(sh.out, "%s/orders/7 -X PUT\n%s/bank -d '{\"id\": \"p1\", \"order\": \"7\", \"cents\": 1250}'\n", curl, curl)

	web := &http.Server{Handler: routes(r, token), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { web.Close() })
	err = web.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	return errors.Join(err, r.Shutdown(grace))
}

func main() {
	day := flag.Duration("day", 24*time.Hour, "how long a day lasts")
	address := flag.String("listen", "127.0.0.1:0", "the address to listen on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx, shop{os.Stdout, *day}, *address)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
