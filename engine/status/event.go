package status

import "time"

// EventKind tells events apart.
type EventKind string

// The kinds of event.
const (
	// StepEvent reports that a step began, waits for a new reason, ended or failed.
	StepEvent EventKind = "step"
	// HealthEvent carries a new snapshot, whenever a check changes.
	HealthEvent EventKind = "health"
)

// Event is one piece of news from a run. It never holds a secret.
type Event struct {
	Time time.Time `json:"time"`
	Kind EventKind `json:"kind"`
	// Node is empty for work on the whole cluster, such as fetching an image.
	Node string `json:"node,omitempty"`
	// Step is a short title, such as "boot".
	Step string `json:"step,omitempty"`
	// State is Waiting while the step runs, then OK or Failed. A step that has
	// not begun is Pending, and its Message says what it waits for.
	State   State  `json:"state,omitempty"`
	Message string `json:"message,omitempty"`
	// Done of the node's Total steps have finished.
	Done   int      `json:"done"`
	Total  int      `json:"total"`
	Health *Cluster `json:"health,omitempty"`
}
