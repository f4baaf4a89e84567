# make test needs only Go. Add flags for go test with TESTFLAGS, as in TESTFLAGS=-race.
TESTFLAGS ?=
TIMEOUT ?= 45m
GOLANGCI_LINT ?= golangci-lint

.PHONY: build test e2e lint

build:
	go build -trimpath -o talwiz .

test:
	go test -timeout $(TIMEOUT) $(TESTFLAGS) ./...

# Needs talosctl, kubectl, kube-apiserver, etcd, tmux and age on PATH.
# A test whose program is missing skips, or fails when CI=true.
e2e:
	go test -timeout $(TIMEOUT) $(TESTFLAGS) -tags e2e -run TestE2E ./...

# Needs golangci-lint v2.
lint:
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run ./...
