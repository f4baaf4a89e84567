package kube

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"

	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

const proxyName = "front-proxy-client"

// writeFiles writes the keys and settings of the real kube-apiserver, and
// returns the TLS config with which the lab speaks for its clients.
func writeFiles(dir string, cfg config.Provider) (*tls.Config, error) {
	cluster := cfg.Cluster()
	if cluster.IssuingCA() == nil || cluster.AggregatorCA() == nil || cluster.ServiceAccount() == nil {
		return nil, errors.New("the config lacks the cluster's CA, aggregator CA or service account key")
	}
	ca, caErr := world.LoadCA(cluster.IssuingCA().Crt, cluster.IssuingCA().Key)
	aggregator, aggregatorErr := world.LoadCA(cluster.AggregatorCA().Crt, cluster.AggregatorCA().Key)
	if err := errors.Join(caErr, aggregatorErr); err != nil {
		return nil, err
	}
	server, serverErr := ca.Issue("127.0.0.1")
	proxy, proxyErr := aggregator.Sign(world.Leaf{
		CommonName: proxyName, NotBefore: time.Now().Add(-time.Hour), Lifetime: 365 * 24 * time.Hour,
		Usage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err := errors.Join(serverErr, proxyErr); err != nil {
		return nil, err
	}
	crt, key, err := world.EncodePEM(server)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{
		"server.crt": crt, "server.key": key, "ca.crt": ca.PEM(), "aggregator-ca.crt": aggregator.PEM(),
		"service-account.key": cluster.ServiceAccount().Key,
	}
	for name, document := range settings(cfg) {
		if files[name], err = json.Marshal(document); err != nil {
			return nil, err
		}
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, err
		}
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: ca.Pool(), Certificates: []tls.Certificate{proxy}}, nil
}

type object = map[string]any

func settings(cfg config.Provider) map[string]object {
	var providers, plugins, egress []object
	if secret := cfg.Cluster().SecretboxEncryptionSecret(); secret != "" {
		providers = append(providers, object{"secretbox": object{"keys": []object{{"name": "key2", "secret": secret}}}})
	}
	providers = append(providers, object{"identity": object{}})
	for _, p := range cfg.Cluster().APIServer().AdmissionControl() {
		plugins = append(plugins, object{"name": p.Name(), "configuration": p.Configuration()})
	}
	// Node, webhook and service addresses are virtual, so the API server must
	// never dial them. Its way out is a socket that does not exist.
	for _, name := range []string{"cluster", "controlplane"} {
		egress = append(egress, object{"name": name, "connection": object{
			"proxyProtocol": "HTTPConnect", "transport": object{"uds": object{"udsName": "no-way-out"}},
		}})
	}
	return map[string]object{
		"encryption.json": {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
			"resources": []object{{"resources": []string{"secrets"}, "providers": providers}}},
		"admission.json": {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins},
		"egress.json":    {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration", "egressSelections": egress},
	}
}
