package checkpointtest_test

import (
	"context"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/checkpointtest"
)

func ExampleCheck() {
	ctx := context.Background()
	store := checkpoint.NewMemory() // yours goes here
	if err := checkpointtest.Check(ctx, store); err != nil {
		fmt.Println(err) // a line for each broken rule
		return
	}
	fmt.Println("the store keeps the contract")
	// Output: the store keeps the contract
}
