package main

import (
	"context"
	"errors"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/memorytool"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/memory"
)

var messages = agent.Messages("messages")

type trip struct {
	City string `json:"city" minLength:"1"`
}

type booking struct {
	Train string `json:"train" minLength:"1"`
}

// findTrains and bookSeat stand for the outside world.
var (
	findTrains = agent.NewTool("find_trains", "List tomorrow's trains to a city.", func(_ context.Context, t trip) (string, error) {
		return "R10 leaves for " + t.City + " at 08:15.", nil
	})
	bookSeat = agent.NewTool("book_seat", "Book and pay for a seat.", func(_ context.Context, b booking) (string, error) {
		return "Booked a seat on " + b.Train + ".", nil
	})
)

// factsOfCaller keeps each user's facts apart. The user comes from the server's
// authorize func, and never from the model.
func factsOfCaller(store *memory.Store) func(context.Context) (memory.Collection[memorytool.Fact], error) {
	return func(ctx context.Context) (none memory.Collection[memorytool.Fact], _ error) {
		caller, ok := server.CallerOf(ctx)
		if !ok {
			return none, errors.New("the run has no user")
		}
		return memory.Of[memorytool.Fact](caller.User.Memory(store), "facts"), nil
	}
}

func build(model agent.Model, store *memory.Store) (*graph.Graph, error) {
	scout := agent.Agent{
		Name: "scout", Description: "Finds trains.",
		Model: model, Tools: []*agent.Tool{findTrains.ReadOnly()},
	}
	booker := agent.Agent{
		Name: "booker", Description: "Books a seat on a named train.",
		Model: model, Tools: []*agent.Tool{bookSeat},
	}
	supervisor := agent.Agent{
		Name:   "supervisor",
		Model:  model,
		System: "You plan trips. Save what users say of themselves, and recall it before you delegate.",
		Tools:  append(memorytool.Tools(factsOfCaller(store)), scout.AsTool(), booker.AsTool()),
	}
	return supervisor.Graph(messages).Inputs(messages).Outputs(messages).Compile(
		graph.WithName("travel"),
		budget.WithCaps(budget.Amounts{budget.Calls: 30, budget.CallsTo("book_seat"): 2}))
}
