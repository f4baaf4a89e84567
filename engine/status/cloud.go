package status

// Cloud is what a cloud sells.
type Cloud struct{}
