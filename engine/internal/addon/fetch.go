package addon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/suggest"
	"github.com/talwiz/talwiz/engine/internal/task"
)

// maxDownload is well above the largest public repositories' indexes.
const maxDownload = 128 << 20

// Download is an add-on's chart or manifest.
type Download struct {
	// Version is as the repository writes it.
	Version string
	archive []byte
	objects []Values
}

// Fetch downloads an add-on at its version, or else at the newest stable one.
func Fetch(ctx context.Context, d *dial.Dialer, i Installation) (*Download, error) {
	transport := d.Transport("", dial.MaxDownload)
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, CheckRedirect: staySecure}
	switch {
	case i.Manifest != "":
		return fetchManifest(ctx, client, i)
	case strings.HasPrefix(i.Repository, "oci://"):
		return fetchOCI(ctx, client, i)
	}
	return fetchChart(ctx, client, i)
}

func staySecure(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return errors.New("too many redirects")
	case via[0].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects to plain HTTP")
	}
	return nil
}

const unreachableHint = "check that this computer can reach it, or give the add-on a mirror as its repository"

// refusal explains an HTTP status that another try would get again.
func refusal(address string, code int) error {
	status := fmt.Sprint(code, " ", http.StatusText(code))
	if code == http.StatusUnauthorized || code == http.StatusForbidden { // registries say the same of what they do not have
		return hint.Errorf("check the name; talwiz cannot log in to a repository, so install a private chart with helm, Flux or Argo CD",
			"download %s: it needs a login, or does not exist (%s)", address, status)
	}
	return hint.Errorf("check the add-on's repository, chart and version", "download %s: %s", address, status)
}

// get tries three times, since one hiccup of a web host should not refuse a plan.
func get(ctx context.Context, client *http.Client, address string) (body []byte, err error) {
	tries := 0
	err = task.Poll(ctx, time.Minute, task.Quiet, func(ctx context.Context) error {
		again := false
		if body, again, err = getOnce(ctx, client, address); again && tries < 2 {
			tries++
			return err
		}
		return task.Permanent(err)
	})
	return body, err
}

func getOnce(ctx context.Context, client *http.Client, address string) (body []byte, again bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, false, err
	}
	req.Header.Set("User-Agent", "talwiz")
	resp, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, true, hint.Errorf(cmp.Or(hint.Of(err), unreachableHint), "download %s: %w", address, failed.Err)
	}
	defer func() { _ = resp.Body.Close() }()
	switch code := resp.StatusCode; {
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests:
		return nil, true, hint.Errorf("try again later, or give the add-on a mirror as its repository", "download %s: %s", address, resp.Status)
	case code != http.StatusOK:
		return nil, false, refusal(address, code)
	}
	if body, err = io.ReadAll(io.LimitReader(resp.Body, maxDownload+1)); err != nil {
		return nil, true, hint.Errorf(unreachableHint, "download %s: %w", address, err)
	}
	if len(body) > maxDownload {
		return nil, false, fmt.Errorf("download %s: it is larger than %d MiB", address, maxDownload>>20)
	}
	return body, false, nil
}

func fetchManifest(ctx context.Context, client *http.Client, i Installation) (*Download, error) {
	text, err := get(ctx, client, i.URL())
	if err != nil {
		return nil, err
	}
	d := &Download{Version: i.Version}
	for decoder := kubeyaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF) && len(d.objects) > 0:
			return d, nil
		case err != nil:
			return nil, hint.Errorf(unreachableHint, "%s does not hold Kubernetes objects", i.URL())
		case object != nil:
			d.objects = append(d.objects, object.Object)
		}
	}
}

func fetchChart(ctx context.Context, client *http.Client, i Installation) (*Download, error) {
	text, err := get(ctx, client, i.Repository+"/index.yaml")
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	if err := yaml.Unmarshal(text, &index); err != nil || len(index.Entries) == 0 {
		return nil, hint.Errorf("give the URL that helm repo add takes; it must need no login", "%s is not a Helm repository", i.Repository)
	}
	var versions []string
	for _, entry := range index.Entries[i.Chart] {
		versions = append(versions, entry.Version)
	}
	if versions == nil {
		return nil, hint.Errorf(suggest.Fix(i.Chart, slices.Sorted(maps.Keys(index.Entries))), "%s has no chart %s", i.Repository, i.Chart)
	}
	version, err := choose(i, versions)
	if err != nil {
		return nil, err
	}
	entry := index.Entries[i.Chart][slices.Index(versions, version)]
	base, _ := url.Parse(i.Repository + "/") // the spec has parsed it
	address, err := base.Parse(cmp.Or(entry.URLs...))
	if err != nil || len(entry.URLs) == 0 {
		return nil, fmt.Errorf("%s does not say where %s %s is", i.Repository, i.Chart, version)
	}
	d := &Download{Version: version}
	if address.Scheme == "oci" { // an index in front of a registry
		d.archive, err = pull(ctx, client, address.Host+address.Path)
		return d, err
	}
	if d.archive, err = get(ctx, client, address.String()); err != nil {
		return nil, err
	}
	if want := strings.TrimPrefix(entry.Digest, "sha256:"); want != "" && want != fmt.Sprintf("%x", sha256.Sum256(d.archive)) {
		return nil, hint.Errorf("try again; if it stays so, tell the chart's makers", "%s does not have the checksum that its repository lists", address)
	}
	return d, nil
}

// choose picks the add-on's version from those on offer, or else the newest stable one.
func choose(i Installation, versions []string) (string, error) {
	var newest *semver.Version
	for _, text := range versions {
		if i.Version != "" && sameVersion(text, i.Version) {
			return text, nil
		}
		if v, err := semver.NewVersion(text); err == nil && strings.Count(text, ".") >= 2 && v.Prerelease() == "" && (newest == nil || v.GreaterThan(newest)) {
			newest = v
		}
	}
	switch {
	case i.Version == "" && newest != nil:
		return newest.Original(), nil
	case i.Version == "":
		return "", hint.Errorf("give the add-on a version", "%s has no stable version of %s", i.Repository, i.Chart)
	case newest == nil:
		return "", hint.Errorf("check the add-on's version", "%s has no version %s of %s", i.Repository, i.Version, i.Chart)
	}
	return "", hint.Errorf("the newest is "+newest.Original(), "%s has no version %s of %s", i.Repository, i.Version, i.Chart)
}
