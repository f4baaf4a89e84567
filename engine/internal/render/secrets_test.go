package render

import (
	"fmt"
	"strings"
	"testing"
)

// shownBetween is all that a plan shows of the change from one scene's control plane to another's.
func shownBetween(t *testing.T, before, after scene) (diff, all string) {
	t.Helper()
	live, _, _ := before.render(t)
	cp, _, warnings := after.render(t)
	drift, err := cp.Compare(live.Provider)
	must(t, err)
	explained, err := cp.Explain(live.Provider)
	must(t, err)
	return drift.Diff, fmt.Sprint(drift.Diff, explained, warnings)
}

func TestASecretIsHiddenWhereItStands(t *testing.T) {
	for name, patch := range map[string]string{
		"value":        "machine: {nodeLabels: {a: '${secret:k}'}}",
		"part":         "machine: {nodeAnnotations: {a: 'x${secret:k}y'}}",
		"key":          "machine: {nodeAnnotations: {'a${secret:k}': b}}",
		"item":         "machine: {pods: [{spec: {containers: [{args: [run, '${secret:k}']}]}}]}",
		"address":      "machine: {logging: {destinations: [{endpoint: 'tcp://${secret:k}.example:514', format: json_lines}]}}",
		"moved":        "machine: {time: {servers: ['${secret:k}.example']}}",
		"operation":    "- {op: add, path: /machine/sysctls, value: {a: '${secret:k}'}}\n- {op: copy, from: /machine/sysctls, path: /machine/sysfs}",
		"document":     "{apiVersion: v1alpha1, kind: StaticHostConfig, name: 192.0.2.9, hostnames: ['${secret:k}']}",
		"in a warning": "machine: {certSANs: ['${secret:k}', '${secret:k}']}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			with := func(value string) scene { return scene{cp: patch, secrets: map[string]string{"k": value}} }
			for _, values := range [][2]string{{"zq7", "wj9"}, {"zq7x9", "wj9x9"}, {"zq7-old-value", "wj9-new-value"}} {
				old, rotated := with(values[0]), with(values[1])
				removed := scene{secrets: old.secrets}
				for _, change := range [][2]scene{{{}, old}, {old, rotated}, {old, removed}} {
					diff, all := shownBetween(t, change[0], change[1])
					says(t, diff, "<hidden>")
					says(t, all, "~zq7", "~wj9")
				}
			}
		})
	}
}

func TestValuesBesideASecretStillShow(t *testing.T) {
	t.Parallel()
	at := func(swappiness string) scene {
		patch := "machine: {sysctls: {vm.swappiness: '" + swappiness + "'}, pods: [{args: [run, '--id=${secret:k}']}]}"
		return scene{cp: patch, secrets: map[string]string{"k": "zq7"}}
	}
	diff, all := shownBetween(t, at("10"), at("20"))
	says(t, diff, `vm.swappiness: "10"`, `vm.swappiness: "20"`, "~(changed)")
	says(t, all, "- run", "--id=<hidden>")
}

func TestARefusalHidesAShortSecret(t *testing.T) {
	t.Parallel()
	for _, patch := range []string{
		"machine: {network: {hostname: '${secret:k}'}}", "machine: {install: {disk: '${secret:k}'}}", "machine: {nodeLabels: {a: '${secret:k} !'}}",
		"- {op: add, path: '/machine/${secret:k}/a', value: 1}",
	} {
		says(t, strings.ToLower(scene{cp: patch, secrets: map[string]string{"k": "Zq7"}}.refusal(t)), "<hidden>", "~zq7")
	}
}

func TestAReferenceThatCannotBeResolvedIsRefused(t *testing.T) {
	t.Parallel()
	for reference, want := range map[string]string{
		"${SECRET:marker}": "misspelt", "“${secret:marker}”": "typographic quotes", "${secret:latin}": `"latin" is not UTF-8`,
	} {
		patch := scene{all: "machine:\n  sysctls:\n    a: " + reference}
		manifest := withManifest("apiVersion: v1\nkind: Secret\ntype: " + reference + "\nmetadata: {name: a}")
		for _, s := range []scene{patch, manifest} {
			s.secrets = map[string]string{"latin": "p\xe4ss"}
			says(t, s.refusal(t), ".yaml:3", want)
		}
	}
}
