// Command lehr solves stochastic control problems. Run it with --help, or see docs/command-line.md.
package main

import (
	"os"

	"github.com/lehr-solver/lehr/internal/cli"
)

func main() { os.Exit(cli.Main()) }
