package addon

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/task"
)

const systemNamespace = "kube-system"

// session is one try at one piece of work. Much of Helm takes no context, so
// the session ties every request to its own.
type session struct {
	ctx       context.Context
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
	dynamic   dynamic.Interface
	metadata  metadata.Interface
	secrets   core.SecretInterface
	// sawTransient says that a request got no answer, or that a write met a server in trouble.
	sawTransient atomic.Bool
}

func newSession(ctx context.Context, api *kube.Client) (*session, error) {
	s := &session{ctx: ctx, config: rest.CopyConfig(api.Config)}
	s.config.Transport, s.config.Timeout = transport{s, api.Config.Transport, api.Config.Timeout}, 0
	direct, err1 := discovery.NewDiscoveryClientForConfig(s.config)
	typed, err2 := core.NewForConfig(s.config)
	objects, err3 := dynamic.NewForConfig(s.config)
	names, err4 := metadata.NewForConfig(s.config)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	s.discovery, s.dynamic, s.metadata, s.secrets = memory.NewMemCacheClient(direct), objects, names, typed.Secrets(systemNamespace)
	s.mapper = restmapper.NewDeferredDiscoveryRESTMapper(s.discovery)
	return s, nil
}

// classify marks an error as permanent, unless another try may do better.
func (s *session) classify(err error) error {
	switch {
	case err == nil:
		return nil
	case s.sawTransient.Load():
		return transientError{err}
	case kube.Failing(err) && !errors.Is(err, context.DeadlineExceeded), errors.As(err, new(notYet)):
		return err
	}
	return task.Permanent(err)
}

// transientError is an error that kube.Failing knows, though Helm may have kept only its text.
type transientError struct{ error }

func (f transientError) Unwrap() error { return &url.Error{Err: f.error} }

// notYet is an error that time may cure.
type notYet struct{ error }

func (n notYet) Unwrap() error { return n.error }

type transport struct {
	session *session
	next    http.RoundTripper
	limit   time.Duration // of each request but a watch
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.session.ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(req.Context())
	unhook, limit := context.AfterFunc(t.session.ctx, cancel), time.AfterFunc(t.limit, cancel)
	watch := req.URL.Query().Has("watch")
	if watch {
		limit.Stop()
	}
	release := func() { unhook(); limit.Stop(); cancel() }
	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		if req.Context().Err() == nil {
			t.session.sawTransient.Store(true)
		}
		release()
		return nil, err
	}
	if resp.StatusCode >= http.StatusInternalServerError && req.Method != http.MethodGet {
		t.session.sawTransient.Store(true)
	}
	resp.Body = body{resp.Body, release}
	return resp, nil
}

type body struct {
	io.ReadCloser
	release func()
}

func (b body) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// getter gives Helm the session's clients, so that it never reads a kubeconfig.
type getter struct {
	session   *session
	namespace string
}

func (g getter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(g.session.config), nil }

func (g getter) ToRESTMapper() (meta.RESTMapper, error) { return g.session.mapper, nil }

func (g getter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.session.discovery, nil
}

func (g getter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: g.namespace}})
}
