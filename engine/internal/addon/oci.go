package addon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
)

// Registries are read with ORAS, as Helm's own client reads the user's Docker logins and takes no context.

func fetchOCI(ctx context.Context, client *http.Client, i Installation) (d *Download, err error) {
	name := strings.TrimPrefix(i.Repository, "oci://")
	// People paste the whole reference that helm install takes. A folder may be named like its chart too.
	candidates := []string{name + "/" + i.Chart}
	if path.Base(name) == i.Chart {
		candidates = append(candidates, name)
	}
	for _, name := range candidates {
		if d, err = fetchTagged(ctx, client, name, i); err == nil {
			break
		}
	}
	return d, err
}

func fetchTagged(ctx context.Context, client *http.Client, name string, i Installation) (*Download, error) {
	// A tag cannot hold a plus sign, so Helm writes an underscore.
	at := func(version string) (*Download, error) {
		archive, err := pull(ctx, client, name+":"+strings.ReplaceAll(version, "+", "_"))
		return &Download{Version: version, archive: archive}, err
	}
	if i.Version != "" {
		if d, err := at(i.Version); !errors.Is(err, errdef.ErrNotFound) {
			return d, err
		}
	}
	versions, err := retry(ctx, func() ([]string, error) { return listVersions(ctx, client, name) })
	if err != nil {
		return nil, err
	}
	version, err := choose(i, versions)
	if err != nil {
		return nil, err
	}
	return at(version)
}

func open(client *http.Client, reference string) (*remote.Repository, error) {
	repository, err := remote.NewRepository(reference)
	if err != nil {
		return nil, refusedError{hint.Errorf("write it like oci://ghcr.io/someone/charts", "oci://%s: %w", reference, err)}
	}
	repository.Client = &auth.Client{Client: client, Cache: auth.NewCache(), Header: http.Header{"User-Agent": {"talwiz"}}}
	return repository, nil
}

// maxTags ends a list whose pages never do.
const maxTags = 100_000

func listVersions(ctx context.Context, client *http.Client, name string) (versions []string, _ error) {
	repository, err := open(client, name)
	if err != nil {
		return nil, err
	}
	err = repository.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		if len(versions) > maxTags {
			return hint.Errorf("give the add-on a version that it has", "%w: it lists more than %d tags", dial.ErrTooLarge, maxTags)
		}
		return nil
	})
	return versions, pullError(name, err)
}

// pull downloads the chart at host/name:tag, and checks its digest.
func pull(ctx context.Context, client *http.Client, reference string) ([]byte, error) {
	repository, err := open(client, reference)
	if err != nil {
		return nil, err
	}
	return retry(ctx, func() ([]byte, error) {
		archive, err := pullOnce(ctx, repository)
		return archive, pullError(reference, err)
	})
}

// maxManifest is what registries accept.
const maxManifest = 4 << 20

var errNoChart = errors.New("it is not a Helm chart")

func pullOnce(ctx context.Context, repository *remote.Repository) ([]byte, error) {
	about, body, err := repository.FetchReference(ctx, repository.Reference.Reference)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	if about.Size > maxManifest {
		return nil, fmt.Errorf("%w: its manifest has more than %d MiB", dial.ErrTooLarge, maxManifest>>20)
	}
	var manifest oci.Manifest
	if err := json.NewDecoder(io.LimitReader(body, maxManifest)).Decode(&manifest); err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		switch {
		case layer.MediaType != registry.ChartLayerMediaType && layer.MediaType != registry.LegacyChartLayerMediaType:
		case layer.Size > dial.MaxDownload:
			return nil, fmt.Errorf("%w: the chart has more than %d MiB", dial.ErrTooLarge, dial.MaxDownload>>20)
		default:
			return content.FetchAll(dial.Checksummed(ctx), repository, layer)
		}
	}
	return nil, errNoChart
}

// pullError explains why a registry gave nothing. It keeps nil as it is.
func pullError(reference string, err error) error {
	address := "oci://" + reference
	switch reply, answered := errors.AsType[*errcode.ErrorResponse](err); {
	case err == nil:
		return nil
	case errors.Is(err, errNoChart):
		return refusedError{fmt.Errorf("%s is not a Helm chart", address)}
	case errors.Is(err, errdef.ErrNotFound), errors.Is(err, content.ErrMismatchedDigest):
		return refusedError{unreachable(address, err)}
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return refusal(address, http.StatusUnauthorized)
	case answered:
		return refusal(address, reply.StatusCode)
	}
	return unreachable(address, err)
}
