// Team serves a supervisor that remembers its users, and has one agent to find trains
// and another to book them.
//
//	go run ./examples/team
//
// It prints the commands to try. With no -model, a scripted one stands in.
package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/examples/internal/provider"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/sqlitememory"
	"github.com/superstep/superstep/runner"
)

// accounts holds users by the digest of their key, so that timing gives no key away.
type accounts map[[sha256.Size]byte]server.User

func (a accounts) add(user server.User) (key string) {
	key = rand.Text()
	a[sha256.Sum256([]byte(key))] = user
	return key
}

func (a accounts) authorize(req *http.Request, _ server.Action) (server.User, error) {
	user, ok := a[sha256.Sum256([]byte(req.Header.Get("X-Api-Key")))]
	if !ok {
		return server.User{}, errors.New("unknown key")
	}
	return user, nil
}

const (
	travellerRights = server.Chat | server.ReadMemory | server.WriteMemory
	managerRights   = server.Approve | server.AllThreads
)

func start(model agent.Model, threads checkpoint.Store, facts *memory.Store, users accounts) (*runner.Runner, *server.Handler, error) {
	g, err := build(model, facts)
	if err != nil {
		return nil, nil, err
	}
	r, err := runner.Start(threads, []*graph.Graph{g})
	if err != nil {
		return nil, nil, err
	}
	api, err := server.New(r, users.authorize, server.WithMemory(facts))
	if err != nil {
		return nil, nil, errors.Join(err, r.Shutdown(context.Background()))
	}
	return r, api, nil
}

const (
	says   = `{"assistant_id": "travel", "if_not_exists": "create", "input": {"messages": [{"type": "human", "content": %q}]}}`
	accept = `{"assistant_id": "travel", "command": {"resume": {"decisions": [{"type": "approve"}]}}}`
)

func printCommands(address net.Addr, users accounts) {
	traveller := users.add(server.User{ID: "traveller", Rights: travellerRights})
	manager := users.add(server.User{ID: "manager", Rights: managerRights})
	const curl = "curl -H 'X-Api-Key: %s' http://%s/threads/%s/runs/wait -d '%s'\n"
	fmt.Printf(curl, traveller, address, "first", fmt.Sprintf(says, "I live in Oslo."))
	fmt.Printf(curl, traveller, address, "second", fmt.Sprintf(says, "Get me home."))
	fmt.Printf(curl, manager, address, "second", accept)
}

func serve(ctx context.Context, model agent.Model, address string) error {
	threads, err := sqlite.Open(ctx, "team.db")
	if err != nil {
		return err
	}
	defer threads.Close()
	facts, err := sqlitememory.Open(ctx, threads)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	users := accounts{}
	printCommands(listener.Addr(), users)
	r, api, err := start(model, threads, facts, users)
	if err != nil {
		return err
	}
	return server.Serve(ctx, listener, api, r)
}

func connect(choice provider.Choice) (agent.Model, error) {
	if choice.Named() {
		return choice.Connect()
	}
	fmt.Println("# The model is a script. For a real one, see -help.")
	return agenttest.New(scripted), nil
}

func main() {
	var choice provider.Choice
	choice.AddFlags(flag.CommandLine)
	address := flag.String("listen", "127.0.0.1:0", "the address to listen on")
	flag.Parse()
	model, err := connect(choice)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = serve(ctx, model, *address)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
