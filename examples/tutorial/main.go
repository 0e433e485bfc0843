// Tutorial is the support desk that docs/tutorial.md builds. Each step has a file,
// and uses what the steps before it have made.
//
//	go run ./examples/tutorial graph
package main

import (
	"context"
	"fmt"
	"os"
)

// Each step takes the word that follows its name, if there is one.
var steps = map[string]func(ctx context.Context, word string) error{
	"graph":    stepGraph,
	"parallel": stepParallel,
	"thread":   stepThread,
	"question": stepQuestion,
	"crash":    stepCrash,
	"agent":    stepAgent,
	"serve":    stepServe,
}

func main() {
	args := append(os.Args[1:], "", "")
	step := steps[args[0]]
	if step == nil {
		fmt.Fprintln(os.Stderr, "name a step: graph, parallel, thread, question, crash, agent or serve")
		os.Exit(2)
	}
	if err := step(context.Background(), args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
