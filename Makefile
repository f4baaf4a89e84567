# make test needs only Go. Add flags for go test with TESTFLAGS, as in TESTFLAGS=-race.
TESTFLAGS ?=
TIMEOUT ?= 45m
# Tests against the lab mostly wait, so more run at once than there are cores.
PARALLEL ?= 4
GOLANGCI_LINT ?= golangci-lint

# make install puts talwiz under PREFIX. make dist builds TARGETS into DIST.
PREFIX ?= $(HOME)/.local
DIST ?= dist
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# The tag on this commit, or else its date and hash.
VERSION ?= $(patsubst v%,%,$(shell git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null || \
	TZ=UTC0 git log -1 --date=format-local:%Y%m%d%H%M%S --format=0.0.0-%cd-%h 2>/dev/null || echo 0.0.0))
GO_BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/talwiz/talwiz/tui/internal/cli.release=v$(VERSION)'

.PHONY: build install dist test e2e lint bench pictures

build:
	$(GO_BUILD) -o talwiz .

install: build
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 talwiz "$(DESTDIR)$(PREFIX)/bin/talwiz"
	.dist/stage ./talwiz "$(DESTDIR)$(PREFIX)"

# Needs dpkg-deb for Linux targets and zip for Windows ones.
dist:
	GO_BUILD="$(GO_BUILD)" .dist/release "$(DIST)" "$(VERSION)" $(TARGETS)

test:
	go test -timeout $(TIMEOUT) -parallel $(PARALLEL) $(TESTFLAGS) ./...

# Needs talosctl, kubectl, kube-apiserver, etcd, tmux, age, git and dpkg-deb on PATH.
# A test whose program is missing skips, or fails when CI=true.
e2e:
	go test -timeout $(TIMEOUT) $(TESTFLAGS) -tags e2e -run TestE2E ./...

# Needs golangci-lint v2.
lint:
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run ./...

# Linux only. Needs talosctl, an idle machine and about six minutes.
bench: build
	TALWIZ="$(CURDIR)/talwiz" go test -timeout $(TIMEOUT) -run '^$$' -bench Figures -benchtime 1x ./tui/internal/bench

# Draws docs/pictures from the running demo. Needs tmux.
pictures:
	mkdir -p docs/pictures
	TALWIZ_PICTURES="$(CURDIR)/docs/pictures" go test -count 1 -tags e2e -run TestPictures ./tui
