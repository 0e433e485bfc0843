// Command superstep validates and runs YAML workflows, and takes the approvals
// that they wait for. docs/cli.md is its manual.
package main

import (
	"os"

	"github.com/superstep/superstep/cmd/superstep/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
