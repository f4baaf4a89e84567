package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/plan"
)

// codeOf gives Hetzner's code for a refused request or a failed action.
func codeOf(err error) string {
	if refused, ok := errors.AsType[hcloud.Error](err); ok {
		return string(refused.Code)
	}
	failed, _ := errors.AsType[hcloud.ActionError](err)
	return failed.Code
}

func is(err error, codes ...string) bool { return slices.Contains(codes, codeOf(err)) }

func soldOut(err error) bool { return is(err, "resource_unavailable", "placement_error") }

// notYet is a state that will pass by itself.
type notYet string

func (n notYet) Error() string { return string(n) }

// transient reports whether waiting may cure an error.
func transient(err error) bool {
	_, waiting := errors.AsType[notYet](err)
	_, network := errors.AsType[net.Error](err)
	_, untrusted := errors.AsType[*dial.UntrustedError](err)
	return waiting || (network && !untrusted) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, hcloud.ErrStatusCode) ||
		is(err, "locked", "conflict", "rate_limit_exceeded", "maintenance", "resource_in_use",
			"server_error", "bad_gateway", "unavailable", "timeout")
}

// retryBriefly reports whether an error is worth a few more tries. Some only mean
// that an earlier try worked, and some that Hetzner has yet to catch up with one.
func retryBriefly(err error) bool {
	_, failed := errors.AsType[hcloud.ActionError](err)
	return (failed && !soldOut(err)) || is(err, "uniqueness_error", "service_error", "no_subnet_available", "not_found", "must_be_unassigned",
		"server_already_attached", "load_balancer_already_attached", "firewall_already_applied", "firewall_already_removed",
		"target_already_defined", "source_port_already_used")
}

// retry repeats a step for as long as it fails in a way that may pass. The
// step must begin by looking at what exists, as its last try may have worked.
func (d *driver) retry(ctx context.Context, say task.Say, step func() error) error {
	var spent, briefTime time.Duration
	briefTries := 0
	for pause := 25 * time.Millisecond; ; pause = min(pause*3, 10*time.Second) {
		began := time.Now()
		err := step()
		// A try that outlasts any one request was getting on with its work, so it does not count.
		took := min(time.Since(began), requestTimeout)
		switch _, timedOut := errors.AsType[*task.TimeoutError](err); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case timedOut:
			return err
		case transient(err):
			if timeout := d.env.Deadline(retryDeadline); spent > timeout {
				return &task.TimeoutError{After: timeout, Last: err}
			}
			spent += took + pause
		case retryBriefly(err) && (briefTries < 3 || briefTime < d.env.Deadline(lagDeadline)):
			briefTries, briefTime = briefTries+1, briefTime+took+pause
		default:
			return withFields(err)
		}
		say("waiting for Hetzner: " + err.Error())
		if err := task.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// withFields adds what Hetzner found wrong with each field of a request.
func withFields(err error) error {
	refused, _ := errors.AsType[hcloud.Error](err)
	details, _ := refused.Details.(hcloud.ErrorDetailsInvalidInput)
	for _, field := range details.Fields {
		err = fmt.Errorf("%w; %s: %s", err, field.Name, strings.Join(field.Messages, " "))
	}
	return err
}

// withoutURL keeps an error from naming its request twice, as it passes through two clients.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// failure names the work that failed, and adds the fix if there is none yet.
func failure(what string, err error) error {
	if err == nil {
		return nil
	}
	if fix := cmp.Or(hint.Of(err), fixFor(err)); fix != "" {
		return hint.Errorf(fix, "%s: %w", what, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// titleOf names a resource in a message.
func titleOf(r platform.Resource) string {
	if r.Kind == plan.KindMachine {
		return "server " + r.Name
	}
	return r.Kind + " " + r.Name
}

const resumes = "talwiz apply then goes on from here"

func fixFor(err error) string {
	switch codeOf(err) {
	case "unauthorized":
		return tokenFix
	case "forbidden", "token_readonly":
		return "the token may only read; " + tokenFix
	case "resource_limit_exceeded":
		return "your Hetzner account is at one of its limits, which count all its projects; each node takes a server and a primary IP, " +
			"and so does an image while it is built. Ask for more in Hetzner Console > Limits, or use fewer nodes; " + resumes
	case "rate_limit_exceeded":
		return "the project's 3600 requests an hour are spent; find what else uses its tokens, and try again in a few minutes"
	case "uniqueness_error":
		return "something in the project that is not this cluster's has that name; rename one of the two"
	case "protected":
		return protectedFix
	case "no_space_left_in_location":
		return "Hetzner has no room for volumes there now; wait, or use another location; " + resumes
	case "ip_not_available":
		return "something else in the private network holds the address; give the node another, with talwiz node replace if it has a server"
	case "maintenance", "unavailable", "server_error", "bad_gateway", "timeout":
		return "see https://status.hetzner.com, and run the same command again later"
	}
	if _, network := errors.AsType[net.Error](err); network {
		return "check that this computer can reach api.hetzner.cloud"
	}
	return ""
}

const protectedFix = "if it is meant to go, switch off its protection in Hetzner Console"

func protectedError() error { return hint.Errorf(protectedFix, "it is protected from deletion") }
