package mcp_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/superstep/superstep/agent/mcp"
)

func ExampleConnect() {
	ctx := context.Background()
	program, err := os.Executable() // the test binary doubles as a server
	if err != nil {
		log.Fatal(err)
	}

	client, err := mcp.Connect(ctx, mcp.Config{
		Command:    []string{program, "serve"},
		Prefix:     "demo.",
		Unattended: []string{"echo.raw"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for _, tool := range client.Tools() {
		fmt.Println(tool.Spec().Name, tool.NeedsApproval())
	}
	// Output:
	// demo.die true
	// demo.echo.raw false
	// demo.fail true
	// demo.getenv true
	// demo.lookahead true
	// demo.mixed true
}
