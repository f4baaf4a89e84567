package render

import (
	"fmt"
	"strings"
	"testing"
)

// A patch is refused with its place and cause, or gives a config that can be shown with no secret in it.
func FuzzAPatchIsTranslatedOrRefused(f *testing.F) {
	for _, c := range merges {
		f.Add(c.patch, false)
	}
	for _, seed := range []string{
		"machine: {network: {hostname: cp-1.lan, nameservers: [9.9.9.9], searchDomains: [lan]}, time: {servers: ['${secret:k}'], disabled: true}}",
		"{apiVersion: v1alpha1, kind: ResolverConfig, nameservers: [{address: 9.9.9.9}]}\n---\nmachine: {time: {servers: [/dev/ptp0]}}",
		"- {op: add, path: /machine/sysctls, value: {a: '${secret:k}'}}\n- {op: copy, from: /machine/sysctls, path: /machine/sysfs}",
		"- {op: move, from: /machine/kubelet, path: /cluster/a}\n- {op: remove, path: /machine}\n- {op: test, path: /debug, value: ~}",
		"machine: {files: [{op: create, path: /var/a, permissions: 644}], kubelet: {extraConfig: {a: no}}, ca: {$patch: delete}}",
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, patch string, old bool) {
		const secret = "zq7x9"
		s := scene{cp: patch, secrets: map[string]string{"k": secret}}
		if old {
			s.contract = "v1.11"
		}
		configs, problems := All(s.input(t))
		shown := problems.Error()
		for _, p := range problems {
			if p.Message == "" || p.File == "" && p.Path == "" {
				t.Errorf("a problem with no place or cause: %+v", p)
			}
		}
		if configs != nil {
			explained, err := configs[0].Explain(nil)
			must(t, err)
			shown += fmt.Sprint(explained)
		}
		if strings.Contains(shown, secret) && !strings.Contains(patch, secret) {
			t.Errorf("the secret shows in:\n%s", shown)
		}
	})
}
