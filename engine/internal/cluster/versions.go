package cluster

import (
	"context"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/spec"
)

// TalosVersions lists the newest stable release of each minor that talwiz can
// build, the default first, or a later minor's pre-release until it has one.
// With an error it still returns the built-in default.
func (e *Env) TalosVersions(ctx context.Context, c spec.Cluster) ([]spec.Version, error) {
	offered, err := factory.New(e.Dialer, c.Talos.Factory).Versions(ctx)
	list := []spec.Version{release.DefaultTalos}
	usual := release.Minor(release.DefaultTalos)
	for _, minor := range slices.Backward(release.All()) {
		newest, stable := factory.NewestStable(offered, minor.Minor)
		early := slices.IndexFunc(offered, func(v spec.Version) bool { return release.Minor(string(v)) == minor.Minor })
		switch {
		case stable && minor.Minor == usual:
			list[0] = newest
		case stable:
			list = append(list, newest)
		case early >= 0 && minor.Minor > usual:
			list = append(list, offered[early])
		}
	}
	return list, err
}
