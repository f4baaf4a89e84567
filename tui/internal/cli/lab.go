package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/tui/internal/text"
)

const defaultPVE = 9

// otherProxies lists the variables through which a program could get round the lab's door.
func otherProxies() []string {
	return []string{"https_proxy", "no_proxy", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"}
}

func (c *cli) labCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Run any program against a simulated datacentre",
		Long: `The lab simulates each platform, the Image Factory, Talos and Kubernetes behind
a proxy on loopback. talwiz, talosctl and kubectl reach it through HTTPS_PROXY.`,
	}
	cmd.AddCommand(c.labRunCommand(), c.labServeCommand(), c.labReportCommand(), c.labFaultCommand())
	return cmd
}

func labFlags(cmd *cobra.Command, o *lab.Options, speed float64) {
	flags := cmd.Flags()
	flags.Float64Var(&o.Speed, "speed", speed, "how many times faster than life; 0 for no delays")
	flags.IntVar(&o.PVE, "pve", defaultPVE, "the Proxmox VE `version`: 8 or 9")
	flags.StringArrayVar(&o.Faults, "fault", nil, "start with this fault, as `NAME` or NAME=ARG; may be repeated")
	flags.BoolVar(&o.RealKubernetes, "real-kubernetes", false, "run the real etcd and kube-apiserver from PATH")
}

func (c *cli) startLab(o lab.Options) (*lab.Lab, error) {
	if o.Speed < 0 || math.IsNaN(o.Speed) || math.IsInf(o.Speed, 0) {
		return nil, usagef("give 1 for lifelike times, more for faster, or 0 for no delays", "--speed %v is not a speed", o.Speed)
	}
	if o.PVE != 8 && o.PVE != 9 {
		return nil, usagef("use 8 or 9", "the lab has no Proxmox VE %d", o.PVE)
	}
	c.signals.stopSafely() // it has files and programs to clear away
	return lab.Start(o)
}

func closeLab(l *lab.Lab) { _ = l.Close() } // all that it held was simulated

func (c *cli) labRunCommand() *cobra.Command {
	var o lab.Options
	cmd := &cobra.Command{
		Use:     "run [flags] -- COMMAND [ARG...]",
		Short:   "Start a lab, run a command in it, and exit with its status",
		Example: "  talwiz lab run -- sh -c 'talwiz init && talwiz apply --yes && talwiz status'",
		Args:    arguments(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			l, err := c.startLab(o)
			if err != nil {
				return err
			}
			defer closeLab(l)
			child := exec.Command(args[0], args[1:]...)
			child.Stdin, child.Stdout, child.Stderr = c.in, os.Stdout, os.Stderr
			child.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
				name, _, _ := strings.Cut(variable, "=")
				return slices.Contains(otherProxies(), name)
			}), l.Environ()...)
			return c.supervise(cmd.Context(), child)
		},
	}
	labFlags(cmd, &o, 0)
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// supervise runs a program, passes signals on to it, and gives its status as a shell would.
func (c *cli) supervise(ctx context.Context, child *exec.Cmd) error {
	arrived := c.signals.takeOver()
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return failure{err, 127, "give the name of a program on PATH, after --"}
	}
	done := make(chan error, 1)
	go func() { done <- child.Wait() }()
	for {
		select {
		case sig := <-arrived:
			_ = child.Process.Signal(sig) // it may have just ended
		case err := <-done:
			ended, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return err
			}
			if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exit(128 + status.Signal())
			}
			return exit(ended.ExitCode())
		}
	}
}

func (c *cli) labServeCommand() *cobra.Command {
	var o lab.Options
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Keep a lab running, and print its environment as export lines",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, err := c.startLab(o)
			if err != nil {
				return err
			}
			defer closeLab(l)
			var lines strings.Builder // in one write, so that a reader never sees half of them
			for _, name := range otherProxies() {
				if c.getenv(name) != "" && l.Getenv(name) == "" {
					lines.WriteString("export " + name + "=''\n")
				}
			}
			for _, variable := range l.Environ() {
				name, value, _ := strings.Cut(variable, "=")
				lines.WriteString("export " + name + "=" + text.Quote(value) + "\n")
			}
			if err := c.write(lines.String()); err != nil {
				return err
			}
			c.err.Linef("# The lab is up. Paste these lines into another shell; ctrl+c stops it.")
			<-cmd.Context().Done()
			return nil
		},
	}
	labFlags(cmd, &o, 1)
	return cmd
}

func (c *cli) connectLab() (*lab.Client, error) {
	address := c.getenv("TALWIZ_LAB")
	if address == "" {
		return nil, usagef("run this under talwiz lab run, or with the lines that talwiz lab serve prints", "there is no lab here: TALWIZ_LAB is not set")
	}
	return lab.Connect(address), nil
}

func (c *cli) labReportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report",
		Short: "Print the lab's machines, request counts and violations as JSON",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, err := c.connectLab()
			if err != nil {
				return err
			}
			report, err := l.Report(cmd.Context())
			if err != nil {
				return err
			}
			return c.out.JSON(report)
		},
	}
}

func (c *cli) labFaultCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fault [NAME [ARG]]",
		Short:   "Make something go wrong in the lab, or list what can",
		Example: "  talwiz lab fault power-off cp-2",
		Args:    arguments(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return c.listFaults()
			}
			l, err := c.connectLab()
			if err != nil {
				return err
			}
			return l.Fault(cmd.Context(), args[0], strings.Join(args[1:], ""))
		},
	}
}

func (c *cli) listFaults() error {
	faults, err := lab.Faults()
	if err != nil {
		return err
	}
	var rows [][]string
	for _, f := range faults {
		rows = append(rows, []string{f.Name + " " + f.Arg, f.Help})
	}
	c.out.Table("", rows)
	return nil
}
