package engine

import (
	"context"

	"github.com/talwiz/talwiz/engine/internal/importer"
)

// Imported is what an import wrote.
type Imported = importer.Result

// TalhelperFiles names the files of a talhelper setup.
type TalhelperFiles = importer.TalhelperFiles

// RunningCluster says how to reach a cluster that runs.
type RunningCluster = importer.RunningCluster

// ImportTalhelper writes a spec, patches and secrets that render the configs that a talconfig describes.
func (e *Engine) ImportTalhelper(ctx context.Context, from TalhelperFiles) (*Imported, error) {
	return importer.Talhelper(ctx, e.env, from)
}

// ImportCluster writes a spec, patches and secrets that render what a running
// cluster has. It only reads from the nodes. In a folder that has its spec, it
// recovers only the secrets.
func (e *Engine) ImportCluster(ctx context.Context, from RunningCluster) (*Imported, error) {
	imported, err := importer.Cluster(ctx, e.env, from)
	if err == nil && imported.Spec != nil {
		_, _ = e.Plan(ctx, imported.Spec, Request{}) // rebuilds the state; the user's own plan says what is wrong
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return imported, e.env.Public(err, "")
}
