package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
)

const unreachableHint = "check that this computer can reach it, or give the add-on a mirror as its repository"

// refusedError is an HTTP status that another try would get again.
type refusedError struct{ error }

func (r refusedError) Unwrap() error { return r.error }

// refusal explains an HTTP status that is not a success.
func refusal(address string, code int) error {
	status := fmt.Sprint(code, " ", http.StatusText(code))
	switch {
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests:
		return hint.Errorf("try again later, or give the add-on a mirror as its repository", "download %s: %s", address, status)
	case code == http.StatusUnauthorized || code == http.StatusForbidden: // registries say the same of what they do not have
		const fix = "check the name; talwiz cannot log in to a repository, so install a private chart with helm, Flux or Argo CD"
		return refusedError{hint.Errorf(fix, "download %s: it needs a login, or does not exist (%s)", address, status)}
	}
	return refusedError{hint.Errorf("check the add-on's repository, chart and version", "download %s: %s", address, status)}
}

// unreachable explains a download that got no whole reply.
func unreachable(address string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if errors.Is(err, dial.ErrPlainHTTP) {
		return hint.Errorf(plainHint, "download %s: %w", address, err)
	}
	return hint.Errorf(cmp.Or(hint.Of(err), unreachableHint), "download %s: %w", address, err)
}

// retry tries three times, since one hiccup of a web host should not refuse a plan.
func retry[T any](ctx context.Context, try func() (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMultiplier(4))
	return backoff.RetryWithData(func() (T, error) {
		result, err := try()
		_, refused := errors.AsType[refusedError](err)
		if refused || errors.Is(err, dial.ErrTooLarge) || errors.Is(err, dial.ErrPlainHTTP) || ctx.Err() != nil {
			return result, backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithContext(backoff.WithMaxRetries(pauses, 2), ctx))
}

// How get asks for a file. Some hosts mark a .tgz as gzip-encoded, and it must arrive still packed.
const (
	asText    = ""
	asArchive = "identity"
)

func get(ctx context.Context, client *http.Client, address, encoding string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "talwiz")
	if encoding != asText {
		req.Header.Set("Accept-Encoding", encoding)
	}
	return retry(ctx, func() ([]byte, error) {
		resp, err := client.Do(req)
		if err != nil {
			return nil, unreachable(address, err)
		}
		defer func() { _ = resp.Body.Close() }()
		if resp.StatusCode != http.StatusOK {
			return nil, refusal(address, resp.StatusCode)
		}
		body, err := io.ReadAll(resp.Body)
		if err != nil {
			return nil, unreachable(address, err)
		}
		return body, nil
	})
}
