package access

import (
	"encoding/base64"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/talwiz/talwiz/engine/internal/workspace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func kubeEntry(s *workspace.Secrets, server string) KubeEntry {
	return KubeEntry{Issuer: Issuer{Admin: must(ForKubernetes(s.Talos)), FormerCAs: s.FormerCAs}, Cluster: "mini", Server: server}
}

func talosEntry(s *workspace.Secrets, members ...string) TalosEntry {
	e := TalosEntry{Issuer: Issuer{Admin: must(ForTalos(s.Talos)), FormerCAs: s.FormerCAs}, Cluster: "mini", Endpoints: members, Node: members[0]}
	for _, m := range members {
		e.Members = append(e.Members, netip.MustParseAddr(m))
	}
	return e
}

const work = `# mine
kind: Config
current-context: work
clusters: [{name: office, cluster: {server: "https://office.example.com"}}]
contexts: [{name: work, context: {cluster: office, user: me}}]
users: [{name: me, user: {token: only-copy}}]
`

func TestAMergeTakesNoNameThatStandsForSomethingElse(t *testing.T) {
	s := must(workspace.ThrowawaySecrets())
	e := kubeEntry(s, "https://a")
	reader := must(mint(s.Talos.Certs.K8s, "readers"))
	for name, theirs := range map[string]string{
		"a cluster":    strings.ReplaceAll(work, "office,", "mini,"),
		"a user":       strings.NewReplacer("name: me,", "name: admin@mini,", "user: me", "user: admin@mini").Replace(work),
		"a context":    strings.ReplaceAll(work, "work", "admin@mini"),
		"lesser login": string(must(reader.Kubeconfig("mini", "https://a"))),
	} {
		same := must(e.Merge([]byte(theirs)))
		later := must(e.Merge(nil, []byte(theirs)))
		if same.Context != "admin@mini-1" || later.Context != "admin@mini-1" {
			t.Errorf("with %s of our name, ours is %s in that file and %s in an earlier one", name, same.Context, later.Context)
		}
		if must(clientcmd.Load(later.Text)).CurrentContext != "" {
			t.Errorf("with %s, the later file's current context is hidden", name)
		}
		if again := must(e.Merge(same.Text)); string(again.Text) != string(same.Text) {
			t.Errorf("with %s, a second merge gives\n%s", name, again.Text)
		}
	}
}

func TestAMergeKeepsWhatTheUserAdded(t *testing.T) {
	s := must(workspace.ThrowawaySecrets())
	first := must(clientcmd.Load(must(kubeEntry(s, "https://a").Merge([]byte(work))).Text))
	first.Clusters["mini"].ProxyURL, first.Contexts["admin@mini"].Namespace = "socks5://localhost:1080", "staging"
	edited := append([]byte("# a comment\n"), must(clientcmd.Write(*first))...)

	renewed := s.WithCAsOf(must(workspace.ThrowawaySecrets()))
	e := kubeEntry(renewed, "https://b")
	e.KeepRecent = true
	merged := must(e.Merge(edited))
	got := must(clientcmd.Load(merged.Text))
	cluster := got.Clusters["mini"]
	if cluster.Server != "https://b" || string(cluster.CertificateAuthorityData) != string(e.CA) || string(got.AuthInfos["admin@mini"].ClientKeyData) != string(e.Key) {
		t.Errorf("the entry of the destroyed cluster was not brought up to date:\n%s", merged.Text)
	}
	if cluster.ProxyURL == "" || got.Contexts["admin@mini"].Namespace != "staging" || got.AuthInfos["me"].Token != "only-copy" ||
		got.CurrentContext != "work" || merged.Current || !strings.Contains(string(merged.Text), "# a comment") {
		t.Errorf("something was lost:\n%s", merged.Text)
	}

	next := kubeEntry(renewed, "https://b")
	next.KeepRecent = true
	if string(must(next.Merge(merged.Text)).Text) != string(merged.Text) {
		t.Error("a certificate that works was replaced")
	}

	rest := must(clientcmd.Load(must(e.Remove(merged.Text))))
	if len(rest.Clusters) != 1 || len(rest.Contexts) != 1 || rest.AuthInfos["me"] == nil || rest.AuthInfos["admin@mini"] != nil {
		t.Errorf("after a removal: %+v", rest)
	}
	if rest := must(e.Remove(must(e.Merge(nil)).Text)); rest != nil {
		t.Errorf("a file with only our entry becomes\n%s", rest)
	}
}

func TestATalosconfigKeepsOtherContextsAndTheChosenNode(t *testing.T) {
	s := must(workspace.ThrowawaySecrets())
	const theirs = "context: mini\ncontexts:\n  mini: {endpoints: [old.example.com]}\n"
	merged := must(talosEntry(s, "192.0.2.11", "192.0.2.12").Merge([]byte(theirs)))
	config := must(clientconfig.FromBytes(merged.Text))
	if merged.Context != "mini-1" || merged.Current || config.Contexts["mini"].Endpoints[0] != "old.example.com" {
		t.Fatalf("got\n%s", merged.Text)
	}
	config.Contexts["mini-1"].Nodes = []string{"192.0.2.12"}
	for want, members := range map[string][]string{"192.0.2.12": {"192.0.2.11", "192.0.2.12"}, "192.0.2.11": {"192.0.2.11"}} {
		e := talosEntry(s, members...)
		got := must(clientconfig.FromBytes(must(e.Merge(must(config.Bytes()))).Text)).Contexts["mini-1"]
		if got.Nodes[0] != want || len(got.Endpoints) != len(members) || got.Key != base64.StdEncoding.EncodeToString(e.Key) {
			t.Errorf("with the members %v, the nodes are %v and the endpoints %v", members, got.Nodes, got.Endpoints)
		}
	}
	if rest := must(clientconfig.FromBytes(must(talosEntry(s, "192.0.2.11").Remove(merged.Text)))); len(rest.Contexts) != 1 || rest.Context != "mini" {
		t.Errorf("after a removal: %+v", rest)
	}
}

func TestTheUsersFileIsNeverAClustersOwn(t *testing.T) {
	home := t.TempDir()
	own, theirs := filepath.Join(home, "lab", "kubeconfig"), filepath.Join(home, "theirs")
	if err := (workspace.Folder{Dir: filepath.Dir(own)}).Write("cluster.yaml", nil); err != nil {
		t.Fatal(err)
	}
	list := func(paths ...string) string { return strings.Join(paths, string(os.PathListSeparator)) }
	for given, want := range map[string]string{
		"": filepath.Join(home, ".kube", "config"), own: filepath.Join(home, ".kube", "config"), list("", own, theirs, "x"): theirs, "~/theirs": theirs,
	} {
		env := map[string]string{"HOME": home, "KUBECONFIG": given}
		if got := must(UserFile(func(name string) string { return env[name] }, "KUBECONFIG", ".kube")); got.Path != want || got.Unlisted != (given == own) {
			t.Errorf("%q leads to %+v", given, got)
		}
	}
}

func TestAFileIsCopiedFirstOrLeftAlone(t *testing.T) {
	e := kubeEntry(must(workspace.ThrowawaySecrets()), "https://a")
	folder := workspace.Folder{Dir: t.TempDir()}
	target := Target{Path: folder.Path("config"), WithBackup: true}
	for theirs, fine := range map[string]bool{work: true, "clusters: [unclosed\n": false, "name: not a kubeconfig\n": false} {
		if err := folder.Write("config", []byte(theirs)); err != nil {
			t.Fatal(err)
		}
		written, err := target.Merge(e)
		kept := target.Path
		if fine {
			kept = written.Backup
		}
		if (err == nil) != fine || string(must(os.ReadFile(kept))) != theirs {
			t.Errorf("%q gives %+v, %v", theirs, written, err)
		}
	}
}
