//go:build bench && linux

// Package bench_test measures the real program, each figure beside its baseline. Run it with make bench.
package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/talwiz/talwiz/engine/lab"
)

func BenchmarkFigures(b *testing.B) {
	if os.Getenv("TALWIZ") == "" {
		b.Skip("run make bench")
	}
	var table strings.Builder
	row := func(what, figure, baseline, ratio, goal string) {
		fmt.Fprintf(&table, "| %s | %s | %s | %s | %s |\n", what, figure, baseline, ratio, goal)
	}
	row("What", "talwiz", "Baseline", "Ratio", "Goal")
	row("---", "---", "---", "---", "---")
	for _, figure := range []struct {
		name    string
		measure func(*testing.B, rowFunc)
	}{{"start", start}, {"render", render}, {"plan", plan}, {"scale", scale}, {"frames", frames}, {"build", build}} {
		b.Run(figure.name, func(b *testing.B) { figure.measure(b, row) })
	}
	fmt.Print("\n", table.String(), "\n")
}

type rowFunc func(what, figure, baseline, ratio, goal string)

func times(a, b time.Duration) string { return fmt.Sprintf("%.2f×", a.Seconds()/b.Seconds()) }

func show(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func start(b *testing.B, row rowFunc) {
	f := newFolder(b, nil, "")
	baseline := median(31, func() time.Duration { return f.run("talosctl", "version", "--client").wall })
	version := median(31, func() time.Duration { return f.talwiz("version").wall })
	frame := median(31, func() time.Duration {
		began := time.Now()
		screen := f.open()
		defer screen.close()
		screen.await("help")
		return time.Since(began)
	})
	row("`talwiz version`", show(version), show(baseline)+", `talosctl version --client`", times(version, baseline), "≤ 1.5×")
	row("The wizard's first frame, on a terminal that answers no query", show(frame), "the same", times(frame, baseline), "≤ 1.5×")
}

func render(b *testing.B, row rowFunc) {
	const nodes = 100
	f := newFolder(b, nil, cluster(nodes))
	f.talwiz("render", "--out", "ours") // both sides start with their secrets made
	f.run("talosctl", "gen", "secrets")
	ours := median(9, func() time.Duration { return f.talwiz("render", "--out", "ours").wall })

	theirs := f.run("talosctl", "gen", "config", "big", "https://192.0.2.10:6443", "--with-secrets", "secrets.yaml", "--with-docs=false", "--with-examples=false").wall
	for i := range nodes {
		base := "worker.yaml"
		if i < 3 {
			base = "controlplane.yaml"
		}
		f.write("patch.yaml", fmt.Sprintf("apiVersion: v1alpha1\nkind: HostnameConfig\nauto: \"off\"\nhostname: n-%d\n---\n"+
			"apiVersion: v1alpha1\nkind: LinkConfig\nname: eth0\naddresses: [{address: %s/24}]\nroutes: [{gateway: 192.0.2.1}]\n", i, address(i)))
		theirs += f.run("talosctl", "machineconfig", "patch", base, "--patch", "@patch.yaml", "-o", "node.yaml").wall
		theirs += f.run("talosctl", "validate", "--strict", "-m", "cloud", "-c", "node.yaml").wall
	}
	row("Render and validate 100 nodes", show(ours), show(theirs)+", talosctl", fmt.Sprintf("%.0f× faster", theirs.Seconds()/ours.Seconds()), "≥ 50× faster")
}

func plan(b *testing.B, row rowFunc) {
	l := startLab(b, 0)
	f := newFolder(b, l, sample(b))
	f.talwiz("apply", "--yes")
	before := l.Report().Requests["proxmox"]
	f.talwiz("plan")
	requests := l.Report().Requests["proxmox"] - before
	row("Platform requests of a `plan` with no changes, 5 nodes", strconv.Itoa(requests), "", "", "≤ 25")

	healthy := median(9, func() time.Duration { return f.talwiz("plan").wall })
	f.silence("192.0.2.13")
	dead := median(3, func() time.Duration { return f.talwiz("plan").wall })
	row("`plan` with one node that drops every packet", show(dead), show(healthy)+", all healthy", "+"+show(dead-healthy), "≤ +3 s")
}

func scale(b *testing.B, row rowFunc) {
	commands := [][]string{{"render", "--out", "configs"}, {"apply", "--yes"}, {"plan"}}
	var costs [2][]cost
	var large *folder
	for i, nodes := range []int{10, 100} {
		large = newFolder(b, startLab(b, 0), cluster(nodes))
		large.talwiz(commands[0]...) // makes the secrets
		for _, args := range commands {
			costs[i] = append(costs[i], large.talwiz(args...))
		}
	}
	for i, args := range commands {
		small, big := costs[0][i], costs[1][i]
		describe := func(c cost) string { return fmt.Sprintf("%s (%s of CPU), %d MiB", show(c.wall), show(c.cpu), c.memory) }
		row("`"+args[0]+"` of 100 nodes, lab with no delays", describe(big), describe(small)+", 10 nodes",
			fmt.Sprintf("%s (%s)", times(big.wall, small.wall), times(big.cpu, small.cpu)), "≤ 10×, < 300 MiB")
	}

	const watched = 30 * time.Second
	screen := large.open()
	defer screen.close()
	screen.await("no changes pending")
	before := screen.cpu()
	time.Sleep(watched)
	row("An idle dashboard of 100 nodes", fmt.Sprintf("%.1f%% of a core", 100*(screen.cpu()-before).Seconds()/watched.Seconds()), "", "", "< 2%")
}

func frames(b *testing.B, row rowFunc) {
	for _, screen := range []string{"progress", "dashboard"} {
		out, err := exec.Command("go", "test", "-run", "^$", "-bench", "Frame100Nodes", "../"+screen).CombinedOutput()
		must(b, err, out)
		var worst float64
		for _, match := range regexp.MustCompile(`([0-9.]+) ns/op`).FindAllSubmatch(out, -1) {
			ns, _ := strconv.ParseFloat(string(match[1]), 64)
			worst = max(worst, ns)
		}
		row("A frame of "+screen+" at 100 nodes", fmt.Sprintf("%.1f ms", worst/1e6), "", "", "< 8 ms")
	}
}

// build runs at the lab's lifelike speed, so it takes about four minutes.
func build(b *testing.B, row rowFunc) {
	const floor = 108 * time.Second
	f := newFolder(b, startLab(b, 1), sample(b))
	took := f.talwiz("apply", "--yes").wall
	row("`apply` of 3 + 2 nodes on Proxmox 9 (simulated times)", show(took), show(floor)+", the lab's floor", times(took, floor), "≤ 1.05×")
	one := f.talwiz("node", "add", "--yes").wall
	ten := f.talwiz("node", "add", "--yes", "--count", "10").wall
	row("Adding 10 workers over 3 hosts (simulated times)", show(ten), show(one)+", adding 1", times(ten, one), "≤ 1.3×")
}

func startLab(b *testing.B, speed float64) *lab.Lab {
	l, err := lab.Start(lab.Options{Speed: speed})
	must(b, err, nil)
	b.Cleanup(func() { _ = l.Close() })
	return l
}

// sample is the spec of three control planes and two workers, with its patch inline.
func sample(b *testing.B) string {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join("..", "..", "..", "engine", "internal", "enginetest", "specs", name))
		must(b, err, nil)
		return string(text)
	}
	return strings.Replace(read("proxmox-ha.yaml"), "patches/sysctls.yaml", strconv.Quote(read("patches/sysctls.yaml")), 1)
}

// address counts on from .11, past the lab's NAS and DHCP pool.
func address(i int) string {
	if i += 11; i >= 50 {
		i++
	}
	if i >= 100 {
		i += 100
	}
	return fmt.Sprint("192.0.2.", i)
}

func cluster(nodes int) string {
	text := `version: 1
name: big
platform: proxmox
proxmox: {url: "https://192.0.2.2:8006", storage: local-lvm, bridge: vmbr0}
talos: {version: v1.12.6}
network: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, vip: 192.0.2.10}
pools:
  - name: cp
    role: controlplane
    nodes:
`
	for i := range nodes {
		if i == 3 {
			text += "  - name: worker\n    role: worker\n    memory: 1GiB\n    disk: 10GiB\n    nodes:\n"
		}
		text += fmt.Sprintf("      - {name: n-%d, address: %s}\n", i, address(i))
	}
	return text
}
