// Talwiz builds Talos Linux Kubernetes clusters and looks after them.
package main

import (
	"os"

	"github.com/talwiz/talwiz/tui"
)

func main() { os.Exit(tui.Main(os.Args[1:])) }
