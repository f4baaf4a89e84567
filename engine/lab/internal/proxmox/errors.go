package proxmox

import (
	"fmt"
	"net/http"
)

// Statuses of pveproxy's own, for a call that it could not forward.
const (
	statusNoConnection = 595 // the call did not run
	statusBrokenOff    = 596 // the call may have run
)

// refusal is an error with a status of its own. Any other error is a 500, as
// in Proxmox, where even "not found" is one.
type refusal struct {
	status int
	text   string
	params map[string]string
	bare   bool // answered before the JSON formatter runs, so without a body
}

func (r *refusal) Error() string { return r.text }

func badParams(params map[string]string) error {
	return &refusal{status: http.StatusBadRequest, text: "Parameter verification failed.", params: params}
}

func badParam(name, format string, args ...any) error {
	return badParams(map[string]string{name: fmt.Sprintf(format, args...)})
}

func bareRefusal(status int, format string, args ...any) error {
	return &refusal{status: status, text: fmt.Sprintf(format, args...), bare: true}
}

// fail returns an error in Proxmox's own words, which clients match on and
// which therefore do not follow Go's style.
func fail(format string, args ...any) error {
	return &refusal{status: http.StatusInternalServerError, text: fmt.Sprintf(format, args...)}
}
