//go:build scenario

package hetzner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/platform/hetzner"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab/loopback"
)

// saveToken writes the cluster's token past any check of secret set, as a colleague's commit might.
func (r rig) saveToken(token string) {
	secrets, err := r.Folder().Secrets()
	r.Must(err)
	secrets.Values["cluster.HCLOUD_TOKEN"] = token
	r.Must(r.Folder().SaveSecrets(secrets))
}

func TestANewTokenIsTriedBeforeAnyNodeGetsIt(t *testing.T) {
	r := startSmall(t)
	r.Apply()
	r.Append("profiles: [inotify]\n")
	if r.Plan(usual); len(r.Matching("PUT ")) > 0 {
		t.Error("a token that the cluster has already was tried with a write")
	}
	for token, want := range map[string]string{
		"\ufeff" + r.Getenv("HCLOUD_TOKEN"):        "stray character",
		strings.Repeat("x", 64):                    "does not know the token",
		r.Getenv("TALWIZ_LAB_HCLOUD_READER_TOKEN"): "may only read",
	} {
		r.saveToken(token)
		r.Refuses(nil, usual, "cluster.HCLOUD_TOKEN", want, "talwiz secret set cluster.HCLOUD_TOKEN")
	}
	r.saveToken(r.Getenv("TALWIZ_LAB_HCLOUD_SECOND_TOKEN"))
	r.has(fmt.Sprint(r.Plan(usual).Passed), "New cluster.HCLOUD_TOKEN")
	r.Apply()
}

func TestATokenOfAnotherProjectIsRefused(t *testing.T) {
	r := startSmall(t) // to this project, the cluster is unknown
	env := platform.Env{Dialer: dial.New(r.Getenv, loopback.Dial), Credential: r.Getenv}
	c := &platform.Cluster{Spec: r.File().Cluster, Owner: "0123abcd"}
	r.Must(hetzner.Kind().TryCredentials(t.Context(), c, env))
	c.Remembered = map[string]workspace.Node{"cp-1": {Built: true}}
	r.Says(hetzner.Kind().TryCredentials(t.Context(), c, env), "does not hold the servers of cloud")
}
