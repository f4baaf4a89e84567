package addon

import (
	"cmp"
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
	repository, err := open(client, name)
	if err != nil {
		return nil, err
	}
	var versions []string
	err = repository.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		return nil
	})
	if err != nil {
		return nil, pullError(name, err)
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
		return nil, hint.Errorf("write it like oci://ghcr.io/someone/charts", "oci://%s: %w", reference, err)
	}
	repository.Client = &auth.Client{Client: client, Cache: auth.NewCache(), Header: http.Header{"User-Agent": {"talwiz"}}}
	return repository, nil
}

// pull downloads the chart at host/name:tag, and checks its digest.
func pull(ctx context.Context, client *http.Client, reference string) ([]byte, error) {
	repository, err := open(client, reference)
	if err != nil {
		return nil, err
	}
	_, body, err := repository.FetchReference(ctx, repository.Reference.Reference)
	if err != nil {
		return nil, pullError(reference, err)
	}
	defer func() { _ = body.Close() }()
	var manifest oci.Manifest
	if err := json.NewDecoder(io.LimitReader(body, maxDownload)).Decode(&manifest); err != nil {
		return nil, pullError(reference, err)
	}
	for _, layer := range manifest.Layers {
		if (layer.MediaType == registry.ChartLayerMediaType || layer.MediaType == registry.LegacyChartLayerMediaType) && layer.Size <= maxDownload {
			archive, err := content.FetchAll(ctx, repository, layer)
			return archive, pullError(reference, err)
		}
	}
	return nil, fmt.Errorf("oci://%s is not a Helm chart", reference)
}

// pullError explains why a registry gave nothing. It keeps nil as it is.
func pullError(reference string, err error) error {
	switch reply, answered := errors.AsType[*errcode.ErrorResponse](err); {
	case err == nil:
		return nil
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return refusal("oci://"+reference, http.StatusUnauthorized)
	case answered && reply.StatusCode < http.StatusInternalServerError && reply.StatusCode != http.StatusTooManyRequests:
		return refusal("oci://"+reference, reply.StatusCode)
	}
	return hint.Errorf(cmp.Or(hint.Of(err), unreachableHint), "download oci://%s: %w", reference, err)
}
