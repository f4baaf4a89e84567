package secretref

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func check(t *testing.T, value string) string {
	t.Helper()
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte("a: 1\nb: "+value), &doc); err != nil {
		t.Fatal(value, err)
	}
	stored := map[string]string{"k": "${SECRET:other}", "latin": "p\xe4ss", "wide": "p\x00a\x00"}
	return fmt.Sprint(Check(&doc, func(name string) (string, bool) { value, ok := stored[name]; return value, ok }))
}

func TestEveryMisspellingIsRefused(t *testing.T) {
	t.Parallel()
	for _, value := range []string{
		"${SECRET:k}", "${Secret:k}", "${ secret:k }", "${secret :k}", "'${secret: k}'", "${secret:k }", "$ {secret:k}", "${secret:k", "$secret:k}",
		"$secret:k", "'{secret:k}'", "{secret:k}", "'{$secret:k}'", "${{secret:k}}", "'{{secret:k}}'", "{{ secret:k }}", "{{ secret: k }}",
		"$(secret:k)", "${“secret:k”}", "${secret:“k”}", `${secret:"k"}`, "${secrets:k}", "${secert:k}", "${secret.k}", "${secret k}", "${secret;k}",
		"${{ secrets.k }}", "${secret:}", "${secret:-k}", "${secret:db pass;$(id)}", "${secret:k} and ${SECRET:k}", "|\n  one\n  x=${SECRET:k} y",
	} {
		if got := check(t, value); !strings.Contains(got, "{2 a reference to a secret is misspelt") || strings.Contains(got, "secret set") {
			t.Errorf("%s gives %s", value, got)
		}
	}
}

func TestWhatScriptsAndTemplatesMeanIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, value := range []string{
		"${secret:k}", "a${secret:k}b${secret:k}", "${SECRET}", "$SECRET", "${SECRET_NAME:x}", "${SECRET:-x}", "${SECRET:?unset}", "${SECRET:0:4}",
		"$user:$secret:$more", "{secret: name}", "{secret: {secretName: a}}", "'{secret: name}'", `'{{ .secret.k }}'`, `'{{ with secret "a/b" }}'`,
		"$(SECRET)", "${secret.metadata.name}", "|\n  f({secret:e})\n  ${{ secrets.TOKEN }}",
	} {
		if got := check(t, value); got != "[]" {
			t.Errorf("%s gives %s", value, got)
		}
	}
}

func TestASecretThatCannotArriveIsNamed(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"gone": `no secret "gone"`, "latin": `"latin" is not UTF-8`, "wide": `"wide" is not UTF-8`} {
		if got := check(t, To(name)); !strings.Contains(got, want) || !strings.Contains(got, "talwiz secret set "+name) {
			t.Errorf("%s gives %s", name, got)
		}
	}
}
