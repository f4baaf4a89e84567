package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"golang.org/x/sync/errgroup"
)

// FindPrograms checks that a real control plane can be started.
func FindPrograms() error {
	for _, name := range []string{"etcd", "kube-apiserver"} {
		if _, err := exec.LookPath(name); err != nil {
			return fmt.Errorf("real Kubernetes needs %s on PATH: %w", name, err)
		}
	}
	return nil
}

// runPrograms runs one etcd and one kube-apiserver on loopback until ctx ends.
// Every control plane's port leads to that pair.
func (c *Cluster) runPrograms(ctx context.Context, cfg config.Provider) (err error) {
	dir, err := os.MkdirTemp("", "talwiz-lab-kubernetes-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	client, err := writeFiles(dir, cfg)
	if err != nil {
		return err
	}
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	etcdURL, peerURL := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	endpoint := cfg.Cluster().Endpoint().String()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return run(ctx, dir, "etcd", "--data-dir=etcd", "--name=lab", "--initial-cluster=lab="+peerURL,
			"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
			"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL)
	})
	group.Go(func() error {
		if !until(ctx, http.DefaultTransport, etcdURL+"/health") {
			return nil
		}
		return run(ctx, dir, "kube-apiserver", "--etcd-servers="+etcdURL,
			"--bind-address=127.0.0.1", "--secure-port="+ports[2],
			"--advertise-address=192.0.2.254", "--endpoint-reconciler-type=none",
			"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
			"--anonymous-auth=false", "--authorization-mode=Node,RBAC", "--allow-privileged=true",
			"--requestheader-client-ca-file=aggregator-ca.crt", "--requestheader-allowed-names="+proxyName,
			"--requestheader-username-headers="+userHeader, "--requestheader-group-headers="+groupHeader,
			"--service-account-issuer="+endpoint, "--api-audiences="+endpoint,
			"--service-account-key-file=service-account.key", "--service-account-signing-key-file=service-account.key",
			"--service-cluster-ip-range="+strings.Join(cfg.Cluster().Network().ServiceCIDRs(), ","),
			"--encryption-provider-config=encryption.json", "--admission-control-config-file=admission.json",
			"--egress-selector-config-file=egress.json",
			"--disable-admission-plugins=ServiceAccount") // no controller makes the default accounts
	})
	group.Go(func() error {
		transport := &http.Transport{TLSClientConfig: client, MaxIdleConnsPerHost: 16}
		defer transport.CloseIdleConnections()
		target := &url.URL{Scheme: "https", Host: "127.0.0.1:" + ports[2]}
		if !until(ctx, transport, target.String()+"/readyz") {
			return nil
		}
		if err := c.connect(&httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		}); err != nil {
			return err
		}
		c.control(ctx)
		return nil
	})
	return group.Wait()
}

func freePorts(n int) ([]string, error) {
	var ports []string
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }() // held until all are chosen, so that they differ
		_, port, err := net.SplitHostPort(l.Addr().String())
		if err != nil {
			return nil, err
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// run runs a program until ctx ends, which is the only good way for it to stop.
func run(ctx context.Context, dir, name string, args ...string) error {
	logPath := filepath.Join(dir, name+".log")
	output, err := os.Create(logPath)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, output, output, diesWithParent()
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=arm64"} // and no proxy or ETCD_ settings of the user's
	err = errors.Join(cmd.Run(), output.Close())
	if ctx.Err() != nil {
		return nil
	}
	text, _ := os.ReadFile(logPath) // the exit status has to do without it
	text = bytes.TrimSpace(text)
	return errors.Join(fmt.Errorf("%s stopped: %s", name, text[bytes.LastIndexByte(text, '\n')+1:]), err)
}

// until polls a URL on loopback until it answers 200, or ctx ends.
func until(ctx context.Context, transport http.RoundTripper, address string) bool {
	for {
		r, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return false
		}
		r.Close = true
		r.Header.Set(userHeader, "talwiz-lab")
		r.Header.Set(groupHeader, administrators)
		if reply, err := transport.RoundTrip(r); err == nil {
			_ = reply.Body.Close()
			if reply.StatusCode == http.StatusOK {
				return true
			}
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(100 * time.Millisecond):
		}
	}
}
