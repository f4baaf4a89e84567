package lab

// startCharts adds the chart repositories.
func (l *Lab) startCharts() error { return nil }
