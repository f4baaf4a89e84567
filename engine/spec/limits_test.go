package spec_test

import (
	"fmt"
	"runtime"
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

// bigCluster has n nodes, whose addresses are left to be allocated.
func bigCluster(n int) string {
	return haWith("  cni:", "  podSubnet: 10.0.0.0/12\n  cni:", "/24", "/16", "22/24", "22", "patches:", numbered(n-5, "      - {name: n-%d}\n")+"patches:")
}

// pastTheLimits holds files that are costly unless they are refused early, with what the refusal says.
func pastTheLimits() map[string][2]string {
	const size = 4<<20 - 100
	fill := func(unit string) string { return strings.Repeat(unit, size/len(unit)) }
	laughs := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return map[string][2]string{
		"1,001 nodes":         {bigCluster(1001), "more than the 1000 nodes"},
		"nodes by alias":      {"x-n: &n [" + strings.Repeat("{}, ", 900) + "]\npools: [" + strings.Repeat("{nodes: *n}, ", 400) + "]", "more than the 1000 nodes"},
		"20,000 nodes":        {"pools:\n- nodes:\n" + numbered(20_000, "  - name: n%d\n"), "more than the 1000 nodes"},
		"over 4 MiB":          {haText + fill(" ") + strings.Repeat(" ", 100), "larger than 4 MiB"},
		"nesting":             {"x-a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested more than 100"},
		"endless nesting":     {"x-a: " + strings.Repeat("[", 100_000), "nested more than 100"},
		"alias of itself":     {"x-a: &a [*a]", "nested more than 100"},
		"aliases of aliases":  {laughs, "aliases are expanded"},
		"aliases of a text":   {"x-a: &a " + strings.Repeat("x", 1<<20) + "\npatches: [[" + strings.Repeat("*a, ", 100_000) + "]]", "aliases are expanded"},
		"millions of values":  {"x-a: [" + fill("a,") + "]", "too many values"},
		"million documents":   {fill("---\n"), "too many values"},
		"millions of lines":   {fill("\n"), "the file is empty"},
		"millions of remarks": {fill("#\n"), "too many values"},
		"most values allowed": {"pools: [{labels: {" + numbered(199_000, "k%d,") + "}}]\n\t\n", "more than the 1000 entries"},
		"unknown keys":        {"talos:\n" + numbered(199_000, " k%d: 1\n"), "more problems than are listed"},
		"top-level keys":      {numbered(199_000, "k%d: 1\n"), "more than the 1000 entries"},
		"words":               {"profiles: " + fill("a "), "more than the 1000 entries"},
		"inherited mistakes":  {strings.Replace(bigCluster(1000), "role: worker", "role: worker\n    labels: {"+numbered(1000, "-%d: x, ")+"}", 1), "more problems than are listed"},
	}
}

// Not parallel, since it counts what the whole process allocates.
func TestRefusalsPastTheLimitsAreCheap(t *testing.T) {
	for name, c := range pastTheLimits() {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			problems := problemsOf(c[0])
			runtime.ReadMemStats(&after)
			if !problems.Failed() || !strings.Contains(problems.Error(), c[1]) {
				t.Errorf("got %.500v, want %q", problems, c[1])
			}
			if total := (after.TotalAlloc - before.TotalAlloc) >> 20; total > 300 {
				t.Errorf("it allocated %d MiB", total)
			}
		})
	}
}

func TestFilesAtTheLimitsAreRead(t *testing.T) {
	t.Parallel()
	manifest := "  - |\n" + strings.Repeat("    some-key: with a value of usual length\n", 95_000)
	for name, text := range map[string]string{
		"1,000 nodes": bigCluster(1000),
		"4 MiB":       haText + manifest + strings.Repeat(" ", 4<<20-len(haText)-len(manifest)),
		"nesting":     haText + "x-a: " + strings.Repeat("[", 99) + "x" + strings.Repeat("]", 99),
	} {
		if problems := problemsOf(text); len(problems) > 0 {
			t.Errorf("%s: %.500v", name, problems)
		}
	}
}

func TestManyWarningsNeitherFailNorHideAnError(t *testing.T) {
	t.Parallel()
	text := haWith("  cni:", "  podSubnet: 10.0.0.0/12\n  cni:", "    nodes:\n", "    nodes:\n"+numbered(300, "      - {name: n-%d, address: dhcp}\n"))
	if problems := problemsOf(text); problems.Failed() || len(problems) == 0 {
		t.Errorf("got %.500v, want only warnings", problems)
	}
	if problems := problemsOf(strings.Replace(text, "vmid: 212", "vmid: 1", 1)); !strings.Contains(problems[0].Message, "not a VM id") {
		t.Errorf("got %.500v, want the error first", problems)
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, c := range pastTheLimits() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = problemsOf(c[0])
			}
		})
	}
}

func BenchmarkThousandNodes(b *testing.B) {
	text := bigCluster(1000)
	for b.Loop() {
		_ = problemsOf(text)
	}
}
