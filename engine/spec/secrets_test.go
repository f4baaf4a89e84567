package spec_test

import (
	"strings"
	"testing"
)

func TestOnlyPatchesMayReferToASecret(t *testing.T) {
	t.Parallel()
	for want, text := range map[string]string{
		"manifests cannot refer":  haText + "manifests: ['https://example.com/x.yaml?token=${secret:k}']\n",
		"kernelArgs cannot refer": haWith("  extensions:", "  kernelArgs: ['a=${SECRET:k}']\n  extensions:"),
		"image cannot refer":      haWith("  extensions:", "  image: '{{ secret:k }}'\n  extensions:"),
	} {
		if problems := mustParse(t, text).Validate(); !problems.Failed() || !strings.Contains(problems.Error(), want) {
			t.Errorf("got %q, want %q", problems.Error(), want)
		}
	}
	if problems := problemsOf(haWith("patches:", "patches:\n  - machine: {token: '${secret:k}'}")); problems.Failed() {
		t.Error(problems)
	}
}
