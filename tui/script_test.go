package tui

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/lab/loopback"
	"github.com/talwiz/talwiz/engine/spec"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"talwiz": func() { os.Exit(run(os.Args[1:], loopback.Dial)) }})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	params := scripts(t)
	params.Dir = "testdata/script"
	testscript.Run(t, params)
}

// scripts gives each script a home of its own, and these commands:
//
//	lab [-pve N] [-speed N] [FAULT...]  starts a lab and enters its environment
//	spec NAME                           makes enginetest/specs/NAME.yaml the cluster.yaml
//	exits CODE ARG...                   runs talwiz and checks its exit code
//	edit FILE OLD NEW                   replaces text that must be there
//	settled NODES                       checks all that must hold after any apply
//	untouched                           checks that the lab saw no write since mark, or ever
//	mark
func scripts(t *testing.T) testscript.Params {
	specs, err := filepath.Abs("../engine/internal/enginetest/specs")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("XDG_CONFIG_HOME", filepath.Join(env.WorkDir, "home", ".config"))
			env.Setenv("TALWIZ_AGE_KEY_FILE", filepath.Join(env.WorkDir, "home", ".config", "talwiz", "key.txt"))
			env.Setenv("SPECS", specs)
			env.Setenv("WRITES", "0")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.Mkdir(env.Getenv("HOME"), 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"lab": startLab, "spec": useSpec, "exits": exits, "edit": edit, "settled": settled,
			"mark": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("WRITES", strconv.Itoa(labReport(ts).Writes))
			},
			"untouched": func(ts *testscript.TestScript, _ bool, _ []string) {
				if writes := strconv.Itoa(labReport(ts).Writes); writes != ts.Getenv("WRITES") {
					ts.Fatalf("the lab's count of writes went from %s to %s", ts.Getenv("WRITES"), writes)
				}
			},
		},
	}
}

func startLab(ts *testscript.TestScript, _ bool, args []string) {
	var o lab.Options
	flags := flag.NewFlagSet("lab", flag.ContinueOnError)
	flags.IntVar(&o.PVE, "pve", 9, "")
	flags.Float64Var(&o.Speed, "speed", 0, "")
	ts.Check(flags.Parse(args))
	o.Faults = flags.Args()
	l, err := lab.Start(o)
	ts.Check(err)
	ts.Defer(func() { _ = l.Close() })
	for _, variable := range l.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
}

func labReport(ts *testscript.TestScript) lab.Report {
	report, err := lab.Connect(ts.Getenv("TALWIZ_LAB")).Report(context.Background())
	ts.Check(err)
	return report
}

func useSpec(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(spec.FileName), []byte(ts.ReadFile(filepath.Join(ts.Getenv("SPECS"), args[0]+".yaml"))), 0o644))
	ts.Check(os.CopyFS(ts.MkAbs("patches"), os.DirFS(filepath.Join(ts.Getenv("SPECS"), "patches"))))
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	got, err := 0, ts.Exec("talwiz", args[1:]...)
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		got = ended.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("talwiz exited %d, want %s", got, args[0])
	}
}

func edit(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s has no %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, args[1], args[2], 1)), 0o644))
}

// settled checks that the cluster is healthy, matches its spec and broke no
// rule. It leaves the VIP's holder in $HOLDER. With $TALOSCTL set, that program
// must agree on etcd's members.
func settled(ts *testscript.TestScript, _ bool, args []string) {
	f, err := spec.Parse([]byte(ts.ReadFile(spec.FileName)))
	ts.Check(err)
	var nodes, planes []string
	for _, m := range f.Cluster.Members() {
		if nodes = append(nodes, m.Name); m.IsControlPlane() {
			planes = append(planes, m.Name)
		}
	}
	same := func(what string, got, want []string) {
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			ts.Fatalf("%s: %v, want %v", what, got, want)
		}
	}
	if strconv.Itoa(len(nodes)) != args[0] {
		ts.Fatalf("cluster.yaml has the nodes %v, want %s", nodes, args[0])
	}

	type node struct {
		Name, Role, Address string
	}
	var health struct {
		VIPHolder string
		Nodes     []node
		Etcd      struct{ Members []node }
	}
	exits(ts, false, []string{"0", "status", "--json"})
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &health))
	ts.Setenv("HOLDER", health.VIPHolder)
	var members, machines []string
	for _, m := range health.Etcd.Members {
		members = append(members, m.Name)
	}
	same("etcd's members", members, planes)

	report := labReport(ts)
	for _, m := range report.Machines {
		machines = append(machines, m.Name+" "+m.State)
	}
	for i := range nodes {
		nodes[i] += " running"
	}
	same("the lab's machines", machines, nodes)
	if report.Bootstraps != 1 || report.EtcdClusters != 1 || len(report.Violations) > 0 {
		ts.Fatalf("the lab reports %+v", report)
	}

	if talosctl := ts.Getenv("TALOSCTL"); talosctl != "" {
		first := health.Nodes[slices.IndexFunc(health.Nodes, func(n node) bool { return n.Role == "controlplane" })]
		ts.Check(ts.Exec(talosctl, "--talosconfig", "talosconfig", "--nodes", first.Address, "etcd", "members"))
		members = nil
		for _, row := range strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")[1:] {
			members = append(members, strings.Fields(row)[2])
		}
		same("talosctl etcd members", members, planes)
	}
	exits(ts, false, []string{"0", "plan", "--exit-code"})
}
