package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/talwiz/talwiz/tui/internal/dashboard"
	"github.com/talwiz/talwiz/tui/internal/screentest"
)

func BenchmarkFrame100Nodes(b *testing.B) {
	th := screentest.Theme()
	d := dashboard.New(dashboard.Options{Theme: th})
	for step := range 61 {
		d.See(healthy(97, step))
	}
	for _, size := range [][2]int{{80, 24}, {120, 40}, {200, 60}} {
		b.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				th.Frame(d, size[0], size[1], false)
			}
		})
	}
}
