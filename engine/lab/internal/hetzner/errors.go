package hetzner

import (
	"fmt"
	"net/http"
)

// refusal is an error as the API sends it.
type refusal struct {
	status  int
	Code    string   `json:"code"`
	Message string   `json:"message"`
	Details *details `json:"details"`
}

type details struct {
	Fields       []detail `json:"fields,omitempty"`
	Limits       []detail `json:"limits,omitempty"`
	Announcement string   `json:"announcement,omitempty"`
}

type detail struct {
	Name     string   `json:"name"`
	Messages []string `json:"messages,omitempty"`
}

func (r *refusal) Error() string { return r.Message + " (" + r.Code + ")" }

func (r *refusal) with(d details) *refusal {
	r.Details = &d
	return r
}

// refuse gives a code its HTTP status, which for most is 422.
func refuse(code, format string, args ...any) *refusal {
	status, ok := map[string]int{
		"json_error":              http.StatusBadRequest,
		"unauthorized":            http.StatusUnauthorized,
		"forbidden":               http.StatusForbidden,
		"maintenance":             http.StatusForbidden,
		"resource_limit_exceeded": http.StatusForbidden,
		"not_found":               http.StatusNotFound,
		"conflict":                http.StatusConflict,
		"uniqueness_error":        http.StatusConflict,
		"deprecated_api_endpoint": http.StatusGone,
		"resource_unavailable":    http.StatusPreconditionFailed,
		"locked":                  http.StatusLocked,
		"protected":               http.StatusLocked,
		"rate_limit_exceeded":     http.StatusTooManyRequests,
		"server_error":            http.StatusInternalServerError,
		"unavailable":             http.StatusServiceUnavailable,
		"timeout":                 http.StatusGatewayTimeout,
	}[code]
	if !ok {
		status = http.StatusUnprocessableEntity
	}
	return &refusal{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(field, format string, args ...any) error {
	return refuse("invalid_input", "invalid input in field '%s'", field).
		with(details{Fields: []detail{{field, []string{fmt.Sprintf(format, args...)}}}})
}

func missing(field string) error { return invalid(field, "Missing data for required field.") }

func taken(field, message string) error {
	return refuse("uniqueness_error", "%s", message).with(details{Fields: []detail{{Name: field}}})
}

func overLimit(what, limit string) error {
	return refuse("resource_limit_exceeded", "%s limit exceeded", what).with(details{Limits: []detail{{Name: limit}}})
}

func gone() error {
	return refuse("deprecated_api_endpoint", "API functionality was removed").
		with(details{Announcement: "https://docs.hetzner.cloud/changelog"})
}
