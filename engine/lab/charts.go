package lab

import "github.com/talwiz/talwiz/engine/lab/internal/charts"

// startCharts adds the Helm repositories, a registry and Gateway API's releases.
func (l *Lab) startCharts() error { return charts.Start(l.world) }
