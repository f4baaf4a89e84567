package render

import (
	"fmt"
	"strings"
	"testing"
)

func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

const (
	addPod       = "- {op: add, path: /machine/pods, value: [{a: {x: yyyyyyyyyy}}]}\n"
	addOperation = "- {op: add, path: /machine/nodeLabels/k%d, value: v}\n"
)

func sysctls(prefix string, n int) string {
	return "machine: {sysctls: {" + numbered(n, prefix+"%d: v, ") + "}}\n---\n"
}

func bigManifest(name string, size int) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {k: " + strings.Repeat("x", size) + "}\n"
}

// asManifests has the three files serve as manifests.
func asManifests(size int, more ...string) scene {
	edits := []string{"    patches: [worker.yaml]\n", "", "    patches: [cp.yaml]\n", "", "patches: [all.yaml]", "manifests: [all.yaml, cp.yaml, worker.yaml]"}
	return scene{edits: append(edits, more...), all: bigManifest("a", size), cp: bigManifest("b", size), worker: bigManifest("c", size)}
}

func TestWhatIsPastALimitIsRefused(t *testing.T) {
	deep := strings.Repeat("{a: ", 60) + "{}" + strings.Repeat("}", 60)
	deepen := "- {op: add, path: /machine/pods/0/b, value: " + deep + "}\n" +
		"- {op: copy, from: /machine/pods/0/b, path: /machine/pods/0/b" + strings.Repeat("/a", 60) + "}"
	repeated := "machine: {env: {A: '" + strings.Repeat("${secret:big}", 10_000) + "'}}"
	for name, c := range map[string]struct {
		scene
		want string
	}{
		"copies that double": {scene{cp: addPod + numbered(30, "- {op: copy, from: /machine/pods/0/a, path: /machine/pods/0/a/k%d}\n")}, "1 MiB"},
		"copies":             {scene{cp: addPod + numbered(101, "- {op: copy, from: /version, path: /machine/pods/0/k%d}\n")}, "100 copy"},
		"operations":         {scene{cp: strings.Repeat(numbered(501, addOperation)+"---\n", 2)}, "1000 JSON6902"},
		"nesting":            {scene{cp: addPod + deepen}, "100 deep"},
		"a map":              {scene{all: sysctls("k", 30_000)}, "all.yaml:1: sysctls has more than the 1000"},
		"maps that add up":   {scene{all: sysctls("a", 1000) + sysctls("b", 1000), cp: sysctls("c", 1)}, "cp.yaml:1: cp-1: with this patch"},
		"secrets":            {scene{all: repeated, secrets: map[string]string{"big": strings.Repeat("x", 1<<14)}}, "patches hold more than the 8 MiB"},
		"manifests":          {asManifests(3 << 20), "worker.yaml: with this one, the manifests hold more than the 8 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			says(t, c.refusal(t), c.want)
		})
	}
}

func TestWhatIsAtALimitIsTaken(t *testing.T) {
	t.Parallel()
	cp, _, warnings := scene{all: sysctls("s", 1000), cp: numbered(999, addOperation) + "- {op: remove, path: /machine/absent}"}.render(t)
	says(t, string(cp.YAML), "s999: v", "k998: v")
	says(t, warnings, "cp.yaml:1000", "/machine/absent, which no node has")
}

func TestAConfigLargerThanAFileStillShowsItsChanges(t *testing.T) {
	t.Parallel()
	const size = 3 << 19
	live, _, _ := asManifests(size).render(t)
	cp, _, _ := asManifests(size, "pools:", "patches: [{machine: {sysctls: {vm.swappiness: '10'}}}]\npools:").render(t)
	drift, err := cp.Compare(live.Provider)
	must(t, err)
	says(t, drift.Diff, "vm.swappiness")
}

func BenchmarkAThousandOperations(b *testing.B) {
	in := scene{cp: numbered(1000, addOperation)}.input(b)
	for b.Loop() {
		if _, problems := All(in); problems != nil {
			b.Fatal(problems)
		}
	}
}
